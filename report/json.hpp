#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "report/report.hpp"

namespace warpcheck::report {

inline constexpr std::size_t kMaxReportBytes = std::size_t{32} << 20;

/// The report as docs/report.schema.json describes it. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Report& report);

/// Throws InputError, with one line that starts with `origin` and names the cause.
Report parse_report(std::string_view text, const std::string& origin);

Report read_report(const std::filesystem::path& path);

}  // namespace warpcheck::report
