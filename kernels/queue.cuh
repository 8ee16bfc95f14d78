// The host side of a call: its launches and its share of the workspace.
#pragma once

#include <cstddef>

#include "device.cuh"
#include "grid.cuh"

namespace warpcheck::kernels {

/// Puts an operator's work on a stream, and stops at the first error.
///
/// A default-constructed queue enqueues nothing and only adds up the scratch that is asked of it.
/// An operator's workspace size is thus measured by the code that uses it. That code must ask for
/// scratch by sizes alone, never by the value of a pointer.
class Queue {
 public:
  Queue() = default;
  Queue(void* workspace, cudaStream_t stream)
      : workspace_(static_cast<char*>(workspace)), stream_(stream), measuring_(false) {}

  /// Uninitialised memory that lasts for the call, 256-byte aligned.
  template <typename T>
  T* scratch(int64_t count) {
    const size_t offset = scratch_bytes_;
    scratch_bytes_ += round_up(count * static_cast<int64_t>(sizeof(T)), kScratchAlignment);
    return workspace_ == nullptr ? nullptr : reinterpret_cast<T*>(workspace_ + offset);
  }

  /// An empty grid launches nothing.
  template <typename... Parameters, typename... Arguments>
  void launch(void (*kernel)(Parameters...), const Grid& grid, const Arguments&... arguments) {
    if (!has_work(lesser(grid.blocks, grid.layers))) return;
    if (grid.blocks > kMaxBlocks) {
      status_ = cudaErrorInvalidConfiguration;
      return;
    }
    if (grid.shared_bytes > kDefaultSharedBytes) {
      status_ = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     grid.shared_bytes);
      if (status_ != cudaSuccess) return;
    }
    const dim3 blocks(grid.blocks, grid.layers, grid.planes);
    kernel<<<blocks, grid.threads, grid.shared_bytes, stream_>>>(arguments...);
    status_ = cudaGetLastError();
  }

  template <typename T>
  void zero(T* target, int64_t count) {
    if (has_work(count)) status_ = cudaMemsetAsync(target, 0, count * sizeof(T), stream_);
  }

  /// Copies the elements [first, last).
  template <typename T>
  void copy(T* target, const T* source, int64_t first, int64_t last) {
    if (!has_work(last - first)) return;
    status_ = cudaMemcpyAsync(target + first, source + first, (last - first) * sizeof(T),
                              cudaMemcpyDeviceToDevice, stream_);
  }

  /// Calls enqueue(first, count) for runs of at most `most` items. They share their scratch, so a
  /// shorter run must need no more of it.
  template <typename Enqueue>
  void in_batches(int64_t items, int64_t most, Enqueue enqueue) {
    const size_t before = scratch_bytes_;
    enqueue(0, lesser(items, most));
    const size_t after = scratch_bytes_;
    for (int64_t first = most; has_work(items - first); first += most) {
      scratch_bytes_ = before;
      enqueue(first, lesser(items - first, most));
    }
    scratch_bytes_ = after;
  }

  /// A default one while the workspace is measured, so the scratch must not depend on it.
  Device device() {
    Device device;
    if (has_work(1)) status_ = describe_current_device(device);
    return device;
  }

  size_t scratch_bytes() const { return scratch_bytes_; }
  cudaError_t status() const { return status_; }

 private:
  static constexpr int64_t kScratchAlignment = 256;
  // A block gets 48 KiB without asking, and its static shared memory counts too.
  static constexpr int kDefaultSharedBytes = 40 * 1024;

  bool has_work(int64_t count) const { return count > 0 && !measuring_ && status_ == cudaSuccess; }

  char* workspace_ = nullptr;
  cudaStream_t stream_ = nullptr;
  bool measuring_ = true;
  size_t scratch_bytes_ = 0;
  cudaError_t status_ = cudaSuccess;
};

/// `data + count`, for a pointer that is null while the workspace is measured.
template <typename T>
T* advance(T* data, int64_t count) {
  return data == nullptr ? nullptr : data + count;
}

}  // namespace warpcheck::kernels
