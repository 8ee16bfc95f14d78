#pragma once

#include "fixtures/results.hpp"
#include "properties/property.hpp"

// Golden fixtures and recorded bits. See docs/golden.md.
namespace warpcheck::properties {

inline constexpr const char* kGoldenVersionKey = "warpcheck.golden";
inline constexpr const char* kBitsVersionKey = "warpcheck.bits";
inline constexpr const char* kGoldenVersion = "1";

/// What the reference says of one output, with no implementation to look at.
struct Expectation {
  int tensor = 0;
  Buffer values, bounds;
};
std::vector<Expectation> expectations_of(const Case& test);

struct Fixture {
  Case test;
  std::vector<Expectation> stored;
};
/// Throws InputError that starts with the path.
Fixture read_fixture(const std::filesystem::path& path, const Catalogue& catalogue);

/// An operator's fixtures are the files NAME-*.safetensors.
std::vector<std::filesystem::path> fixtures_of(const std::filesystem::path& folder,
                                               const std::string& op);
/// Where the bits that a device gave for a fixture are kept.
std::filesystem::path bits_path(const std::filesystem::path& fixture, const device::Info& device);

}  // namespace warpcheck::properties
