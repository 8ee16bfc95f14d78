#include <warpcheck/warpcheck.hpp>

#include "mxfp8.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(quantise_mxfp8) {
  const Size rows = op.size("rows").at_most(1 << 30).independent(), cols = op.size("cols").tile(32);
  const auto x = op.input("x", {rows, cols}).finite();
  const auto codes = op.output<f8e4m3>("codes", {rows, cols}).saturates();
  const auto scales = op.output<f8e8m0>("scales", {rows, (cols + 31) / 32}).rounds(Rounding::up);

  op.reference([=](auto& call) {
    const auto values = call.array(x);
    call.array(scales) = block_absmax(values, ScaleBlock::mx()) / 448;
    // A scale on a near tie may be either neighbour, so the codes follow the one that was stored.
    call.array(codes) =
        values / expand_scales(call.stored_array(scales), values.shape(), ScaleBlock::mx());
  });
  op.launch([=](const Launch& on) {
    return quantise_mxfp8(on[x], on[codes], on[scales], on[rows], on[cols], on.stream);
  });
}
