// `mutate`.

#include <fmt/core.h>

#include <algorithm>

#include "campaigns/mutate/mutate.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"

namespace warpcheck::cli {
namespace {

constexpr std::size_t kSurvivorsShown = 5;
constexpr std::int64_t kDefaultSample = 100;

void print_time_left(std::int64_t done, std::int64_t total, std::chrono::duration<double> taken) {
  if (done == total) return;
  const double left = taken.count() / done * (total - done);
  fmt::print(
      "{} of {} tried, about {} left\n", done, count_of(total, "mutant"),
      left < 90 ? fmt::format("{:.0f} s", std::ceil(left)) : fmt::format("{:.0f} min", left / 60));
  std::fflush(stdout);
}

void print_operator_mutation(const report::OperatorMutation& part) {
  if (!part.not_scored.empty()) {
    fmt::print("{}: not scored\n", part.op);
  } else {
    fmt::print("{}: {} of {} killed\n", part.op, part.score.killed,
               count_of(part.score.mutants, "mutant"));
  }
  const std::size_t shown = std::min(part.survivors.size(), kSurvivorsShown);
  for (const report::Survivor& survivor : std::span(part.survivors).first(shown)) {
    fmt::print("  {}: {} ({})\n", printable(place_of(survivor)), survivor.change,
               survivor.category);
  }
  if (part.survivors.size() > shown)
    fmt::print("  and {} more, which --report lists\n", part.survivors.size() - shown);
  std::fflush(stdout);
}

void print_longer_round(int round, std::size_t survivors) {
  fmt::print("longer search, seed {} of {}: {} left\n", round, report::kLongerRounds,
             count_of(survivors, "survivor"));
  std::fflush(stdout);
}

void print_score_table(const report::MutationTable& table) {
  if (table.rows.size() < 2) return;
  std::vector<std::size_t> widths(table.rows[0].size());
  for (const auto& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table.rows) {
    fmt::print("\n{:{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) fmt::print("  {:>{}}", row[i], widths[i]);
  }
  fmt::print("\n");
}

}  // namespace

int mutate(const Flags& flags) {
  if (device::Options::parse(flags.device).kind != device::Options::Kind::emu)
    throw InputError("mutants are planted on the emulator alone; use --device emu or emu:TARGET");
  campaigns::MutateOptions options{check_options_from(flags)};
  if (!flags.all_mutants) options.sample = flags.mutants > 0 ? flags.mutants : kDefaultSample;
  if (flags.cap > 0) options.cap = flags.cap;
  options.longer = flags.longer;
  device::Device device = start_run(flags, options.check.jobs);
  print_start(device.info(), options.check.settings);
  const report::Report report = campaigns::mutate(
      options, device, {print_operator_mutation, print_longer_round, print_time_left});
  for (const report::Result& result : report.results) {
    if (result.counterexample) print_failure(result, device.info().name);
  }
  const int status = finish_run(flags, report);
  for (const report::MutationTable& table : score_tables(*report.mutation))
    print_score_table(table);
  fmt::print("\n");
  for (const std::string& remark : remarks_on(*report.mutation))
    fmt::print("{}\n", printable(remark));
  return status;
}

}  // namespace warpcheck::cli
