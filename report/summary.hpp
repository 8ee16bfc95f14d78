#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "report/report.hpp"

// The words and judgements that every format shares.
namespace warpcheck::report {

/// What tells one result from another: operator, property and variant.
using CheckId = std::tuple<std::string, std::string, std::string>;
CheckId id_of(const Result& result);

/// What tells one benchmark from another, in words: "row_sum shipped cols=8,rows=4".
std::string name_of(const Benchmark& benchmark);

/// "memory", or "memory [memcheck]".
std::string property_label(const Result& result);

/// "scan_fwd memory [memcheck]"
std::string name_of(const Result& result);

/// "cuda:0 (NVIDIA H200)"
std::string device_label(const Environment& environment);

/// Whether a check with this status came to a verdict.
bool was_checked(Status status);

/// Whether the report holds only a part of a run.
bool is_partial_shard(const Report& report);

/// Whether it has no results. A shard may have none, where there are more shards than checks.
bool is_empty_run(const Report& report);

/// Equal for results with counterexamples that look like one fault: of one operator and kind, and
/// in one place of the code or one tensor.
std::string failure_key(const Result& result);

/// The failed results, grouped by that. `reference` leads its group, as the plainest.
std::vector<std::vector<const Result*>> failures_by_cause(const Report& report);

/// Whether a run came to its end, and every result is skipped.
bool is_all_skipped(const Report& report);

/// Operators whose every result is skipped.
std::vector<std::string> unchecked_operators(const Report& report);

/// One line on why a result is not a pass: the failure and its sizes, or the reason.
std::string cause_of(const Result& result);

/// "measured 3.1 ulp, allowed 2 ulp", with the note.
std::string cause_of(const Probe& probe);

/// What a result did not see: declined, undecidable and vacuous cases, and parts left out.
std::vector<std::string> caveats_of(const Result& result);

/// The facts of a run that are known, as label and value.
std::vector<std::pair<std::string_view, std::string>> facts_of(const Report& report);

struct Headline {
  std::string_view verdict;          ///< "Conforms", "Does not conform", ...
  std::string counts;                ///< "12 checks on emu: 11 passed, 1 skipped"
  std::vector<std::string> remarks;  ///< What limits the verdict.
};
Headline headline_of(const Report& report);

}  // namespace warpcheck::report
