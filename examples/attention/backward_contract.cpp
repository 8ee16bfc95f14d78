#include <warpcheck/warpcheck.hpp>

#include "attention.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(flash_bwd) {
  const Size n = op.size("queries").tile(16), m = op.size("keys").tile(16);
  const Size heads = op.size("kv_heads").at_least(1), group = op.size("group").at_least(1);
  const Scalar scale = op.scalar("scale").favour({0.125}).values(0.05, 2);
  const std::vector<Extent> qs{n, heads * group, kDim}, ks{m, heads, kDim};
  const auto q = op.input<f16>("q", qs), k = op.input<f16>("k", ks), v = op.input<f16>("v", ks);
  const auto out = op.input<f16>("out", qs), d_out = op.input<f16>("d_out", qs);
  const auto lse = op.input("lse", {n, heads * group});
  const auto dq = op.output<f16>("d_q", qs), dk = op.output<f16>("d_k", ks),
             dv = op.output<f16>("d_v", ks);
  op.work(n * m * heads * group * kDim * 3);
  op.precision(Precision::f16_products);
  op.gradient_of({"flash_fwd"});
  op.workspace([=](const Arguments& a) { return a[n * heads * group] * sizeof(float); });
  op.reference([=](auto& c) {
    const auto d =
        attention_gradients(c.array(q), c.array(k), c.array(v), {c.array(out), c.array(lse)},
                            c.array(d_out), c[scale], {.causal = true});
    c.array(dq) = d.q, c.array(dk) = d.k, c.array(dv) = d.v;
  });
  op.launch([=](const Launch& on) {
    return flash_backward({on[n], on[m], on[heads], on[group], on[scale]}, on[q], on[k], on[v],
                          on[out], on[lse], on[d_out], on[dq], on[dk], on[dv], on.workspace,
                          on.stream);
  });
}
