#pragma once

#include <optional>

#include "emulator/listing.hpp"

namespace warpcheck::interposer {

/// A kernel that an operator's launcher asked for.
struct KernelTrace {
  std::string key;                     ///< The same in every worker.
  std::vector<std::uint8_t> coverage;  ///< `emu::CoverageBit`s for each instruction.
  std::optional<emu::Listing> listing;
};

/// Watches or changes the kernels of one operator while `emu` runs a case. Calls of other
/// operators run as usual, even if they launch the same kernels.
struct Experiment {
  std::string op;
  bool wants_listings = false;
  /// With a fault, the key of the kernel that has it. Coverage is then not recorded.
  std::string faulty_kernel;
  emu::Fault fault;
  std::uint64_t warp_budget = UINT64_MAX;  ///< See `emu::RunOptions`.

  // What the run fills in.
  std::vector<KernelTrace> kernels;
  std::uint64_t warp_instructions = 0;
  std::vector<std::string> library;  ///< With listings: the keys of all kernels, launched or not.
};

}  // namespace warpcheck::interposer
