#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "emulator/memory.hpp"

namespace warpcheck::emu {

/// Thrown when blocks that run side by side meet anything whose outcome may depend on their order.
struct GivenUp {};

/// What the threads share that run the rest of a launch side by side: the blocks that are left, and
/// what their stores have replaced.
class Speculation {
 public:
  /// Of blocks, or of clusters.
  struct Range {
    u64 first, end;
  };

  /// It gives up before it keeps more than `most_bytes`.
  Speculation(Range blocks, u32 threads, u64 most_bytes);

  /// Empty once none are left.
  Range take_blocks();
  /// Due before a store to global memory. Throws GivenUp.
  void keep(const Buffer& buffer);
  void give_up() { has_given_up_ = true; }
  bool has_given_up() const { return has_given_up_; }
  /// Undoes every store, once all threads have ended.
  void restore() const;

 private:
  struct Kept {
    Pages data;
    Pages defined;  ///< Empty if every byte of it is `all_defined`.
    u8 all_defined;
  };

  const u64 end_, step_;
  std::atomic<u64> next_;
  std::atomic<bool> has_given_up_ = false;
  std::mutex mutex_;
  std::map<const Buffer*, Kept> kept_;
  u64 room_;
};

}  // namespace warpcheck::emu
