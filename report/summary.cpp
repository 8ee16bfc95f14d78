#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "support/text.hpp"

namespace warpcheck::report {
namespace {

std::int64_t results_with(const Report& report, Status status) {
  return std::ranges::count(report.results, status, &Result::status);
}

std::int64_t probes_with(const Report& report, Status status) {
  return report.audit ? std::ranges::count(report.audit->probes, status, &Probe::status) : 0;
}

std::string tally(const Report& report, std::int64_t (*count_with)(const Report&, Status)) {
  constexpr std::pair<Status, std::string_view> kWords[] = {{Status::fail, "failed"},
                                                            {Status::error, "in error"},
                                                            {Status::pass, "passed"},
                                                            {Status::waived, "waived"},
                                                            {Status::skipped, "skipped"}};
  std::string text;
  for (const auto& [status, word] : kWords) {
    const std::int64_t count = count_with(report, status);
    if (count > 0) text += fmt::format("{} {} {}", text.empty() ? ":" : ",", count, word);
  }
  return text;
}

std::vector<std::string> remarks_on(const Report& report) {
  std::vector<std::string> remarks;
  if (!report.complete) remarks.emplace_back("The run was interrupted: this report is incomplete.");
  if (is_empty_run(report)) remarks.emplace_back("The report holds no results.");
  if (is_partial_shard(report)) {
    remarks.push_back(fmt::format("This is shard {} of {}. Merge the shards for a verdict.",
                                  report.shard->index, report.shard->count));
  } else {
    std::string names;
    for (const std::string& op : unchecked_operators(report)) {
      names += (names.empty() ? "" : ", ") + op;
    }
    if (!names.empty()) remarks.push_back(fmt::format("Nothing was checked for {}.", names));
  }
  const std::int64_t partial = std::ranges::count_if(report.results, [](const Result& result) {
    return result.status == Status::pass && !result.not_checked.empty();
  });
  if (partial > 0) {
    remarks.push_back(fmt::format("{} left a part out.", count_of(partial, "passing check")));
  }
  for (const std::string& part : report.environment.left_out)
    remarks.push_back(fmt::format("Not checked: {}.", part));
  if (report.mutation) std::ranges::copy(remarks_on(*report.mutation), std::back_inserter(remarks));
  return remarks;
}

}  // namespace

std::string_view status_name(Status status) {
  constexpr std::string_view kNames[] = {"pass", "fail", "waived", "skipped", "error"};
  return kNames[static_cast<int>(status)];
}

int exit_status(const Report& report) {
  const auto has = [&](Status status) {
    return results_with(report, status) + probes_with(report, status) > 0;
  };
  if (has(Status::fail)) return 1;
  const auto has_mistake = [](const Result& result) {
    return result.is_mistake && result.status == Status::error;
  };
  if (std::ranges::any_of(report.results, has_mistake)) return 2;
  if (report.mutation && report.mutation->score.mutants == 0) return 3;
  if (has(Status::error) || !report.complete || is_empty_run(report)) return 3;
  return is_partial_shard(report) || unchecked_operators(report).empty() ? 0 : 3;
}

CheckId id_of(const Result& result) { return {result.op, result.property, result.variant}; }

std::string name_of(const Benchmark& benchmark) {
  // Sorted, because a tool that rewrites the JSON need not keep the order of keys.
  const std::map<std::string, std::int64_t> sorted(benchmark.sizes.begin(), benchmark.sizes.end());
  return fmt::format("{} {} {}", benchmark.op, benchmark.implementation,
                     to_string(NamedSizes(sorted.begin(), sorted.end())));
}

std::string property_label(const Result& result) {
  return result.variant.empty() ? result.property
                                : fmt::format("{} [{}]", result.property, result.variant);
}

std::string name_of(const Result& result) { return result.op + " " + property_label(result); }

std::string device_label(const Environment& environment) {
  return environment.gpu.empty() ? environment.device
                                 : fmt::format("{} ({})", environment.device, environment.gpu);
}

bool was_checked(Status status) { return status != Status::skipped && status != Status::error; }

bool is_partial_shard(const Report& report) { return report.shard && report.shard->count > 1; }

bool is_empty_run(const Report& report) {
  return report.results.empty() && !is_partial_shard(report);
}

std::string failure_key(const Result& result) {
  const Failure& failure = result.counterexample->failure;
  std::set<std::string> places;
  for (const Site& site : failure.sites) {
    std::string place = fmt::format("{} {}:{}", site.kernel, site.file,
                                    site.file.empty() ? site.ptx_line : site.line);
    for (const Caller& caller : site.inlined_at) place += fmt::format(" {}", caller.line);
    places.insert(place);
  }
  // The buffers of a second call are "y.2" and so on.
  if (const auto& wrong = failure.worst ? failure.worst : failure.first)
    places.insert(wrong->element.tensor.substr(0, wrong->element.tensor.find('.')));
  if (places.empty() || failure.kind == Failure::Kind::status) places.insert(failure.summary);
  // Claims differ from one property to the next, and of an old report's failure little is known.
  if (failure.kind == Failure::Kind::claim || failure.kind == Failure::Kind::unknown)
    places.insert(result.property);
  return fmt::format("{} {} {} {}", result.op, result.variant, static_cast<int>(failure.kind),
                     fmt::join(places, " "));
}

std::vector<std::vector<const Result*>> failures_by_cause(const Report& report) {
  std::vector<std::vector<const Result*>> groups;
  std::map<std::string, std::size_t> positions;
  for (const Result& result : report.results) {
    if (result.status != Status::fail) continue;
    const std::string key = result.counterexample ? failure_key(result) : name_of(result);
    const auto [position, is_new] = positions.try_emplace(key, groups.size());
    std::vector<const Result*>& group = is_new ? groups.emplace_back() : groups[position->second];
    group.insert(result.property == "reference" ? group.begin() : group.end(), &result);
  }
  return groups;
}

bool is_all_skipped(const Report& report) {
  return report.complete && !report.results.empty() &&
         results_with(report, Status::skipped) == std::ssize(report.results);
}

std::vector<std::string> unchecked_operators(const Report& report) {
  std::map<std::string_view, bool> attempted;
  for (const Result& result : report.results) {
    attempted[result.op] |= result.status != Status::skipped;
  }
  std::vector<std::string> names;
  for (const auto& [op, any] : attempted) {
    if (!any) names.emplace_back(op);
  }
  return names;
}

std::string cause_of(const Result& result) {
  std::string cause;
  if (result.counterexample) {
    cause = result.counterexample->failure.summary;
    if (const NamedSizes& sizes = result.counterexample->sizes; !sizes.empty()) {
      cause += (cause.empty() ? "at " : " at ") + to_string(sizes);
    }
  }
  if (cause.empty()) return result.reason.empty() ? "no reason was recorded" : result.reason;
  return result.reason.empty() ? cause : fmt::format("{} ({})", cause, result.reason);
}

std::string cause_of(const Probe& probe) {
  std::string cause;
  const auto add = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) cause += fmt::format("{}{}{}", cause.empty() ? "" : "; ", label, text);
  };
  add("measured ", probe.measured);
  add("allowed ", probe.allowed);
  if (probe.sampled) add("sampled, ", count_of(probe.inputs, "input"));
  add("", probe.note);
  return cause;
}

std::vector<std::string> caveats_of(const Result& result) {
  std::vector<std::string> caveats;
  for (const auto& [count, word] :
       {std::pair{result.declined, "declined"}, std::pair{result.undecidable, "undecidable"},
        std::pair{result.vacuous, "vacuous"}}) {
    if (count > 0) {
      caveats.push_back(fmt::format("{} of {} {}", count, count_of(result.cases, "case"), word));
    }
  }
  for (const std::string& part : result.not_checked) caveats.push_back("not checked: " + part);
  return caveats;
}

std::vector<std::pair<std::string_view, std::string>> facts_of(const Report& report) {
  const Environment& run = report.environment;
  std::vector<std::pair<std::string_view, std::string>> facts;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) facts.emplace_back(label, value);
  };
  add("device", device_label(run));
  add("architecture", run.architecture);
  add("checked code", run.code);
  if (report.audit) add("loaded code", report.audit->loaded_code);
  add("driver", run.driver);
  add("toolkit", run.toolkit);
  add("library", run.library);
  add("library hash", run.library_hash);
  add("warpcheck", run.version);
  add("revision", run.revision);
  add("seed", std::to_string(run.seed));
  add("profile", run.profile);
  add("started", run.started);
  add("command", run.command);
  return facts;
}

Headline headline_of(const Report& report) {
  Headline headline;
  switch (exit_status(report)) {
    case 0:
      headline.verdict = is_partial_shard(report)                   ? "No failure in this shard"
                         : results_with(report, Status::waived) > 0 ? "Conforms, with waivers"
                                                                    : "Conforms";
      break;
    case 1:
      headline.verdict = "Does not conform";
      break;
    default:
      headline.verdict = report.complete ? "Could not be checked" : "Incomplete";
  }
  headline.counts = fmt::format("{} on {}{}", count_of(std::ssize(report.results), "check"),
                                device_label(report.environment), tally(report, results_with));
  if (report.audit) {
    headline.counts += fmt::format("; {}{}", count_of(std::ssize(report.audit->probes), "probe"),
                                   tally(report, probes_with));
  }
  headline.remarks = remarks_on(report);
  return headline;
}

}  // namespace warpcheck::report
