// `gate`, `diff` and `merge`.

#include <fmt/core.h>

#include "report/diff.hpp"
#include "report/gate.hpp"
#include "report/json.hpp"
#include "report/merge.hpp"
#include "report/write.hpp"
#include "tools/cli/commands.hpp"

namespace warpcheck::cli {

int gate(const Flags& flags) {
  const report::Report judged = report::read_report(flags.files[0]);
  std::optional<report::Report> baseline;
  if (!flags.baseline.empty()) baseline = report::read_report(flags.baseline);
  std::vector<report::Waiver> waivers;
  if (!flags.waivers.empty()) waivers = report::read_waivers(flags.waivers);
  const report::GateOutcome outcome =
      report::gate(judged, baseline, waivers, report::Date::today());
  fmt::print("{}", report::to_text(outcome));
  if (!flags.report.empty()) report::write_report(outcome.report, flags.report);
  return outcome.passed() ? kConforms : kDoesNotConform;
}

int diff(const Flags& flags) {
  const report::Difference difference =
      report::diff(report::read_report(flags.files[0]), report::read_report(flags.files[1]));
  fmt::print("{}", report::to_text(difference));
  return difference.verdicts_differ() ? kDoesNotConform : kConforms;
}

int merge(const Flags& flags) {
  const report::Merged merged = report::merge(
      std::vector<std::filesystem::path>(flags.files.begin(), flags.files.end()), flags.report);
  fmt::print("{}", report::to_text(merged));
  return report::exit_status(merged.report);
}

}  // namespace warpcheck::cli
