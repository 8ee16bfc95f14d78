#include "report/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/json.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::report {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxCopiedCaseBytes = std::size_t{1} << 30;

struct Part {
  fs::path path;
  Report report;

  Shard shard() const { return report.shard.value_or(Shard{}); }

  [[noreturn]] void reject(std::string_view cause) const {
    throw InputError(printable(fmt::format("{}: {}", path.string(), cause.substr(0, 600))));
  }
};

/// What the shards of one run agree on. The device's number and the paths may differ.
std::vector<std::pair<std::string_view, std::string>> identity_of(const Part& part) {
  const Environment& run = part.report.environment;
  return {{"shard count", std::to_string(part.shard().count)},
          {"seed", std::to_string(run.seed)},
          {"profile", run.profile},
          {"kind of device", run.device.substr(0, run.device.find(':'))},
          {"architecture", run.architecture},
          {"GPU", run.gpu},
          {"library hash", run.library_hash},
          {"warpcheck version", run.version},
          {"revision", run.revision},
          {"plan", part.shard().plan}};
}

void require_same_run(const Part& part, const Part& other) {
  const auto mine = identity_of(part), theirs = identity_of(other);
  for (std::size_t i = 0; i < mine.size(); ++i) {
    if (mine[i] == theirs[i]) continue;
    part.reject(fmt::format("not of the same run as {}: its {} is '{}', not '{}'",
                            other.path.string(), mine[i].first, mine[i].second, theirs[i].second));
  }
}

void require_every_shard(const std::map<int, Part>& parts) {
  const Part& first = parts.begin()->second;
  const int count = first.shard().count;
  const int absent = count - static_cast<int>(parts.size());
  if (absent == 0) return;
  int index = 1;
  while (parts.contains(index)) ++index;
  first.reject(fmt::format("shard {} of {} of its run is missing{}", index, count,
                           absent > 1 ? fmt::format(", and {} more", absent - 1) : ""));
}

std::map<int, Part> read_parts(std::span<const fs::path> paths, const fs::path& dir) {
  if (paths.empty()) throw InputError("there are no reports to merge");
  std::map<int, Part> parts;
  for (const fs::path& path : paths) {
    Part part{path, read_report(path)};
    if (!part.report.shard && paths.size() > 1) part.reject("not a shard: it ran without --shard");
    if (std::error_code ignored; fs::equivalent(path, dir / "report.json", ignored)) {
      part.reject("the merged report would replace it; name another folder");
    }
    if (!parts.empty()) require_same_run(part, parts.begin()->second);
    const Shard shard = part.shard();
    if (const auto earlier = parts.find(shard.index); earlier != parts.end()) {
      part.reject(fmt::format("shard {} of {} is repeated: it is also {}", shard.index, shard.count,
                              earlier->second.path.string()));
    }
    parts.emplace(shard.index, std::move(part));
  }
  require_every_shard(parts);
  return parts;
}

/// Where a shard's case file really is, links followed.
fs::path case_path(const Part& part, const std::string& file) {
  const fs::path folder = fs::canonical(fs::absolute(part.path).parent_path());
  const fs::path relative(file);
  const fs::path real = fs::weakly_canonical(folder / relative);
  const bool climbs = std::count(relative.begin(), relative.end(), "..") > 0;
  const bool is_inside = std::ranges::mismatch(folder, real).in1 == folder.end();
  if (relative.is_absolute() || climbs || !is_inside || file.find('\0') != std::string::npos) {
    part.reject(fmt::format("the case file '{}' is outside the report's folder", file));
  }
  return real;
}

/// The command, with each shell word that names `file` replaced by `path`.
std::string with_case_path(std::string_view command, const std::string& file,
                           const fs::path& path) {
  std::string rewritten;
  for (std::size_t start = 0, at = 0; start < command.size(); start = ++at) {
    std::string value;
    for (bool quoted = false; at < command.size() && (quoted || command[at] != ' '); ++at) {
      if (command[at] == '\'') {
        quoted = !quoted;
        continue;
      }
      if (!quoted && command[at] == '\\' && at + 1 < command.size()) ++at;
      value += command[at];
    }
    if (start > 0) rewritten += ' ';
    const bool names_file = value == file || value.ends_with('/' + file);
    rewritten += names_file ? shell_quoted(path.string()) : command.substr(start, at - start);
  }
  return rewritten;
}

class Merger {
 public:
  Merger(const Part& first, fs::path dir) : dir_(std::move(dir)) {
    merged_.report.environment = first.report.environment;
  }

  void add(const Part& part) {
    Report& whole = merged_.report;
    ++merged_.shards;
    whole.complete = whole.complete && part.report.complete;
    whole.environment.started =
        std::min(whole.environment.started, part.report.environment.started);
    for (const Result& result : part.report.results) {
      const auto [entry, is_new] = results_.emplace(id_of(result), result);
      if (!is_new) part.reject(fmt::format("'{}' is in another shard too", name_of(result)));
      if (result.counterexample) adopt_case(part, *entry->second.counterexample);
    }
    for (const Benchmark& benchmark : part.report.benchmarks) whole.benchmarks.push_back(benchmark);
    if (part.report.audit) add_audit(*part.report.audit);
    if (!part.report.mutation) return;
    if (!whole.mutation) whole.mutation.emplace();
    for (const OperatorMutation& op : part.report.mutation->operators) whole.mutation->add(op);
    whole.mutation->unlaunched = part.report.mutation->unlaunched;
  }

  Merged write() && {
    Report& whole = merged_.report;
    for (auto& entry : results_) whole.results.push_back(std::move(entry.second));
    whole.environment.command = fmt::format("{} # the first of {}", whole.environment.command,
                                            count_of(merged_.shards, "merged shard"));
    for (const auto& [file, source] : copies_) {
      write_file(dir_ / file, read_file(source, kMaxCopiedCaseBytes));
      ++merged_.cases_copied;
    }
    write_report(whole, dir_);
    return std::move(merged_);
  }

 private:
  void adopt_case(const Part& part, Counterexample& counterexample) {
    if (counterexample.file.empty()) return;
    const std::string file = counterexample.file;
    const fs::path source = case_path(part, file);
    if (!fs::is_regular_file(source)) {
      // The verdict matters more than the case, which the seed can make again.
      merged_.notes.push_back(
          fmt::format("{}: the case file '{}' is missing", part.path.string(), file));
      counterexample.file.clear();
      return;
    }
    if (copies_.emplace(fs::path(file).lexically_normal(), source).first->second != source) {
      part.reject(fmt::format("another shard has a case file named '{}' too", file));
    }
    counterexample.replay = with_case_path(counterexample.replay, file, dir_ / file);
  }

  /// Where several shards ran one probe, its worst outcome stands.
  void add_audit(const Audit& audit) {
    if (!merged_.report.audit) merged_.report.audit = Audit{audit.loaded_code};
    std::vector<Probe>& probes = merged_.report.audit->probes;
    const auto gravity = [](const Probe& probe) {
      constexpr int kByStatus[] = {1, 4, 2, 0, 3};  // pass, fail, waived, skipped, error
      return kByStatus[static_cast<int>(probe.status)];
    };
    for (const Probe& probe : audit.probes) {
      const auto [entry, is_new] = probe_positions_.emplace(probe.name, probes.size());
      if (is_new) probes.push_back(probe);
      if (gravity(probe) > gravity(probes[entry->second])) probes[entry->second] = probe;
    }
  }

  fs::path dir_;
  Merged merged_;
  std::map<CheckId, Result> results_;
  std::map<std::string, fs::path> copies_;  ///< From a name in `dir_` to its source.
  std::map<std::string, std::size_t> probe_positions_;
};

}  // namespace

Merged merge(std::span<const fs::path> shards, const fs::path& dir) {
  try {
    const std::map<int, Part> parts = read_parts(shards, dir);
    Merger merger(parts.begin()->second, dir);
    for (const auto& entry : parts) merger.add(entry.second);
    return std::move(merger).write();
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        printable(error.path1().string().substr(0, 600) + ": " + error.code().message()));
  }
}

std::string to_text(const Merged& merged) {
  const Headline headline = headline_of(merged.report);
  std::string text = fmt::format("Merged {} and copied {}.\n", count_of(merged.shards, "shard"),
                                 count_of(merged.cases_copied, "failing case"));
  for (const auto* lines : {&merged.notes, &headline.remarks}) {
    for (const std::string& line : *lines) text += printable(line) + '\n';
  }
  return fmt::format("{}{}. {}.\n", text, headline.verdict, printable(headline.counts));
}

}  // namespace warpcheck::report
