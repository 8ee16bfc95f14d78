#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warpcheck {

/// The index of a row-major position.
std::vector<std::int64_t> index_at(std::span<const std::int64_t> shape, std::int64_t position);

/// "y[0,32]" for a row-major position.
std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape,
                         std::int64_t position);

/// "1 case", "2 cases".
std::string count_of(std::int64_t count, std::string_view noun);

/// The text as one word of a POSIX shell command.
std::string shell_quoted(std::string_view text);

/// The text with control characters escaped, fit for one line of a terminal.
std::string printable(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

/// Whether `name` matches a shell pattern.
bool glob_matches(const std::string& pattern, const std::string& name);

/// "unknown KIND 'NAME'; did you mean 'NEAREST'?"
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known);

}  // namespace warpcheck
