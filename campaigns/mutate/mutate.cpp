#include "campaigns/mutate/mutate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <fstream>

#include "campaigns/digest.hpp"
#include "campaigns/mutate/baseline.hpp"
#include "campaigns/mutate/hunt.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

report::SourceLine source_line_of(const emu::Listing& listing,
                                  const emu::ListedInstruction& instruction) {
  if (instruction.line == 0) return {};
  return {std::filesystem::path(listing.files[instruction.file]).lexically_normal(),
          instruction.line};
}

std::string text_at(const report::SourceLine& place) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(place.file, ignored)) return "";
  std::ifstream file(place.file);
  std::string text;
  for (std::int64_t line = 0; line < place.line && file; ++line) std::getline(file, text);
  return file ? text.erase(0, text.find_first_not_of(" \t")).substr(0, 200) : "";
}

report::KernelCoverage kernel_coverage(const device::KernelTrace& trace) {
  const emu::Listing& listing = *trace.listing;
  std::map<report::SourceLine, report::Coverage> lines;
  for (std::size_t i = 0; i < listing.code.size(); ++i) {
    const bool guarded = listing.code[i].guarded;
    lines[source_line_of(listing, listing.code[i])] +=
        {1, trace.coverage[i] & emu::kExecuted, guarded ? 2 : 0,
         guarded ? std::popcount(trace.coverage[i]) : 0};
  }
  report::KernelCoverage kernel{listing.name};
  for (const auto& [place, coverage] : lines) {
    kernel.coverage += coverage;
    kernel.lines.push_back({place, coverage});
  }
  return kernel;
}

/// Every mutant, reached or not, shuffled: however many are taken from the front are a uniform
/// sample.
std::vector<Mutant> shuffled_mutants(const Survey& survey, Random random) {
  std::vector<Mutant> mutants;
  for (const auto& [key, trace] : survey.kernels) {
    for (std::uint32_t i = 0; i < trace.listing->code.size(); ++i) {
      for (std::uint32_t k = 0; k < trace.listing->code[i].changes.size(); ++k)
        mutants.push_back({key, {i, k}});
    }
  }
  for (std::size_t left = mutants.size(); left > 1; --left)
    std::swap(mutants[left - 1], mutants[random.below(left)]);
  return mutants;
}

void count_fate(report::OperatorMutation& part, const emu::Listing& listing, emu::Fault fault,
                const Fate& fate) {
  using report::Survivor;
  const emu::ListedInstruction& instruction = listing.code[fault.instruction];
  const emu::Change& change = instruction.changes[fault.change];
  const report::Score score{1, fate.killer.empty() ? 0 : 1, fate.baseline_killed ? 1 : 0};
  part.score += score;
  add_to(part.kinds, {change.kind, score});
  if (!fate.killer.empty()) return add_to(part.properties, {fate.killer, 1});
  const report::SourceLine place = source_line_of(listing, instruction);
  const char* category = fate.reaching == 0  ? Survivor::kNeverReached
                         : fate.changed_bits ? Survivor::kWithinBound
                                             : Survivor::kSameBits;
  part.survivors.push_back({listing.name, place, instruction.ptx_line, text_at(place), change.kind,
                            change.text, category, fate.cases, fate.reaching,
                            fate.baseline_killed});
}

report::OperatorMutation score_operator(const Contract& contract, const Survey& survey,
                                        const MutateOptions& options, device::Device& device,
                                        const Crew& crew) {
  const std::uint64_t seed = options.check.settings.seed;
  const std::vector<Mutant> mutants = shuffled_mutants(survey, Random(seed).at(contract.name()));
  if (mutants.empty()) return {contract.name(), "no case that ran launched a kernel"};
  report::OperatorMutation part{.op = contract.name(), .possible = std::ssize(mutants)};
  for (const auto& entry : survey.kernels) part.kernels.push_back(kernel_coverage(entry.second));

  const Baseline baseline(contract, seed, device);
  part.baseline_sizes = baseline.sizes();
  std::vector<Fate> fates(std::min(part.possible, options.sample.value_or(part.possible)));
  const std::size_t tried = crew.run(fates.size(), [&](std::size_t k) {
    fates[k] = hunt(mutants[k], survey, options.cap, device);
    fates[k].baseline_killed = baseline.kills(mutants[k]);
    return true;
  });
  part.untried = fates.size() - tried;
  for (std::size_t k = 0; k < tried; ++k)
    count_fate(part, *survey.kernels.at(mutants[k].kernel).listing, mutants[k].fault, fates[k]);
  std::ranges::stable_sort(part.survivors, {}, [](const report::Survivor& survivor) {
    return std::tie(survivor.place, survivor.ptx_line, survivor.change);
  });
  return part;
}

/// Adds the results of the operator's unmutated checks to `results`.
report::OperatorMutation mutate_operator(const Contract& contract, const MutateOptions& options,
                                         device::Device& device, const Crew& crew,
                                         std::vector<report::Result>& results) {
  const Survey surveyed = survey(contract, options.check, device, crew.share(2));
  std::ranges::copy(surveyed.results, std::back_inserter(results));
  try {
    if (surveyed.broken_property.empty())
      return score_operator(contract, surveyed, options, device, crew);
  } catch (const CannotCheck& error) {
    // The other operators' scores are kept.
    results.push_back({contract.name(), "mutate", report::Status::error, error.what()});
    return {contract.name(), error.what()};
  }
  // `check` shrinks the failure and saves it.
  CheckOptions again = options.check;
  again.selection = {{contract.name()}, {surveyed.broken_property}};
  again.budget.reset();
  again.shard.reset();
  std::ranges::copy(check(again, device).results, std::back_inserter(results));
  return {contract.name(),
          fmt::format("its unmutated kernels do not pass {}", surveyed.broken_property)};
}

/// This shard's operators. Gives the shard the digest of the whole run.
std::vector<const Contract*> operators_to_mutate(const MutateOptions& options,
                                                 const device::Info& device,
                                                 std::optional<report::Shard>& shard) {
  std::string plan = fmt::format("mutate {} {} {}", options.sample.value_or(0), options.cap,
                                 options.check.settings.cases.value_or(0));
  for (const std::string& property : options.check.selection.properties) plan += " " + property;
  std::vector<const Contract*> mine;
  int count = 0;
  for (const Contract* contract : select_operators(options.check.selection.globs)) {
    if (!device.has(contract->name())) continue;
    plan += " " + contract->name();
    if (!shard || count % shard->count == shard->index - 1) mine.push_back(contract);
    ++count;
  }
  if (count == 0)
    throw CannotCheck("nothing selected: the implementation has none of these operators");
  if (mine.empty()) throw CannotCheck("nothing selected: there are more shards than operators");
  if (shard) shard->plan = sha256(plan).substr(0, 16);
  return mine;
}

}  // namespace

report::Report mutate(const MutateOptions& options, device::Device& device,
                      const std::function<void(const report::OperatorMutation&)>& finished) {
  report::Report report{.environment = environment_of(device, options.check.settings),
                        .shard = options.check.shard,
                        .mutation = report::Mutation{}};
  const auto contracts = operators_to_mutate(options, device.info(), report.shard);
  Crew crew{options.check.jobs};
  if (options.check.budget)
    crew.deadline = std::chrono::steady_clock::now() + *options.check.budget;
  try {
    for (std::size_t left = contracts.size(); const Contract* contract : contracts) {
      report::OperatorMutation part =
          mutate_operator(*contract, options, device, crew.share(left--), report.results);
      finished(part);
      report.mutation->add(std::move(part));
    }
  } catch (const device::Interrupted&) {
    report.complete = false;
  }
  std::ranges::sort(report.results, {}, [](const report::Result& result) {
    return std::tie(result.op, result.property);
  });
  return report;
}

}  // namespace warpcheck::campaigns
