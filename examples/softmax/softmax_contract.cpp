#include <warpcheck/warpcheck.hpp>

#include "softmax.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(masked_softmax) {
  const Size rows = op.size("rows").independent();
  const Size cols = op.size("cols").tile(32);
  const auto x = op.input<float>("x", {rows, cols});
  const auto keep = op.input<bool>("keep", {rows, cols});
  const auto y = op.output<float>("y", {rows, cols});

  op.reference([=](auto& call) {
    auto logits = call[x];
    for (Index k = 0; k < logits.size(); ++k) {
      if (!call[keep](k)) logits(k) = -INFINITY;
    }
    call[y] = softmax(logits);
  });

  op.launch([=](const Launch& on) {
    return masked_softmax(on[x], on[keep], on[y], on[rows], on[cols], on.stream);
  });
}
