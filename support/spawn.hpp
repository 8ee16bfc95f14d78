#pragma once

// The arguments of `posix_spawn`.

#include <string>
#include <vector>

namespace warpcheck {

/// A null-terminated list. It points into `texts`.
std::vector<char*> c_strings(const std::vector<std::string>& texts);

/// Those settings, each NAME=VALUE, and the variables of this process that they do not name.
std::vector<std::string> environment_with(const std::vector<std::string>& settings);

}  // namespace warpcheck
