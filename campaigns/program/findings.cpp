#include "campaigns/program/findings.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "device/findings.hpp"
#include "report/fields.hpp"

namespace warpcheck::campaigns {
namespace {

using interposer::RunEvent;

constexpr char kProgramProperty[] = "run", kWholeProgram[] = "(program)";

/// "race at scan.cu:12", which stays the same from run to run.
std::string variant_of(const Failure& failure) {
  const Site& site = failure.sites.back();
  const std::string_view kind = report::name_in_reports(failure.kind);
  if (site.file.empty()) return std::string(kind);
  return fmt::format("{} at {}:{}", kind, std::filesystem::path(site.file).filename().string(),
                     site.line);
}

report::Result result_of(const RunEvent& event) {
  if (event.kind == RunEvent::Kind::refusal)
    return {kWholeProgram, kProgramProperty, report::Status::error, event.reason};
  Failure failure = device::failure_of(event.finding);
  for (const auto& [label, text] : event.notes) failure.notes.push_back({label, text});
  return {.op = event.subject,
          .property = kProgramProperty,
          .status = event.reason.empty() ? report::Status::fail : report::Status::error,
          .reason = event.reason,
          .counterexample = report::Counterexample{.failure = failure},
          .variant = variant_of(failure)};
}

}  // namespace

const report::Result* ProgramResults::add(const RunEvent& event) {
  if (event.kind == RunEvent::Kind::launch) {
    launches_[event.subject] += event.count;
    return nullptr;
  }
  const auto [entry, is_new] = problems_.try_emplace(event.key, result_of(event));
  report::Result& result = entry->second;
  result.cases += event.count;
  if (!is_new) return nullptr;
  const std::string stem = result.variant.empty() ? "" : result.variant + " ";
  for (int k = 2; !names_.insert(report::id_of(result)).second; ++k)
    result.variant = fmt::format("{}#{}", stem, k);
  if (const auto* waiver = report::waiver_for(waivers_, result, run_, report::Date::today()))
    report::waive(result, *waiver);
  return &result;
}

const report::Result* ProgramResults::add_error(const std::string& reason) {
  return add({.kind = RunEvent::Kind::refusal, .key = reason, .reason = reason});
}

std::vector<report::Result> ProgramResults::all() const {
  std::vector<report::Result> results;
  std::map<std::string, std::int64_t> clean = launches_;
  for (const auto& [key, result] : problems_) {
    results.push_back(result);
    clean.erase(result.op);
  }
  for (const auto& [kernel, count] : clean)
    results.push_back({.op = kernel,
                       .property = kProgramProperty,
                       .status = report::Status::pass,
                       .cases = count});
  std::ranges::sort(results, {}, report::id_of);
  return results;
}

}  // namespace warpcheck::campaigns
