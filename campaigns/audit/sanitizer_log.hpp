#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "warpcheck/verdict.hpp"

namespace warpcheck::audit {

/// What compute-sanitizer has said, amid a worker's other output.
struct SanitizerLog {
  std::optional<Failure> finding;  ///< The first error in a kernel. Its kind is the tool's.
  /// The first line that is neither a finding nor routine. The tool may then have seen nothing.
  std::string complaint;
  bool is_unsupported = false;  ///< The complaint is that the tool does not work on this device.
};

SanitizerLog read_sanitizer_log(std::string_view printed);

}  // namespace warpcheck::audit
