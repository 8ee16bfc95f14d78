#pragma once

// Deprecated: forwards to two of the harness's own helpers.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "warpcheck/deprecated.hpp"

namespace warpcheck {

WARPCHECK_DEPRECATED("internal to warpcheck")
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);
WARPCHECK_DEPRECATED("internal to warpcheck")
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace warpcheck
