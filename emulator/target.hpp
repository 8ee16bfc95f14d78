#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace warpcheck::emu {

/// How a tensor core adds products.
struct TensorCore {
  int group_bits;  ///< Of the factors along one row that it takes in a step.
  int kept_bits;   ///< Of each term, below the greatest exponent in its group.
};

/// The card that the emulator stands for.
struct Target {
  std::string_view name;
  int major, minor;
  int multiprocessors;  ///< Few, so that grids which are sized by them stay small.
  int threads_per_multiprocessor, blocks_per_multiprocessor;
  std::size_t shared_per_multiprocessor;
  std::size_t shared_opt_in;  ///< For a block of a kernel that asks for more than the default.
  std::size_t memory_bytes, l2_bytes;
  int clock_khz, memory_clock_khz, memory_bus_bits;  ///< Only reported.
  TensorCore tensor_core;

  /// 80 for sm_80.
  constexpr int architecture() const { return 10 * major + minor; }
  constexpr bool is_hopper() const { return major == 9; }
  /// As `--device` takes it.
  std::string device_name() const {
    return architecture() == 80 ? "emu" : "emu:" + std::string(name);
  }
};

/// The first is the default.
inline constexpr std::array kTargets{
    Target{.name = "sm_80",  // An A100.
           .major = 8,
           .minor = 0,
           .multiprocessors = 4,
           .threads_per_multiprocessor = 2048,
           .blocks_per_multiprocessor = 32,
           .shared_per_multiprocessor = 164 << 10,
           .shared_opt_in = 163 << 10,
           .memory_bytes = std::size_t{40} << 30,
           .l2_bytes = 40 << 20,
           .clock_khz = 1'410'000,
           .memory_clock_khz = 1'215'000,
           .memory_bus_bits = 5120,
           .tensor_core = {128, 24}},
    Target{.name = "sm_89",  // An L40S.
           .major = 8,
           .minor = 9,
           .multiprocessors = 4,
           .threads_per_multiprocessor = 1536,
           .blocks_per_multiprocessor = 24,
           .shared_per_multiprocessor = 100 << 10,
           .shared_opt_in = 99 << 10,
           .memory_bytes = std::size_t{48} << 30,
           .l2_bytes = 96 << 20,
           .clock_khz = 2'520'000,
           .memory_clock_khz = 9'001'000,
           .memory_bus_bits = 384,
           .tensor_core = {128, 24}},
    Target{.name = "sm_90a",  // An H100.
           .major = 9,
           .minor = 0,
           .multiprocessors = 8,  // Enough for a cluster of the largest portable size.
           .threads_per_multiprocessor = 2048,
           .blocks_per_multiprocessor = 32,
           .shared_per_multiprocessor = 228 << 10,
           .shared_opt_in = 227 << 10,
           .memory_bytes = std::size_t{80} << 30,
           .l2_bytes = 50 << 20,
           .clock_khz = 1'980'000,
           .memory_clock_khz = 2'619'000,
           .memory_bus_bits = 5120,
           .tensor_core = {256, 25}},
};

// The limits that every target shares.
inline constexpr std::array<int, 3> kMostGrid{INT32_MAX, 65535, 65535}, kMostBlock{1024, 1024, 64};
inline constexpr std::size_t kDefaultSharedBytes = 48 << 10;
/// The system takes this much more for each block.
inline constexpr std::size_t kSystemSharedBytes = 1 << 10;
inline constexpr int kRegistersPerMultiprocessor = 1 << 16;
/// In blocks. A kernel must ask for more than the first.
inline constexpr int kPortableCluster = 8, kLargestCluster = 16;

/// Registers go to a warp eight a thread at a time, from one quarter of a multiprocessor's.
constexpr int most_threads_with(int registers) {
  return kRegistersPerMultiprocessor / 4 / ((registers + 7) / 8 * 8 * 32) * 4 * 32;
}
static_assert(most_threads_with(64) == 1024 && most_threads_with(65) == 896);

/// How many blocks one multiprocessor holds at once.
constexpr int occupancy(const Target& target, int threads, int registers,
                        std::size_t shared_bytes) {
  const int most_threads =
      std::min(target.threads_per_multiprocessor, most_threads_with(registers));
  const std::size_t taken = (shared_bytes + kSystemSharedBytes + 127) / 128 * 128;
  return std::min({target.blocks_per_multiprocessor, most_threads / ((threads + 31) / 32 * 32),
                   static_cast<int>(target.shared_per_multiprocessor / taken)});
}

}  // namespace warpcheck::emu
