#include "contracts/learning.hpp"
#include "reference/trunk_backward.hpp"
#include "reference/trunk_forward.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

struct TrunkSizes {
  Size batch, in_dim, dim1, dim2, out_dim;

  explicit TrunkSizes(Contract& op)
      : batch(op.size("batch").summed()),
        in_dim(op.size("in_dim").summed()),
        dim1(op.size("dim1").summed()),
        dim2(op.size("dim2").summed()),
        out_dim(op.size("out_dim").summed()) {
    op.work(batch * (in_dim * dim1 + dim1 * dim2 + dim2 * out_dim));
    op.production({256, 256, 256, 128, 256});
    op.production({4096, 256, 256, 128, 256});
  }
};

/// A batch of 4 through layers of the given widths, each tensor uniform within its limit.
std::vector<Given> small_batch(Script& script, const std::array<Index, 4>& widths, double x,
                               double weights, double biases) {
  std::vector<Given> given{{"batch", 4},           {"in_dim", widths[0]},
                           {"dim1", widths[1]},    {"dim2", widths[2]},
                           {"out_dim", widths[3]}, {"x", script.uniform("x", {4, widths[0]}, x)}};
  for (int layer = 1; layer <= 3; ++layer) {
    const std::string w = "w" + std::to_string(layer), b = "b" + std::to_string(layer);
    given.emplace_back(w, script.uniform(w, {widths[layer - 1], widths[layer]}, weights));
    given.emplace_back(b, script.uniform(b, {widths[layer]}, biases));
  }
  return given;
}

WARPCHECK_CONTRACT(trunk_fwd) {
  const auto [batch, in_dim, dim1, dim2, out_dim] = TrunkSizes(op);
  const auto x = op.input("x", {batch, in_dim});
  const auto w1 = op.input("w1", {in_dim, dim1}).fan_in(in_dim), b1 = op.input("b1", {dim1});
  const auto w2 = op.input("w2", {dim1, dim2}).fan_in(dim1), b2 = op.input("b2", {dim2});
  const auto w3 = op.input("w3", {dim2, out_dim}).fan_in(dim2), b3 = op.input("b3", {out_dim});
  const auto h1 = op.output("h1", {batch, dim1}), h2 = op.output("h2", {batch, dim2});
  const auto y = op.output("y", {batch, out_dim});
  op.timed({.operations = 2 * batch * (in_dim * dim1 + dim1 * dim2 + dim2 * out_dim)});
  op.reference([=](auto& call) {
    call[h1] = reference::dense_elu(call[x], call[w1], call[b1]);
    call[h2] = reference::dense_elu(call.stage(h1), call[w2], call[b2]);
    call[y] = reference::dense(call.stage(h2), call[w3], call[b3]);
  });
  op.scenario("production widths", [](Script& script) {
    const Invocation forward = script.call(small_batch(script, {256, 256, 128, 256}, 0.1, 0.05, 0));
    for (const char* output : {"h1", "h2", "y"})
      script.expect_near_reference(forward[output], 1e-4, "an output is within 1e-4");
  });
}

// The stop-gradient: there is no output for the gradient of x, and x is an input like any other.
WARPCHECK_CONTRACT(trunk_bwd) {
  const auto [batch, in_dim, dim1, dim2, out_dim] = TrunkSizes(op);
  const auto x = op.input("x", {batch, in_dim});
  const auto w2 = op.input("w2", {dim1, dim2}).fan_in(dim2),
             w3 = op.input("w3", {dim2, out_dim}).fan_in(out_dim);
  const auto h1 = op.input("h1", {batch, dim1}), h2 = op.input("h2", {batch, dim2});
  const auto d_y = op.input("d_y", {batch, out_dim});
  const auto d_w1 = op.output("d_w1", {in_dim, dim1}), d_b1 = op.output("d_b1", {dim1});
  const auto d_w2 = op.output("d_w2", {dim1, dim2}), d_b2 = op.output("d_b2", {dim2});
  const auto d_w3 = op.output("d_w3", {dim2, out_dim}), d_b3 = op.output("d_b3", {out_dim});
  op.timed({.operations = 2 * batch * (in_dim * dim1 + 2 * dim1 * dim2 + 2 * dim2 * out_dim)});
  op.gradient_of({"trunk_fwd"});
  op.reference([=](auto& call) {
    const auto g = reference::trunk_bwd(call[x], call[w2], call[w3], call[h1], call[h2], call[d_y]);
    std::tie(call[d_w1], call[d_b1], call[d_w2], call[d_b2], call[d_w3], call[d_b3]) =
        std::tie(g.d_w1, g.d_b1, g.d_w2, g.d_b2, g.d_w3, g.d_b3);
  });
  op.scenario("all six gradients of half the squared output", [](Script& script) {
    script.differentiate(small_batch(script, {32, 32, 32, 32}, 0.5, 0.2, 0.1),
                         /*half_square=*/true);
  });
  op.scenario("learning constant labels", scenarios::learn_constant_labels);
  op.scenario("learning labels that depend on the inputs", scenarios::learn_labels_from_inputs);
}

}  // namespace
}  // namespace warpcheck
