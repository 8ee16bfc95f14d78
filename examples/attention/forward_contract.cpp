#include <warpcheck/warpcheck.hpp>

#include "attention.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(flash_fwd) {
  const Size n = op.size("queries").tile(16), m = op.size("keys").tile(16);
  const Size heads = op.size("kv_heads").at_least(1), group = op.size("group").at_least(1);
  const Scalar scale = op.scalar("scale").favour({0.125}).values(0.05, 2);
  const std::vector<Extent> qs{n, heads * group, kDim}, ks{m, heads, kDim};
  const auto q = op.input<f16>("q", qs), k = op.input<f16>("k", ks), v = op.input<f16>("v", ks);
  const auto out = op.output<f16>("out", qs);
  const auto lse = op.output("lse", {n, heads * group});
  op.work(n * m * heads * group * kDim);
  op.production({16, 1024, 1, 2});
  op.precision(Precision::f16_products);  // Tensor cores, and so weights in fp16.

  op.reference([=](auto& call) {
    const auto results =
        attention(call.array(q), call.array(k), call.array(v), call[scale], {.causal = true});
    call.array(out) = results.out;
    call.array(lse) = results.logsumexp;
  });
  op.launch([=](const Launch& on) {
    return flash_forward({on[n], on[m], on[heads], on[group], on[scale]}, on[q], on[k], on[v],
                         on[out], on[lse], on.stream);
  });
}
