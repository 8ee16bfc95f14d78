#include "report/mutation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "support/text.hpp"

namespace warpcheck::report {
namespace {

template <typename Entry>
Entry& entry_named(std::vector<Entry>& entries, std::string Entry::* key, const std::string& name) {
  const auto at = std::ranges::lower_bound(entries, name, {}, key);
  return at != entries.end() && (*at).*key == name ? *at : *entries.insert(at, Entry{name});
}

/// Rounded down, so that only all reads as 100%.
std::string percent(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", std::floor(1000 * part / whole) / 10) : "-";
}

std::string share_of(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? "-" : fmt::format("{} of {} ({})", part, whole, percent(part, whole));
}

std::string lcov_record(const std::string& op, const std::string& file,
                        const std::map<std::int64_t, Coverage>& lines) {
  // More than any real line has; a damaged report must not fill the disk.
  constexpr std::int64_t kMostBranches = 1 << 16;
  std::string branches, hits;
  Coverage total;
  std::int64_t lines_hit = 0;
  for (const auto& [line, coverage] : lines) {
    for (std::int64_t k = 0; k < std::min(coverage.branches, kMostBranches); ++k)
      branches += fmt::format("BRDA:{},0,{},{:d}\n", line, k, k < coverage.taken);
    hits += fmt::format("DA:{},{:d}\n", line, coverage.executed > 0);
    lines_hit += coverage.executed > 0 ? 1 : 0;
    total += coverage;
  }
  return fmt::format("TN:{}\nSF:{}\n{}BRF:{}\nBRH:{}\n{}LF:{}\nLH:{}\nend_of_record\n",
                     printable(op), printable(file), branches, total.branches, total.taken, hits,
                     lines.size(), lines_hit);
}

/// Each operator's sample stands for all its mutants.
std::string weighted_remark(const Mutation& mutation) {
  double possible = 0, killed = 0;
  for (const OperatorMutation& part : mutation.operators) {
    if (part.score.mutants == 0) continue;
    possible += part.possible;
    killed += 1.0 * part.possible * part.score.killed / part.score.mutants;
  }
  return fmt::format("Weighted by each operator's mutants, about {} are killed.",
                     percent(killed, possible));
}

/// The score among the mutants of a kind, or of all kinds, that any run has killed.
std::string detectable_remark(const Mutation& mutation, const std::string& kind) {
  std::int64_t killed = 0, by_baseline = 0, others = 0, searched = 0, found = 0;
  std::int64_t seeds = kLongerRounds;  // Fewer if the search was interrupted.
  for (const KindScore& entry : mutation.kinds)
    killed += kind.empty() || entry.kind == kind ? entry.score.killed : 0;
  for (const OperatorMutation& part : mutation.operators) {
    for (const Survivor& survivor : part.survivors) {
      const bool was_drawn = survivor.longer_seeds > 0, was_found = !survivor.longer_killer.empty();
      if (was_drawn && !was_found) seeds = std::min(seeds, survivor.longer_seeds);
      if (!kind.empty() && survivor.kind != kind) continue;
      ++(survivor.baseline_killed ? by_baseline : others);
      searched += was_drawn ? 1 : 0;
      found += was_drawn && was_found ? 1 : 0;
    }
  }
  if (searched == 0) return "";
  const double missed = by_baseline + 1.0 * others * found / searched;
  return fmt::format(
      "Of the {}mutants that any run kills, these cases kill about {}: they kill {}, and allclose "
      "{} more. The cases of {} kill {} of {} drawn from the other {}.",
      kind.empty() ? "" : kind + " ", percent(killed, killed + missed), killed, by_baseline,
      count_of(seeds, "further seed"), found, searched, others);
}

std::string coverage_remark(const Mutation& mutation) {
  std::map<std::string_view, Coverage> kernels;
  for (const OperatorMutation& part : mutation.operators) {
    for (const KernelCoverage& kernel : part.kernels) kernels[kernel.symbol] = kernel.coverage;
  }
  Coverage total;
  for (const auto& entry : kernels) total += entry.second;
  return fmt::format(
      "In {}, instructions run: {}; branches taken: {}.", count_of(std::ssize(kernels), "kernel"),
      share_of(total.executed, total.instructions), share_of(total.taken, total.branches));
}

}  // namespace

Score& Score::operator+=(const Score& other) {
  mutants += other.mutants;
  killed += other.killed;
  baseline_killed += other.baseline_killed;
  return *this;
}

Coverage& Coverage::operator+=(const Coverage& other) {
  instructions += other.instructions;
  executed += other.executed;
  branches += other.branches;
  taken += other.taken;
  return *this;
}

void add_to(std::vector<KindScore>& kinds, const KindScore& more) {
  entry_named(kinds, &KindScore::kind, more.kind).score += more.score;
}

void add_to(std::vector<PropertyKills>& properties, const PropertyKills& more) {
  entry_named(properties, &PropertyKills::property, more.property).killed += more.killed;
}

void Mutation::add(OperatorMutation part) {
  score += part.score;
  for (const KindScore& kind : part.kinds) add_to(kinds, kind);
  for (const PropertyKills& kills : part.properties) add_to(properties, kills);
  const auto at = std::ranges::upper_bound(operators, part.op, {}, &OperatorMutation::op);
  operators.insert(at, std::move(part));
}

std::vector<MutationTable> score_tables(const Mutation& mutation) {
  MutationTable operators{
      "Mutants by operator",
      {{"Operator", "Possible", "Killed", "By allclose", "Instructions run", "Branches taken"}}};
  for (const auto& part : mutation.operators) {
    if (!part.not_scored.empty()) continue;
    Coverage total;
    for (const KernelCoverage& kernel : part.kernels) total += kernel.coverage;
    operators.rows.push_back(
        {part.op, std::to_string(part.possible), share_of(part.score.killed, part.score.mutants),
         share_of(part.score.baseline_killed, part.score.mutants),
         share_of(total.executed, total.instructions), share_of(total.taken, total.branches)});
  }
  MutationTable kinds{"Mutants by kind", {{"Kind", "Killed", "By allclose"}}};
  for (const auto& [kind, score] : mutation.kinds) {
    kinds.rows.push_back({kind, share_of(score.killed, score.mutants),
                          share_of(score.baseline_killed, score.mutants)});
  }
  MutationTable properties{"Kills by property", {{"Property", "First to kill"}}};
  for (const auto& [property, killed] : mutation.properties)
    properties.rows.push_back({property, std::to_string(killed)});
  return {operators, kinds, properties};
}

std::string place_of(const Survivor& survivor) {
  const auto& [file, line] = survivor.place;
  return file.empty() ? fmt::format("PTX line {}", survivor.ptx_line)
                      : fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

std::vector<std::string> remarks_on(const Mutation& mutation) {
  const Score& score = mutation.score;
  std::vector<std::string> remarks{"No mutant was tried."};
  std::map<std::string, std::int64_t> survivors;
  std::int64_t possible = 0;
  for (const OperatorMutation& part : mutation.operators) {
    possible += part.possible;
    for (const Survivor& survivor : part.survivors) ++survivors[survivor.category];
    if (!part.not_scored.empty())
      remarks.push_back(fmt::format("{} is not scored: {}.", part.op, part.not_scored));
    else if (part.untried > 0)
      remarks.push_back(
          fmt::format("{}: no time for {}.", part.op, count_of(part.untried, "mutant")));
  }
  if (score.mutants == 0) return remarks;
  remarks[0] = fmt::format(
      "Mutants killed: {}{}; by allclose, {}. Survivors: {} never reached, {} with the same bits, "
      "{} within the bound.",
      share_of(score.killed, score.mutants),
      score.mutants < possible ? fmt::format(", in a sample from {}", possible) : "",
      share_of(score.baseline_killed, score.mutants), survivors[Survivor::kNeverReached],
      survivors[Survivor::kSameBits], survivors[Survivor::kWithinBound]);
  if (score.mutants < possible && mutation.operators.size() > 1)
    remarks.push_back(weighted_remark(mutation));
  for (const char* kind : {"", "precision"}) remarks.push_back(detectable_remark(mutation, kind));
  std::erase(remarks, "");
  remarks.push_back(coverage_remark(mutation));
  // The instances of a template share a name, and others of them may be in the score.
  std::map<std::string, std::int64_t> unlaunched;
  for (const std::string& kernel : mutation.unlaunched) ++unlaunched[kernel];
  for (const auto& [name, count] : unlaunched) {
    remarks.push_back(fmt::format("The score leaves out {} named {}, which no case launches.",
                                  count_of(count, "kernel"), name));
  }
  return remarks;
}

std::string to_lcov(const Mutation& mutation) {
  std::string text;
  for (const OperatorMutation& part : mutation.operators) {
    std::map<std::string, std::map<std::int64_t, Coverage>> files;
    for (const KernelCoverage& kernel : part.kernels) {
      for (const auto& [place, coverage] : kernel.lines) {
        if (!place.file.empty()) files[place.file][place.line] += coverage;
      }
    }
    for (const auto& [file, lines] : files) text += lcov_record(part.op, file, lines);
  }
  return text;
}

}  // namespace warpcheck::report
