#pragma once

#include <algorithm>
#include <vector>

#include "emulator/checks/ordering.hpp"

namespace warpcheck::emu {

/// A block's reads of shared memory that nothing has stored to since its last barrier. They can
/// race only with a store ahead of the next one, and most reach that without being looked at.
class DeferredReads {
 public:
  /// A bit for each KiB of memory, which many share.
  using Zones = u64;

  struct Read {
    Read(const Access& access, const Stamp& stamp)
        : buffer(&access.buffer),
          lanes(access.lanes),
          follows(access.follows),
          bytes(access.bytes),
          stamp(stamp) {
      for (u32 lane = 0; lane < kLanes; ++lane) offsets[lane] = access.offsets[lane];
    }

    Buffer* buffer;
    Mask lanes, follows;
    u32 bytes;
    Stamp stamp;  ///< Of lane 0.
    std::array<u32, kLanes> offsets;
  };

  static Zones zones_of(const Access& access) {
    constexpr u32 kZoneBits = 10, kVariableStride = 23;
    u32 low = ~u32{0}, high = 0;
    const auto take = [&](u32 offset) {
      low = std::min(low, offset), high = std::max(high, offset);
    };
    if (access.lanes == kAllLanes) {
      for (u32 lane = 0; lane < kLanes; ++lane) take(access.offsets[lane]);
    } else {
      for (const u32 lane : LanesOf{access.lanes}) take(access.offsets[lane]);
    }
    const u32 first = low >> kZoneBits, last = (high + access.bytes - 1) >> kZoneBits;
    const u32 variable = static_cast<u32>(access.buffer.base) >> kSharedVariableBits;
    return std::rotl(low_bits(last - first + 1),
                     static_cast<int>((first + variable * kVariableStride) % 64));
  }

  /// All that came before is ordered ahead of all that follows.
  void pass_barrier() {
    reads_.clear();
    stored_ = read_ = 0;
  }

  bool may_defer(Zones zones) const { return (zones & stored_) == 0 && reads_.size() < kMostReads; }
  void defer(const Access& access, const Stamp& stamp, Zones zones) {
    reads_.emplace_back(access, stamp);
    read_ |= zones;
  }
  void note_store(Zones zones) { stored_ |= zones; }

  /// If any of the reads is in those zones, calls `record(access, stamp)` for all, in their order.
  void release(Zones zones, const auto& record) {
    if ((zones & read_) == 0) return;
    for (const Read& read : reads_) {
      std::array<u64, kLanes> offsets;
      std::ranges::copy(read.offsets, offsets.begin());
      record(Access{.kind = Access::Kind::read,
                    .buffer = *read.buffer,
                    .offsets = offsets.data(),
                    .lanes = read.lanes,
                    .bytes = read.bytes,
                    .follows = read.follows},
             read.stamp);
    }
    reads_.clear();
    read_ = 0;
  }

 private:
  static constexpr std::size_t kMostReads = 16384;

  std::vector<Read> reads_;
  Zones stored_ = 0, read_ = 0;
};

}  // namespace warpcheck::emu
