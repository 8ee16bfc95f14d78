#pragma once

#include <set>

#include "emulator/machine.hpp"

namespace warpcheck::interposer {

/// Why a call cannot be judged on a sample of its blocks. It completes "emu cannot sample ...".
struct CannotSample {
  const char* what;
};

/// Picks the blocks that stand for a grid which is too large to run.
class BlockSampler {
 public:
  /// The grid is to cover `extent` slices, of which those at `positions` matter most.
  BlockSampler(std::int64_t extent, std::vector<std::int64_t> positions)
      : extent_(extent), positions_(std::move(positions)) {}

  /// Unless its grid is small, limits a launch to the first blocks, the last, and those that are
  /// likely to have the positions. Both throw CannotSample.
  void limit(const emu::KernelSignature& kernel, const emu::LaunchShape& shape,
             emu::RunOptions& options);
  void admit_transfer(std::size_t copied_bytes) const;

  /// Null if every block ran.
  emu::WriteLog* writes() { return has_sampled_ ? &writes_ : nullptr; }

 private:
  std::set<std::int64_t> places_along(std::int64_t length, std::int64_t threads) const;

  std::int64_t extent_;
  std::vector<std::int64_t> positions_;
  emu::WriteLog writes_;
  bool has_sampled_ = false;
};

}  // namespace warpcheck::interposer
