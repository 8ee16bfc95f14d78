#pragma once

// Contracts inside a GoogleTest binary.

#include <gtest/gtest.h>

#include <source_location>

#include "warpcheck/run.hpp"

namespace warpcheck {

/// Fails the current test unless `op` conforms, or skips it if nothing could be checked here.
inline void expect_conforms(const std::string& op, const RunOptions& options = {},
                            std::source_location caller = std::source_location::current()) {
  const RunResult result = run_checks(op, options);
  if (result.kind == RunResult::Kind::skipped) GTEST_SKIP() << result.text;
  if (result.kind == RunResult::Kind::pass)
    ::testing::Test::RecordProperty("warpcheck_" + op, result.text);
  else
    ADD_FAILURE_AT(caller.file_name(), static_cast<int>(caller.line())) << result.text;
}

}  // namespace warpcheck
