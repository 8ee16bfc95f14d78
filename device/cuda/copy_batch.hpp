#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <span>
#include <vector>

namespace warpcheck::device {

/// Copies between the device and pinned memory, enqueued by one call. For a small case, a call and
/// a wait for each tensor cost more than its kernels.
class CopyBatch {
 public:
  CopyBatch() = default;
  explicit CopyBatch(std::span<std::byte> pinned) : pinned_(pinned) {}

  /// Each gives the host's end of the copy, or null if the batch does not take it.
  std::byte* upload(std::byte* to, std::size_t bytes) {
    std::byte* const staged = reserve(bytes);
    if (staged != nullptr) add(to, staged, bytes);
    return staged;
  }
  std::byte* download(const std::byte* from, std::size_t bytes) {
    std::byte* const staged = reserve(bytes);
    if (staged != nullptr) add(staged, from, bytes);
    return staged;
  }

  /// The next batch reuses the memory, so the stream must have been waited for by then.
  cudaError_t enqueue(cudaStream_t stream) {
    cudaMemcpyAttributes attributes{.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
    std::size_t first = 0;
    const cudaError_t status =
        sizes_.empty() ? cudaSuccess
                       : cudaMemcpyBatchAsync(targets_.data(), sources_.data(), sizes_.data(),
                                              sizes_.size(), &attributes, &first, 1, stream);
    *this = CopyBatch(pinned_);
    return status;
  }

 private:
  std::byte* reserve(std::size_t bytes) {
    const std::size_t padded = (bytes + 255) / 256 * 256;
    if (bytes == 0 || padded > pinned_.size() - used_) return nullptr;
    used_ += padded;
    return &pinned_[used_ - padded];
  }

  void add(void* to, const void* from, std::size_t bytes) {
    targets_.push_back(to);
    sources_.push_back(from);
    sizes_.push_back(bytes);
  }

  std::span<std::byte> pinned_;
  std::size_t used_ = 0;
  std::vector<void*> targets_;
  std::vector<const void*> sources_;
  std::vector<std::size_t> sizes_;
};

}  // namespace warpcheck::device
