#pragma once

#include <cuda.h>

#include <map>
#include <vector>

namespace warpcheck::device {

/// Device memory with an unmapped page on either side, so that an access just outside it faults.
/// Mapping is slow, so small blocks are kept for the next case.
class GuardedMemory {
 public:
  struct Block {
    std::byte* begin = nullptr;
    std::size_t bytes = 0;
    bool on_host = false;
  };

  explicit GuardedMemory(int ordinal);

  /// At least `bytes`. Mapped pinned host memory has no guard pages. Throws OutOfMemory.
  Block take(std::size_t bytes, bool on_host);
  void give_back(const Block& block);

 private:
  Block map(std::size_t bytes);

  CUmemAllocationProp properties_{};
  std::size_t page_ = 0;
  std::multimap<std::pair<bool, std::size_t>, Block> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace warpcheck::device
