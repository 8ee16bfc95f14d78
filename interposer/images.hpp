#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "emulator/target.hpp"

// The PTX in each kind of image that CUDA loads. All throw emu::Unsupported if there is none.
namespace warpcheck::interposer {

/// What a module is made from.
struct Code {
  std::vector<std::string> files;
  std::map<std::string, int> registers;  ///< Of each kernel, if machine code tells.
};

/// Between the files of what the driver's linker gives.
inline constexpr char kFileSeparator = '\f';

/// The fat binaries behind the structure that nvcc's start-up code registers.
std::vector<const void*> unwrap(const void* wrapper);

Code code_in(std::span<const void* const> fat_binaries, const emu::Target& target);
/// An image is that structure, a fat binary, a cubin, or PTX.
Code code_in(const void* image, const emu::Target& target);

[[noreturn]] void refuse_without_ptx(const emu::Target& target);

}  // namespace warpcheck::interposer
