// Statuses, stray writes, streams and claims.

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

const Outcome::Status kSucceeds{0, "cudaSuccess"}, kRejects{1, "cudaErrorInvalidValue"},
    kDeclines{801, "cudaErrorNotSupported"};

/// The verdict on a call of `sums`, whose core ends at 8 rows. With `cols` below 0 it is invalid.
Verdict answered(Index rows, Index cols, const Outcome::Status& status, bool writes,
                 Checks checks = {}) {
  Script script = script_for("sums", {rows, 2});
  script.call();
  Case test = std::move(script).finish();
  Outcome outcome = run_on_host(test);
  test.checks = checks;
  std::get<DeviceStep>(test.steps[0]).calls[0].arguments.sizes[1] = cols;
  outcome.steps[0].calls[0] = status;
  if (!writes) outcome.steps[0].changed.clear();
  return oracles::judge(test, outcome);
}

TEST(Statuses, AValidCallMustSucceed) {
  EXPECT_TRUE(passes(answered(2, 2, kSucceeds, true)));
  EXPECT_TRUE(fails(answered(2, 2, kRejects, true), "cudaErrorInvalidValue for a valid call"));
}

TEST(Statuses, AnInvalidCallMustBeRejectedBeforeAnyWrite) {
  EXPECT_TRUE(passes(answered(2, -1, kRejects, false)));
  EXPECT_TRUE(fails(answered(2, -1, kSucceeds, false), "is due: cols must be at least 0"));
  EXPECT_TRUE(fails(answered(9, -1, kDeclines, false), "cudaErrorInvalidValue is due"));
  EXPECT_TRUE(fails(answered(2, -1, kRejects, true), "wrote before it rejected"));
}

TEST(Statuses, OnlySizesOutsideTheCoreMayBeDeclined) {
  EXPECT_EQ(answered(9, 2, kDeclines, false).kind, Verdict::Kind::declined);
  EXPECT_TRUE(fails(answered(8, 2, kDeclines, false), "in the operator's core"));
  EXPECT_TRUE(fails(answered(9, 2, kDeclines, true), "wrote before it declined"));
}

TEST(Statuses, StreamBreachesFailWhereTheyAreChecked) {
  const Outcome::Status allocates{0, "cudaSuccess", 0, {"cudaMalloc allocates"}};
  EXPECT_TRUE(fails(answered(2, 2, allocates, true, {.stream = true}), "cudaMalloc allocates"));
  EXPECT_TRUE(passes(answered(2, 2, allocates, true)));
}

TEST(Statuses, ACaseThatFaultedOrDidNotRunIsNoPass) {
  Script script = script_for("sums", {1, 1});
  script.call();
  const Case& test = script.draft_case();
  EXPECT_TRUE(fails(oracles::judge(test, {.fault = Failure{"a bad access"}}), "a bad access"));
  EXPECT_EQ(oracles::judge(test, {.not_run = "no memory"}).kind, Verdict::Kind::not_run);
  EXPECT_THROW(oracles::judge(test, {}), std::exception);
}

TEST(StrayWrites, InAnInputOrBesideAnOutput) {
  Script script = script_for("sums", {2, 3});
  script.call({{"y", script.blank("wide", DType::f32, {3}).slice(0, 0, 2)}});
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(fails(verdict_of(script, [](const HostCall& call) { call.tensor("x")[4] = 9; }),
                    "x[1,1]: got 9"));
  EXPECT_TRUE(fails(verdict_of(script, [](const HostCall& call) { call.tensor("y")[2] = NAN; }),
                    "changed 'wide' where it must not"));
}

Spoil spoiling(int number, const char* tensor, float factor) {
  return [=](const HostCall& call) {
    if (call.number == number) call.tensor(tensor)[0] *= factor;
  };
}

TEST(Graphs, AFailureNamesItsCall) {
  Script script = script_for("sums", {2, 3});
  script.replay({script.draft("sums"), script.draft("sums")});
  EXPECT_TRUE(fails(verdict_of(script, spoiling(1, "y", 2)), "call 1 of 2: sums at rows=2,cols=3"));
}

TEST(Graphs, AResultThatIsOverwrittenWithinAGraphIsLeftToTheClaims) {
  Script script = script_for("bump", {});
  const Invocation bump = script.draft("bump", {{"x", holding(script, {2}, {1, 5})}});
  script.replay({bump, bump});
  EXPECT_EQ(verdict_of(script).kind, Verdict::Kind::undecidable);
  script.expect_equal(bump["x"].slice(0, 0), 3, "both calls count");
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(fails(verdict_of(script, spoiling(1, "x", 0.5)), "both calls count"));
}

/// Two equal calls that only their claims judge.
class Claims : public ::testing::Test {
 protected:
  void call_twice(const std::vector<double>& x) {
    const Invocation first = script.call({{"x", holding(script, {1, 3}, x)}});
    const Invocation second = script.twin(first);
    script.run(second);
    script.draft_case().checks.values = false;
    left = first["y"];
    right = second["y"];
  }
  Verdict scaled_by(float factor) { return verdict_of(script, spoiling(1, "y", factor)); }

  Script script = script_for("sums", {1, 3});
  View left, right;
};

TEST_F(Claims, SameBits) {
  call_twice({0, 0, 0});
  script.expect_same_bits(left, right, "runs agree");
  EXPECT_TRUE(passes(scaled_by(1)));
  EXPECT_TRUE(fails(scaled_by(-1), "runs agree"));
}

TEST_F(Claims, SameBitsFindsAnUnwrittenOutputEvenWhereNanIsExpected) {
  call_twice({NAN, 0, 0});
  script.expect_same_bits(left, right, "runs agree");
  Outcome outcome = run_on_host(script.draft_case());
  for (Outcome::StepResult& step : outcome.steps) step.changed.clear();
  EXPECT_TRUE(fails(oracles::judge(script.draft_case(), outcome), "it was never written"));
}

TEST_F(Claims, EqualWithinTheBoundsOfBothSides) {
  call_twice({0.1, 0.2, 0.3});
  script.expect_equal(left, right, "sides agree");
  EXPECT_TRUE(passes(scaled_by(1 + FLT_EPSILON)));
  EXPECT_TRUE(fails(scaled_by(1 + 1e-6), "sides agree"));
  EXPECT_TRUE(fails(scaled_by(NAN), "sides agree"));
}

TEST_F(Claims, EqualIsUndecidableWhereASideIs) {
  call_twice({FLT_MAX, FLT_MAX, 1});
  script.expect_equal(left, right, "sides agree");
  EXPECT_EQ(scaled_by(0).kind, Verdict::Kind::undecidable);
}

TEST_F(Claims, Within) {
  call_twice({1, 1, 1});
  script.expect_within(left, 2, 4, "in range");
  EXPECT_TRUE(passes(scaled_by(1.25)));
  for (const float factor : {0.5F, 1.5F, NAN}) EXPECT_TRUE(fails(scaled_by(factor), "in range"));
}

TEST_F(Claims, NearReference) {
  call_twice({1, 1, 1});
  script.expect_near_reference(left, 0.1, "close by");
  EXPECT_TRUE(passes(scaled_by(1.03)));
  for (const float factor : {0.96F, NAN}) EXPECT_TRUE(fails(scaled_by(factor), "close by"));
}

}  // namespace
}  // namespace warpcheck::testing
