#include <warpcheck/warpcheck.hpp>

#include "q4_matvec.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(q4_matvec) {
  const Size rows = op.size("rows").independent(), blocks = op.size("blocks");
  const auto weights = op.input<std::uint8_t>("weights", {rows, blocks, sizeof(Q4Block)});
  const auto scale = op.field<f16>(weights, "scale", offsetof(Q4Block, scale));
  const auto codes = op.field<packed_u4>(weights, "codes", offsetof(Q4Block, codes), 32);
  const auto x = op.input("x", {blocks * 32});
  const auto y = op.output("y", {rows});
  op.work(rows * blocks * 32 * 8);

  op.reference([=](auto& call) {
    using Real = RealOf<decltype(call)>;
    // The low halves of a block's bytes come first.
    const auto ordered = call.array(codes).split(2, 2).transpose(2, 3).merge(2);
    const auto matrix = ((ordered - 8).template as<Real>() * call.array(scale)).merge(1);
    call[y] = matmul(matrix.matrix(), call[x].transpose());
  });
  op.launch([=](const Launch& on) {
    return q4_matvec(reinterpret_cast<const Q4Block*>(on[weights]), on[x], on[y], on[rows],
                     on[blocks], on.stream);
  });
}
