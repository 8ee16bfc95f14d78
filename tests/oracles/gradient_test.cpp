// Each link of the gradient chain, broken on its own.

#include "tests/oracles/host.hpp"

namespace warpcheck::testing {
namespace {

Script differentiated(std::string_view op) {
  Script script = script_for(op, {20});
  script.differentiate();
  return script;
}

/// Scales one gradient of the backward call.
Spoil scaling_gradient(Index element, float factor) {
  return [=](const HostCall& call) {
    if (call.contract.name() != "root") call.tensor("d_x")[element] *= factor;
  };
}

TEST(Gradients, HonestKernelsPass) {
  for (const char* op : {"root_bwd", "root_bare"}) {
    Script script = differentiated(op);
    const Verdict verdict = verdict_of(script);
    EXPECT_TRUE(passes(verdict));
    EXPECT_FALSE(verdict.vacuous);
    EXPECT_EQ(verdict.evidence.undecidable, 0);
  }
}

TEST(Gradients, AWrongBackwardReferenceIsTheContractsMistake) {
  Script script = differentiated("root_misderived");
  EXPECT_TRUE(says(error_of([&] { verdict_of(script); }),
                   "its reference for d_x is not the gradient of the forward reference"));
}

TEST(Gradients, TheKernelIsHeldToItsReference) {
  Script script = differentiated("root_bwd");
  EXPECT_TRUE(fails(verdict_of(script, scaling_gradient(7, 1 + 1e-5)), "worst   d_x[7]"));
}

TEST(Gradients, WithoutAReferenceTheKernelIsHeldToDirectionalDerivatives) {
  Script script = differentiated("root_bare");
  EXPECT_TRUE(fails(verdict_of(script, scaling_gradient(19, 1 + 1e-5)), "d_x[19]"));
  for (Index element = 0; element < 20; ++element) {
    for (const float factor : {0.0F, NAN})
      EXPECT_TRUE(
          fails(verdict_of(script, scaling_gradient(element, factor)), "not the derivative"));
  }
}

TEST(Gradients, WithoutAForwardKernelItsReferenceStandsIn) {
  Script script(find_contract("root_bare"), {{20}},
                [](const std::string& op) { return op != "root"; });
  script.differentiate();
  EXPECT_TRUE(passes(verdict_of(script)));
  EXPECT_TRUE(fails(verdict_of(script, scaling_gradient(0, 1.01)), "d_x[0]"));
}

TEST(Gradients, TheTwoKernelsMustBelongTogether) {
  Script script = differentiated("root_bwd");
  script.draft_case().checks.values = false;
  const Spoil forward_is_linear = [](const HostCall& call) {
    if (call.contract.name() == "root") std::copy_n(call.tensor("x"), 20, call.tensor("y"));
  };
  EXPECT_FALSE(verdict_of(script).failed());
  EXPECT_TRUE(
      fails(verdict_of(script, forward_is_linear), "finite differences of the forward kernel"));
}

TEST(Gradients, ASoundForwardPassDoesNotStandInForAnUndecidableGradient) {
  Script script = script_for("root_bare", {2});
  script.differentiate({{"x", script.constant("x", {2}, 0)}});
  const Verdict verdict = verdict_of(script);
  EXPECT_GT(verdict.evidence.elements, 0);
  EXPECT_EQ(verdict.kind, Verdict::Kind::undecidable);
}

TEST(Gradients, AnUpstreamOfZerosIsVacuous) {
  Script script = script_for("root_bwd", {4});
  script.differentiate({{"d_y", script.constant("d_y", {4}, 0)}});
  EXPECT_TRUE(verdict_of(script).vacuous);
}

}  // namespace
}  // namespace warpcheck::testing
