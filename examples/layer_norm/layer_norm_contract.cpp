#include <warpcheck/warpcheck.hpp>

#include "layer_norm.hpp"

using namespace warpcheck;

namespace {

/// What the two passes share. The backward pass finds the forward one's tensors by name.
struct Shared {
  Size rows, cols, x_stride, y_stride;
  Tensor<const f16> x, gamma;

  explicit Shared(Contract& op)
      : rows(op.size("rows").summed()),
        cols(op.size("cols").at_least(1).tile(32)),
        x_stride(op.size("x_stride").at_least(cols)),
        y_stride(op.size("y_stride").at_least(cols)),
        x(op.input<f16>("x", {rows, cols}).row_stride(x_stride)),
        gamma(op.input<f16>("gamma", {cols})) {}

  Layout layout(const Launch& on) const { return {on[rows], on[cols], on[x_stride], on[y_stride]}; }
};

}  // namespace

WARPCHECK_CONTRACT(layer_norm_fwd) {
  const Shared s(op);
  const Scalar epsilon = op.scalar("epsilon").favour({1e-5, 1e-3});
  const auto beta = op.input<f16>("beta", {s.cols}).optional();
  const auto y = op.output<f16>("y", {s.rows, s.cols}).row_stride(s.y_stride);
  const auto mean = op.output("mean", {s.rows}), rstd = op.output("rstd", {s.rows});

  op.reference([=](auto& call) {
    using Real = RealOf<decltype(call)>;
    const auto& x = call[s.x];
    for (Index row = 0; row < x.rows(); ++row) {
      Real sum(0), squares(0);
      for (Index col = 0; col < x.cols(); ++col) sum += x(row, col);
      const Real centre = sum / Real(x.cols());
      for (Index col = 0; col < x.cols(); ++col)
        squares += (x(row, col) - centre) * (x(row, col) - centre);
      const Real scale = rsqrt(squares / Real(x.cols()) + call[epsilon]);
      for (Index col = 0; col < x.cols(); ++col) {
        const Real shift = call.has(beta) ? call[beta](col) : Real(0);
        call[y](row, col) = (x(row, col) - centre) * scale * call[s.gamma](col) + shift;
      }
      call[mean](row) = centre;
      call[rstd](row) = scale;
    }
  });

  op.launch([=](const Launch& on) {
    return layer_norm_forward(on[s.x], on[s.gamma], on[beta], on[y], on[mean], on[rstd],
                              s.layout(on), on[epsilon], on.stream);
  });
}

WARPCHECK_CONTRACT(layer_norm_bwd) {
  const Shared s(op);
  const auto mean = op.input("mean", {s.rows}), rstd = op.input("rstd", {s.rows});
  const auto d_y = op.input<f16>("d_y", {s.rows, s.cols}).row_stride(s.y_stride);
  const auto d_x = op.output<f16>("d_x", {s.rows, s.cols}).row_stride(s.x_stride);
  const auto d_gamma = op.output<f16>("d_gamma", {s.cols});
  const auto d_beta = op.output<f16>("d_beta", {s.cols});

  // The expected gradients come from differentiating the forward reference.
  op.gradient_of({"layer_norm_fwd"});

  op.launch([=](const Launch& on) {
    return layer_norm_backward(on[d_y], on[s.x], on[s.gamma], on[mean], on[rstd], on[d_x],
                               on[d_gamma], on[d_beta], s.layout(on), on.stream);
  });
}
