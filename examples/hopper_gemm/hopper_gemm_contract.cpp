#include <warpcheck/warpcheck.hpp>

#include "hopper_gemm.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(hopper_gemm) {
  const Size m = op.size("m").independent().tile(64).at_most(INT32_MAX - 64);
  const Size n = op.size("n").independent().tile(32).at_most(INT32_MAX - 32);
  // A pipeline's faults need more tiles than it has stages.
  const Size k = op.size("k").multiple_of(8).tile(64).tile(256).at_most(INT32_MAX - 64);
  const auto a = op.input<bf16>("a", {m, k}).aligned(16),
             b = op.input<bf16>("b", {n, k}).aligned(16);
  const auto c = op.output("c", {m, n});
  op.work(m * n * k);

  op.reference([=](auto& call) {
    call[c] = matmul(call[a], call[b].transpose(), Precision::bf16_products);
  });
  op.launch([=](const Launch& on) {
    return hopper_gemm(on[a], on[b], on[c], on[m], on[n], on[k], on.stream);
  });
}
