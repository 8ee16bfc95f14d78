#include <warpcheck/warpcheck.hpp>

#include "gemm.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(gemm_f16) {
  // The generator tries sizes on either side of each tile.
  const Size m = op.size("m").independent().tile(32);
  const Size n = op.size("n").independent().tile(16);
  const Size k = op.size("k").tile(16);
  const auto a = op.input("a", {m, k}), b = op.input("b", {k, n});
  const auto c = op.output("c", {m, n});
  op.work(m * n * k);

  // Without the precision, the kernel is held to float32 products, and fails.
  op.reference([=](auto& call) { call[c] = matmul(call[a], call[b], Precision::f16_products); });

  op.launch([=](const Launch& on) {
    return gemm_f16(on[a], on[b], on[c], on[m], on[n], on[k], on.stream);
  });
}
