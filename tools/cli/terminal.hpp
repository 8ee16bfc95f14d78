#pragma once

#include "campaigns/check.hpp"

namespace warpcheck::cli {

/// Says which device a run has taken.
void print_start(const device::Info& device, const properties::Settings& settings);

/// Shows a progress line on a terminal, and each failure as it is found.
campaigns::CheckObserver terminal_observer();

/// What, where, how far off, and how to rerun it.
void print_failure(const report::Result& result, const std::string& device);

/// The table of operators by properties, what was not checked, and the verdict.
void print_tolerances(const Contract& contract);
void print_summary(const report::Report& report);

/// One line on standard error.
void print_error(std::string_view message);

}  // namespace warpcheck::cli
