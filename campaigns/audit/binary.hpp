#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "emulator/fat_binary.hpp"

// What a library's own bytes say of its kernels.
namespace warpcheck::audit {

/// The device code of one source file.
struct Module {
  std::vector<emu::FatCode> codes;
  std::string ptx;  ///< Empty if it has none.
};

/// Those with kernels. Throws CannotCheck if the file's device code cannot be read.
std::vector<Module> read_modules(const std::filesystem::path& library);

/// What the driver takes for a card such as sm_90, which is 90 here.
std::string loaded_code(const std::vector<Module>& modules, int architecture);

/// Whether the driver could compile every module from PTX for that card.
bool compiles_from_ptx(const std::vector<Module>& modules, int architecture);

/// The functions that have the form that --use_fast_math gives them, in PTX that also flushes
/// subnormals as that flag does. Empty for any other PTX, that of -ftz=true included.
std::set<std::string> fast_math_functions(std::string_view ptx);

}  // namespace warpcheck::audit
