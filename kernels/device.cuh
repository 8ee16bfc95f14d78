// What the choice of a kernel needs to know of the device.
#pragma once

#include <cuda_runtime.h>

namespace warpcheck::kernels {

struct Device {
  int multiprocessors = 0;
  bool has_fast_doubles = false;  ///< Its float64 tensor cores can keep up with its float32 lanes.
};

/// The driver is slow to answer, so each thread remembers the last device that it asked about.
inline cudaError_t describe_current_device(Device& device) {
  static thread_local int known_ordinal = -1;
  static thread_local Device known;
  int ordinal = 0;
  cudaError_t status = cudaGetDevice(&ordinal);
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    if (status == cudaSuccess) status = cudaDeviceGetAttribute(&value, name, ordinal);
    return value;
  };
  if (ordinal != known_ordinal) {
    known = {.multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
             .has_fast_doubles = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio) <= 2};
    known_ordinal = status == cudaSuccess ? ordinal : -1;
  }
  if (status == cudaSuccess) device = known;
  return status;
}

}  // namespace warpcheck::kernels
