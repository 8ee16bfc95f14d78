#include "reference/moe_route.hpp"
#include "reference/relu_squared.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

Invocation draft_routing(Script& script, Index experts, std::vector<Given> given = {}) {
  given.insert(given.end(), {{"rows", 2}, {"width", 768}, {"experts", experts}, {"topk", 32}});
  return script.draft("moe_route", given);
}

/// With x = 0 every score is one half, and the bias alone decides.
View route_by_bias(Script& script, double (*bias)(Index), double (*expected)(Index)) {
  const Invocation routing =
      draft_routing(script, 64,
                    {{"scale", 5},
                     {"x", script.constant("x", {2, 768}, 0, DType::bf16)},
                     {"bias", script.tensor("bias", DType::f32, {64}, bias)}});
  script.run(routing);
  script.expect_equal(
      routing["indices"],
      script.tensor("best", DType::i32, {2, 32}, [=](Index k) { return expected(k % 32); }),
      "the chosen experts");
  return routing["weights"];
}

void declare_routing_scenarios(Contract& op) {
  for (const Index experts : {511, 512}) {
    op.scenario(std::to_string(experts) + " experts, pointers off by one element",
                [=](Script& script) {
                  const Invocation routing = draft_routing(script, experts);
                  for (const TensorSpec& tensor : script.contract().spec().tensors)
                    script.buffer(routing[tensor.name]).misalignment = size_of(tensor.dtype);
                  script.run(routing);
                });
  }
  op.scenario("all scores equal", [](Script& script) {
    route_by_bias(script, [](Index) { return 0.0; }, [](Index rank) -> double { return rank; });
  });
  op.scenario("choice by bias alone", [](Script& script) {
    const View weights = route_by_bias(
        script, [](Index id) -> double { return id; },
        [](Index rank) -> double { return 63 - rank; });
    script.expect_equal(weights, 5.0 / 32, "the weights ignore the bias");
  });
  op.scenario("keys mixing numbers, infinities and NaN", [](Script& script) {
    // Of each eight ids the second is −∞, the third a number, the fourth +∞, and the rest NaN.
    route_by_bias(
        script,
        [](Index id) -> double {
          return id % 8 == 3 ? INFINITY : id % 8 == 2 ? -id : id % 8 == 1 ? -INFINITY : NAN;
        },
        [](Index rank) -> double {
          return rank < 24 ? rank % 8 * 8 + 3 - rank / 8
                           : std::array{0, 4, 5, 6, 7, 8, 12, 13}[rank - 24];
        });
  });
}

WARPCHECK_CONTRACT(moe_route) {
  const Size rows = op.size("rows").independent().favour({1, 8}),
             width = op.size("width").core(256, kUnbounded, 256).summed();
  const Size experts = op.size("experts").at_least(1).core(1, 512),
             topk = op.size("topk").at_least(1).at_most(experts).core(1, 32);
  const Scalar scale = op.scalar("scale").valid(-FLT_MAX, FLT_MAX).favour({1, 5, 0, -2.5});
  const auto x = op.input<bf16>("x", {rows, width}).magnitudes(1e-3, 100);
  const auto w = op.input<bf16>("w", {experts, width}).fan_in(width).magnitudes(1e-4, 10);
  const auto bias = op.input("bias", {experts}).values(-0.25, 0.25).magnitudes(1e-6, 1e9);
  const auto indices = op.output<std::int32_t>("indices", {rows, topk}).ranks();
  const auto weights = op.output("weights", {rows, topk}),
             scores = op.output("scores", {rows, experts});
  op.work(rows * width * experts);
  op.production({1, 4096, 512, 22});
  op.production({8, 4096, 512, 22});
  op.timed({.operations = 2 * rows * width * experts, .cold = true});
  op.reference([=](auto& call) {
    call[scores] = reference::expert_scores(call[x], call.factor(w));
    call.rank(indices, reference::expert_keys(call.stored(scores), call[bias]));
    call[weights] = reference::expert_weights(call.stage(scores), call[indices], call[scale]);
  });
  op.bits_ignore_alignment();
  op.bits_ignore_batching(rows);
  declare_routing_scenarios(op);
}

WARPCHECK_CONTRACT(relu_squared) {
  const Size count = op.size("count").independent();
  const auto x = op.input<bf16>("x", {count}).values(-4, 12);
  const auto y = op.output<bf16>("y", {count}).may_be(x);
  op.production({1 << 27});
  op.reference([=](auto& call) { call[y] = reference::relu_squared(call[x]); });
  op.scenario("all 65,536 inputs", [](Script& script) {
    const auto with_bits = [](Index k) {
      const auto bits = static_cast<std::uint16_t>(k);
      return load_real(DType::bf16, reinterpret_cast<const std::byte*>(&bits), 0);
    };
    script.call({{"count", 65536}, {"x", script.tensor("x", DType::bf16, {65536}, with_bits)}});
  });
}

}  // namespace
}  // namespace warpcheck
