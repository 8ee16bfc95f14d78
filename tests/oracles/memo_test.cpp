// References that are kept while many outcomes of one case are judged.

#include "oracles/reference_memo.hpp"
#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

int references_computed = 0;

/// y = x², then z = 2y from the implementation's own y.
WARPCHECK_CONTRACT(two_stages) {
  const auto x = op.input("x", {1});
  const auto y = op.output("y", {1}), z = op.output("z", {1});
  op.reference([=](auto& call) {
    ++references_computed;
    call[y](0) = call[x](0) * call[x](0);
    call[z](0) = call.stored(y)(0) * 2;
  });
  op.launch([=](const Launch& on) {
    on[y][0] = on[x][0] * on[x][0];
    on[z][0] = on[y][0] * 2;
  });
}

class Memo : public ::testing::Test {
 protected:
  Memo() {
    script.call({{"x", holding(script, {1}, {0.3})}});
    references_computed = 0;
  }

  Script script = script_for("two_stages", {});
};

TEST_F(Memo, WithoutOneEveryOutcomeComputesItsReference) {
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_EQ(references_computed, 2);
}

TEST_F(Memo, AKeptReferenceStillFailsAWrongResult) {
  oracles::ReferenceMemo memo;
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(fails(verdict_of(script, [](const HostCall& call) { *call.tensor("z") = 7; }), "z"));
  EXPECT_EQ(references_computed, 1);
}

TEST_F(Memo, AChangedStageIsComputedAgain) {
  oracles::ReferenceMemo memo;
  EXPECT_TRUE(passes(verdict_of(script)));
  const Verdict verdict = verdict_of(script, [](const HostCall& call) {
    *call.tensor("y") = 5;
    *call.tensor("z") = 10;
  });
  EXPECT_TRUE(fails(verdict, "1 of 2 outputs"));
  EXPECT_EQ(references_computed, 2);
}

TEST(MemoOfSeveralCalls, AChangedInputIsComputedAgain) {
  Script script = script_for("bump", {});
  script.run(script.call({{"x", holding(script, {2}, {1, 0})}}));
  oracles::ReferenceMemo memo;
  EXPECT_TRUE(passes(verdict_of(script)));
}

}  // namespace
}  // namespace warpcheck::testing
