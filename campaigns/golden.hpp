#pragma once

#include "campaigns/check.hpp"

namespace warpcheck::campaigns {

/// One for each kind of value, all within the operator's core. Further ones take any valid sizes.
inline constexpr std::int64_t kGoldenCases = 6;

struct Generated {
  std::int64_t files = 0, bytes = 0;
  std::vector<std::string> left_out;  ///< Each with its reason.
};

/// Writes `cases` fixtures for each selected operator. It needs no device.
Generated generate_golden(const Catalogue& catalogue, const std::filesystem::path& folder,
                          const std::vector<std::string>& globs, std::uint64_t seed,
                          std::int64_t cases);

/// Reads every fixture in a folder, and names their operators. Throws InputError for a bad one.
std::vector<std::string> golden_operators(const Catalogue& catalogue,
                                          const std::filesystem::path& folder);

/// Stores the device's output bits for each selected fixture that it passes, and counts those.
std::int64_t record_bits(const CheckOptions& options, device::Device& device);

}  // namespace warpcheck::campaigns
