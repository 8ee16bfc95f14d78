#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/target.hpp"

// What a fat binary holds. Nothing outside the given bytes is read; all throw Unsupported.
namespace warpcheck::emu {

struct FatCode {
  bool is_ptx = false;  ///< Or else machine code.
  int architecture = 0;
  std::string_view suffix;  ///< "a" for that architecture alone, "f" for its family.
};

/// The fat binaries in an ELF file's .nv_fatbin section, one for each source file.
std::vector<std::span<const std::byte>> split_fat_binaries(std::span<const std::byte> section);

/// Empty for an image without code.
std::vector<FatCode> list_codes(std::span<const std::byte> image);

/// The fat binary whose header lies at `header`, as long as that says it is.
std::span<const std::byte> fat_binary_at(const void* header);

/// The PTX that suits the target best, or nothing if the image has only machine code.
std::optional<std::string> extract_ptx(std::span<const std::byte> image,
                                       const Target& target = kTargets[0]);
/// What that PTX was compiled for: 80 for compute_80.
std::optional<int> ptx_architecture(std::span<const std::byte> image, const Target& target);

/// The registers of each kernel's threads, from the machine code that suits the target best. PTX
/// does not say, so without readable machine code this is empty.
std::map<std::string, int> register_counts(std::span<const std::byte> image, const Target& target);

}  // namespace warpcheck::emu
