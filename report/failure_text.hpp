#pragma once

#include "report/report.hpp"

// A failure in words. Every format takes them from here.
namespace warpcheck::report {

/// What follows the summary, a labelled line for each fact.
std::vector<Note> lines_of(const Counterexample& counterexample);

/// Lines whose texts start in one column, for a fixed-width font.
std::vector<std::string> aligned(const std::vector<Note>& lines);

/// The aligned lines, then the sizes before shrinking and the replay command.
std::vector<std::string> details_of(const Counterexample& counterexample);

}  // namespace warpcheck::report
