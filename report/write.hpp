#pragma once

#include <filesystem>
#include <string>

#include "report/report.hpp"

namespace warpcheck::report {

/// JUnit XML: a suite for each operator, a test case for each property.
std::string to_junit(const Report& report);

/// A summary for a CI job's page.
std::string to_markdown(const Report& report);

/// One page that needs no other file and no network.
std::string to_html(const Report& report);

/// The failures, for a code-scanning service.
std::string to_sarif(const Report& report);

/// Writes a file of each format, each atomically. Throws InputError.
void write_report(const Report& report, const std::filesystem::path& dir);

}  // namespace warpcheck::report
