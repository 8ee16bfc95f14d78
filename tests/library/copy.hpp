#pragma once

#include <cuda_runtime_api.h>

#include "warpcheck/warpcheck.hpp"

namespace warpcheck {

/// y = x, by a launcher that leaves out the last `kDropped` elements.
template <int kDropped>
void declare_copy(Contract& op) {
  const Size count = op.size("count");
  const auto x = op.input("x", {count});
  const auto y = op.output("y", {count});
  op.reference([=](auto& call) { call[y] = call[x]; });
  op.launch([=](const Launch& on) {
    const std::int64_t copied = std::max<std::int64_t>(on[count] - kDropped, 0);
    return cudaMemcpyAsync(on[y], on[x], copied * sizeof(float), cudaMemcpyDeviceToDevice,
                           on.stream);
  });
}

}  // namespace warpcheck
