#include "warpcheck/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "campaigns/check.hpp"
#include "report/failure_text.hpp"
#include "report/folder.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"
#include "support/files.hpp"
#include "support/floating_point.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

namespace fs = std::filesystem;
using Kind = RunResult::Kind;

std::string profile_of(const RunOptions& options) {
  if (!options.profile.empty()) return options.profile;
  const char* name = std::getenv("WARPCHECK_PROFILE");
  return name == nullptr || *name == '\0' ? "quick" : name;
}

campaigns::CheckOptions check_options_for(const std::string& op, const RunOptions& options) {
  if (options.jobs < 1 || options.cases.value_or(1) < 1)
    throw InputError("jobs and cases must be 1 or more");
  for (const std::string& name : options.properties) properties::find_property(name);
  campaigns::CheckOptions check;
  check.selection = {{op}, options.properties};
  check.settings.profile = properties::Profile::named(profile_of(options));
  check.settings.seed = options.seed;
  check.settings.cases = options.cases;
  check.jobs = options.jobs;
  check.report_dir = options.report.empty() ? temporary_folder() : fs::path(options.report);
  check.corpus = options.corpus;
  if (!options.waivers.empty()) check.waivers = report::read_waivers(options.waivers);
  return check;
}

std::string describe(const report::Result& result, const fs::path& folder) {
  std::string text;
  if (result.status != report::Status::pass) {
    text = fmt::format("\n{} {}: {}", report::status_name(result.status), report::name_of(result),
                       printable(report::cause_of(result)));
  }
  if (const auto& found = result.counterexample) {
    for (const std::string& line : report::aligned(report::lines_of(*found)))
      text += "\n  " + printable(line);
    if (!found->file.empty()) text += "\n  saved   " + printable((folder / found->file).string());
  }
  for (const std::string& part : result.not_checked)
    text += fmt::format("\nnot checked  {}: {}", report::name_of(result), printable(part));
  return text;
}

Kind kind_of(const report::Report& report) {
  const int status = report::exit_status(report);
  if (status == 0) return Kind::pass;
  if (status == 1) return Kind::fail;
  return report::is_all_skipped(report) ? Kind::skipped : Kind::error;
}

RunResult run_or_throw(const std::string& op, const RunOptions& options) {
  const campaigns::CheckOptions check = check_options_for(op, options);
  const Catalogue& catalogue =
      options.catalogue != nullptr ? *options.catalogue : default_catalogue();
  campaigns::select_with_mistakes(catalogue, {op});
  std::optional<report::FolderClaim> claim;
  if (!options.report.empty()) claim.emplace(options.report, op, options.corpus);
  device::Options wanted = device::Options::parse(options.device);
  wanted.library = options.impl;
  wanted.worker = options.worker;
  device::Device device(catalogue, wanted, check.jobs, options.stop);
  report::Report report = campaigns::check(check, device);
  for (report::Result& result : report.results) {
    // A test binary has no `replay` command.
    if (result.counterexample) result.counterexample->replay.clear();
  }
  if (!options.report.empty()) report::write_report(report, options.report);

  const report::Headline headline = report::headline_of(report);
  std::string text = fmt::format("{}. {}", headline.verdict, headline.counts);
  // The tests of one program may well share a folder.
  if (claim && !claim->is_held())
    text += "\nwarning  another run is writing its report to the same folder";
  for (const std::string& part : report.environment.left_out)
    text += "\nnot checked  " + printable(part);
  for (const report::Result& result : report.results) text += describe(result, check.report_dir);
  return {kind_of(report), text};
}

}  // namespace

RunResult run_checks(const std::string& op, const RunOptions& options) {
  const DefaultFloatingPoint floating_point;
  try {
    return run_or_throw(op, options);
  } catch (const Interrupted&) {
    return {Kind::error, "Incomplete. The run was interrupted before its first case"};
  } catch (const device::NoGpu& error) {
    return {campaigns::may_skip_without_gpu() ? Kind::skipped : Kind::error, error.what()};
  } catch (const std::exception& error) {
    return {Kind::error, error.what()};
  }
}

}  // namespace warpcheck
