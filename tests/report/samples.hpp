#pragma once

#include "report/json.hpp"
#include "tests/report/inputs.hpp"

namespace warpcheck::report {

inline Report sample_report() { return read_report(kVersion1 / "report.json"); }

inline Result result_of(const char* op, const char* property, Status status) {
  return {.op = op, .property = property, .status = status, .cases = 5};
}

inline Report passing_report() {
  Report report;
  report.environment = {.device = "cuda:0", .gpu = "Card", .architecture = "sm_90"};
  report.results = {result_of("a", "memory", Status::pass),
                    result_of("a", "reference", Status::pass)};
  return report;
}

}  // namespace warpcheck::report
