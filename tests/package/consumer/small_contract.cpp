// One checker with each outcome that CTest must tell apart.

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <warpcheck/warpcheck.hpp>

WARPCHECK_CONTRACT(clear) {
  const auto count = op.size("count");
  const auto y = op.output("y", {count});
  op.takes_no_stream();
  if (std::getenv("FORGET_REFERENCE") == nullptr)
    op.reference([=](auto& call) { call[y].setZero(); });
  op.launch([=](const warpcheck::Launch& on) {
    return cudaMemsetAsync(on[y], 0, on[count] * sizeof(float));
  });
}
