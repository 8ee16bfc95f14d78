#pragma once

// Deprecated: forwards to the helpers behind the harness's messages.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "warpcheck/deprecated.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck {

WARPCHECK_DEPRECATED("internal to warpcheck")
std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape,
                         std::int64_t position);
WARPCHECK_DEPRECATED("internal to warpcheck")
std::string count_of(std::int64_t count, std::string_view noun);
WARPCHECK_DEPRECATED("internal to warpcheck")
std::string shell_quoted(std::string_view text);
WARPCHECK_DEPRECATED("internal to warpcheck")
std::string printable(std::string_view text);
WARPCHECK_DEPRECATED("internal to warpcheck")
bool glob_matches(const std::string& pattern, const std::string& name);
WARPCHECK_DEPRECATED("internal to warpcheck")
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known);

}  // namespace warpcheck
