#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace warpcheck {

/// Reads a regular file whole. Throws InputError, naming the file, if it cannot be read or is
/// longer than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// Replaces `path` in one step, making its folder if need be: after a crash or on a full disk the
/// old file is still whole. Throws InputError.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// A new name under TMPDIR, for a folder that is made when it is needed. Throws InputError.
std::filesystem::path temporary_folder();

}  // namespace warpcheck
