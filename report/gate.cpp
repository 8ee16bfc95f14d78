#include "report/gate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/compare.hpp"
#include "report/summary.hpp"
#include "support/text.hpp"

namespace warpcheck::report {
namespace {

/// Something that closes the gate unless a waiver covers it.
struct Problem {
  Waiver::Covers kind;
  CheckId check;
  NamedSizes sizes;
  std::string subject, text;
  const Failure* failure = nullptr;
};

class Gate {
 public:
  using Kind = GateItem::Kind;

  Gate(const Report& report, std::span<const Waiver> waivers, Date today)
      : report_(report), waivers_(waivers), used_(waivers.size()), today_(std::move(today)) {}

  GateOutcome decide(const std::optional<Report>& baseline) && {
    GateOutcome outcome{.report = report_};
    judge_wholeness();
    for (Result& result : outcome.report.results) judge_result(result);
    if (report_.audit) judge_probes(*report_.audit);
    if (baseline) compare_with(*baseline);
    review_waivers();
    for (auto& entry : items_) outcome.items.push_back(std::move(entry.second));
    return outcome;
  }

 private:
  void add(Kind kind, std::string subject, std::string text) {
    items_.emplace(kind, GateItem{kind, std::move(subject), std::move(text)});
  }

  /// The waiver in force that covers the problem, if any.
  const Waiver* waiver_for(const Problem& problem) {
    const Waiver* found = nullptr;
    for (std::size_t i = 0; i < waivers_.size(); ++i) {
      if (!waivers_[i].is_for(report_.environment) ||
          !waivers_[i].matches(problem.kind, problem.check, problem.sizes, problem.failure))
        continue;
      used_[i] = true;
      if (waivers_[i].expires >= today_) found = &waivers_[i];
    }
    return found;
  }

  /// Records the problem, and returns its waiver if it has one.
  const Waiver* raise(Kind kind, const Problem& problem) {
    const Waiver* waiver = waiver_for(problem);
    if (waiver == nullptr)
      add(kind, problem.subject, problem.text);
    else
      add(Kind::waived, problem.subject, fmt::format("{} ({})", problem.text, waiver->words()));
    return waiver;
  }

  void judge_wholeness() {
    if (!report_.complete) add(Kind::incomplete, "report", "the run was interrupted");
    if (report_.results.empty()) add(Kind::incomplete, "report", "it holds no results");
    if (is_partial_shard(report_)) {
      add(Kind::incomplete, "report",
          fmt::format("it is shard {} of {}; merge the shards first", report_.shard->index,
                      report_.shard->count));
      return;
    }
    for (const std::string& op : unchecked_operators(report_)) {
      add(Kind::incomplete, op, "every property was skipped");
    }
  }

  void judge_result(Result& result) {
    if (result.status == Status::pass || result.status == Status::skipped) return;
    const bool is_error = result.status == Status::error;
    const Problem problem{is_error ? Waiver::Covers::error : Waiver::Covers::fail,
                          id_of(result),
                          result.counterexample ? result.counterexample->sizes : NamedSizes{},
                          name_of(result),
                          cause_of(result),
                          result.counterexample ? &result.counterexample->failure : nullptr};
    if (result.status == Status::waived) {
      waiver_for(problem);
      add(Kind::waived, problem.subject, "already in the report: " + problem.text);
    } else if (const Waiver* waiver = raise(is_error ? Kind::error : Kind::fail, problem)) {
      waive(result, *waiver);
    }
  }

  /// No waiver covers a probe: when one fails, every bound on that card is in doubt.
  void judge_probes(const Audit& audit) {
    for (const Probe& probe : audit.probes) {
      if (probe.status == Status::fail) add(Kind::fail, "probe " + probe.name, cause_of(probe));
      if (probe.status == Status::error) add(Kind::error, "probe " + probe.name, cause_of(probe));
    }
  }

  void compare_with(const Report& baseline) {
    if (!baseline.complete || baseline.results.empty() || is_partial_shard(baseline)) {
      add(Kind::note, "baseline", "it is not a whole run, so a lost check may go unnoticed");
    }
    for (const auto& [before, after] : pair_results(baseline, report_)) {
      if (before != nullptr && was_checked(before->status)) compare_result(*before, after);
    }
    for (const auto& [before, after] : pair_probes(baseline, report_)) {
      if (before != nullptr && was_checked(before->status) &&
          (after == nullptr || after->status == Status::skipped)) {
        add(Kind::lost, "probe " + before->name, "the baseline ran it, and this run did not");
      }
    }
    compare_benchmarks(baseline);
  }

  void compare_result(const Result& before, const Result* after) {
    const auto lose = [&](const std::string& how) {
      raise(Kind::lost, {Waiver::Covers::lost,
                         id_of(before),
                         {},
                         name_of(before),
                         "the baseline ran it, and this run " + how});
    };
    if (after == nullptr) return lose("did not");
    if (after->status == Status::skipped) return lose("skipped it: " + cause_of(*after));
    if (after->status == Status::pass && after->cases == 0 && before.cases > 0) {
      return lose("tried no case");
    }
    if (before.not_checked.empty() && !after->not_checked.empty()) {
      add(Kind::note, name_of(before), "now leaves a part out: " + after->not_checked.front());
    }
  }

  void compare_benchmarks(const Report& baseline) {
    if (baseline.benchmarks.empty()) return;
    if (!is_same_card(baseline.environment, report_.environment)) {
      add(Kind::note, "benchmarks",
          fmt::format("not compared: the baseline ran on {}, and this on {}",
                      device_label(baseline.environment), device_label(report_.environment)));
      return;
    }
    for (const auto& [before, after] : pair_benchmarks(baseline, report_)) {
      if (before == nullptr) continue;
      const CheckId check{before->op, "benchmark", ""};
      if (after == nullptr) {
        raise(Kind::lost, {Waiver::Covers::lost, check, before->sizes, name_of(*before),
                           "the baseline timed it, and this run did not"});
      } else if (after->microseconds > before->microseconds &&
                 differs_beyond_noise(*before, *after)) {
        raise(Kind::slower, {Waiver::Covers::slower, check, before->sizes, name_of(*before),
                             time_change(*before, *after)});
      }
    }
  }

  void review_waivers() {
    for (std::size_t i = 0; i < waivers_.size(); ++i) {
      const Waiver& waiver = waivers_[i];
      const std::string subject =
          fmt::format("waiver for {} {} ({})", waiver.op, waiver.property, waiver.origin);
      if (waiver.expires < today_) {
        add(Kind::expired, subject,
            fmt::format("it ended on {} and waives nothing", waiver.expires.iso()));
      } else if (!used_[i] && waiver.is_for(report_.environment)) {
        add(Kind::needless, subject, "it covers nothing in this report");
      }
    }
  }

  const Report& report_;
  std::span<const Waiver> waivers_;
  std::vector<bool> used_;
  Date today_;
  std::multimap<Kind, GateItem> items_;
};

}  // namespace

GateOutcome gate(const Report& report, const std::optional<Report>& baseline,
                 std::span<const Waiver> waivers, const Date& today) {
  return Gate(report, waivers, today).decide(baseline);
}

std::string to_text(const GateOutcome& outcome) {
  constexpr std::string_view kLabels[] = {"FAIL",   "ERROR",   "INCOMPLETE", "LOST", "SLOWER",
                                          "waived", "expired", "needless",   "note"};
  std::string text;
  for (const GateItem& item : outcome.items) {
    text += fmt::format("{:<10} {}: {}\n", kLabels[static_cast<int>(item.kind)],
                        printable(item.subject), printable(item.text));
  }
  const std::int64_t problems = std::ranges::count_if(outcome.items, &GateItem::blocks);
  return fmt::format("{}gate: {} ({})\n", text,
                     problems == 0 ? "passed" : "refused for " + count_of(problems, "problem"),
                     printable(headline_of(outcome.report).counts));
}

}  // namespace warpcheck::report
