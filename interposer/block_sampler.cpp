#include "interposer/block_sampler.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "emulator/pages.hpp"

namespace warpcheck::interposer {
namespace {

constexpr std::uint64_t kMostThreadsToRunWhole = 1 << 20, kMostBlocksAbreast = 64;
/// More than the slices of a huge case, so that a kernel with a block for each writes them all.
constexpr std::int64_t kLeadingBlocks = 40;
/// A fraction of a second, and as many pages as a host can spare.
constexpr std::uint64_t kWarpBudget = 200'000, kLaunchBudget = 30'000'000;

}  // namespace

void BlockSampler::admit_transfer(std::size_t copied_bytes) const {
  if (has_sampled_) throw CannotSample{"a grid whose results later work may read"};
  if (copied_bytes >= emu::kHugeBytes) throw CannotSample{"a copy of a huge tensor"};
}

std::set<std::int64_t> BlockSampler::places_along(std::int64_t length, std::int64_t threads) const {
  std::set<std::int64_t> places{length - 2, length - 1};
  const bool writes_many_slices = extent_ / length > kLeadingBlocks * kLeadingBlocks;
  for (std::int64_t place = 0; place < (writes_many_slices ? 4 : kLeadingBlocks); ++place)
    places.insert(place);
  for (const std::int64_t position : positions_) {
    const auto place = static_cast<std::int64_t>(static_cast<double>(position) / extent_ * length);
    places.insert({place - 1, place, place + 1});
  }
  // In a loop over the grid, the last slice falls to a block by how many slices each takes in a
  // turn.
  for (const std::int64_t slices :
       {std::int64_t{1}, threads / 32, threads, 2 * threads, 4 * threads, 8 * threads})
    places.insert((extent_ - 1) / slices % length);
  return places;
}

void BlockSampler::limit(const emu::KernelSignature& kernel, const emu::LaunchShape& shape,
                         emu::RunOptions& options) {
  admit_transfer(0);
  options.warp_budget = kWarpBudget;
  options.launch_budget = kLaunchBudget;
  const std::array<std::uint64_t, 3> grid{shape.grid.x, shape.grid.y, shape.grid.z};
  const std::uint64_t blocks = grid[0] * grid[1] * grid[2],
                      threads = std::max(shape.block.x * shape.block.y * shape.block.z, 32U);
  if (blocks <= kMostThreadsToRunWhole / threads) return;
  if (shape.cluster.value_or(emu::Dim3{}).volume() > 1) throw CannotSample{"a grid of clusters"};
  if (kernel.blocks_may_communicate) throw CannotSample{"a grid whose blocks use atomics or flags"};

  const auto longest = std::ranges::max_element(grid);
  const auto length = static_cast<std::int64_t>(*longest);
  const std::uint64_t abreast = blocks / length;
  if (abreast > kMostBlocksAbreast) throw CannotSample{"a grid that is long in two dimensions"};
  std::uint64_t step = 1;
  for (const auto* inner = grid.begin(); inner != longest; ++inner) step *= *inner;
  for (const std::int64_t place : places_along(length, static_cast<std::int64_t>(threads))) {
    for (std::uint64_t other = 0; other < abreast && place >= 0 && place < length; ++other)
      options.only_blocks.push_back(other % step + step * (place + length * (other / step)));
  }
  options.writes = &writes_;
  has_sampled_ = true;
}

}  // namespace warpcheck::interposer
