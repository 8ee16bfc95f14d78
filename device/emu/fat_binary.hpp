#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

// What a fat binary holds. Nothing outside the given bytes is read; both throw Unsupported.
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

}  // namespace warpcheck::emu
