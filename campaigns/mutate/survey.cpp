#include "campaigns/mutate/survey.hpp"

#include <algorithm>

#include "campaigns/tally.hpp"
#include "oracles/judge.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

/// A mutant is endless if one warp runs this many times what the whole unmutated case did, and
/// more.
constexpr std::uint64_t kEndlessMultiple = 16, kEndlessMargin = 100'000;

class Surveyor {
 public:
  Surveyor(const Contract& contract, const CheckOptions& options, device::Device& device,
           Judging judging)
      : device_(device), judging_(judging), survey_{&contract} {
    const std::vector<std::string>& chosen = options.selection.properties;
    for (const properties::Property& property : properties::all_properties()) {
      const std::string name(property.name);
      const bool selected = chosen.empty() || std::ranges::count(chosen, name) != 0;
      if (!selected || !property.applies(contract, options.settings)) continue;
      plans_.push_back(property.plan({contract, options.settings, device.info(), name}));
      tallies_.emplace_back(contract.name(), name, plans_.back());
      for (std::int64_t k = 0; k < plans_.back().size(); ++k)
        entries_.push_back({plans_.size() - 1, k});
    }
    // Quick cases come first. The properties advance together, so that a budget cuts each by the
    // same share.
    std::ranges::stable_sort(entries_, {}, [&](const Entry& entry) {
      const properties::Plan& plan = plans_[entry.plan];
      return std::pair(entry.number >= plan.quick_size(),
                       static_cast<double>(entry.number) / plan.size());
    });
  }

  Survey run(const ThreadPool& pool) && {
    const std::size_t done =
        pool.run(entries_.size(), [&](std::size_t k) { return visit(entries_[k]); });
    for (Entry& entry : std::span(entries_).first(done)) {
      if (entry.is_broken())
        return {.contract = survey_.contract,
                .broken_property = tallies_[entry.plan].result().property};
      tallies_[entry.plan].add(entry.found);
      tallies_[entry.plan].result().seconds += entry.time.count();
      if (entry.known) adopt(std::move(*entry.known));
    }
    for (Tally& tally : tallies_) {
      tally.cut_short("the time budget ran out");
      survey_.results.push_back(tally.finish());
    }
    return std::move(survey_);
  }

 private:
  struct Entry {
    std::size_t plan;
    std::int64_t number;
    CaseResult found;
    std::optional<KnownCase> known;
    std::chrono::duration<double> time{};

    bool is_broken() const { return found.failing || !found.error.empty(); }
  };

  bool visit(Entry& entry) {
    const auto start = std::chrono::steady_clock::now();
    const properties::Trial trial = plans_[entry.plan].trial(entry.number);
    try {
      entry.found = trial.build && !trial.aim ? run_trial(trial, entry) : plain_result(trial);
    } catch (const MissingOperator&) {
      entry.found = plain_result(trial);
    } catch (const CannotCheck& error) {
      entry.found = {.error = error.what()};
    }
    entry.time = std::chrono::steady_clock::now() - start;
    return !entry.is_broken();
  }

  /// For a trial that no mutant will meet.
  CaseResult plain_result(const properties::Trial& trial) {
    return CaseResult::of(properties::attempt(trial, device_), false);
  }

  CaseResult run_trial(const properties::Trial& trial, Entry& entry) {
    properties::Attempt attempt{trial.build(trial.recipe)};
    if (attempt.test.stretch) return plain_result(trial);
    KnownCase known{survey_.contract, tallies_[entry.plan].result().property, trial};
    attempt.outcome = known.footprint.record(attempt.test, device_);
    if (judging_ == Judging::every_case || attempt.outcome.fault ||
        !attempt.outcome.not_run.empty())
      attempt.verdict = verdict_on(trial, attempt.test, attempt.outcome);
    known.digest = digest_of(attempt.outcome);
    const ValueClass values = trial.recipe.values;
    known.is_tight =
        attempt.test.checks.values && (has_sharp_bounds(values) || values == ValueClass::constant);
    std::size_t bytes = 0;
    for (const Buffer& buffer : attempt.test.buffers) bytes += buffer.byte_count();
    known.cost = 5000.0 + bytes +
                 known.footprint.warp_instructions * (attempt.test.checks.races ? 4.0 : 1.0);
    if (attempt.verdict.kind != Verdict::Kind::not_run) entry.known = std::move(known);
    return CaseResult::of(std::move(attempt), false);
  }

  void adopt(KnownCase known) {
    for (const device::KernelTrace& trace : known.footprint.kernels) {
      if (!survey_.kernels.contains(trace.key)) list_kernels(known.trial);
      std::vector<std::uint8_t>& total = survey_.kernels.at(trace.key).coverage;
      for (std::size_t i = 0; i < trace.coverage.size(); ++i) total[i] |= trace.coverage[i];
    }
    survey_.cases.push_back(std::move(known));
  }

  void list_kernels(const properties::Trial& trial) {
    const Case test = trial.build(trial.recipe);
    device::Experiment experiment{.op = test.op, .wants_listings = true};
    device_.run(test, device::Timeout::full, &experiment);
    survey_.library = std::move(experiment.library);
    for (device::KernelTrace& trace : experiment.kernels) {
      trace.coverage.resize(trace.listing->code.size());
      survey_.kernels.try_emplace(trace.key, trace);
    }
  }

  device::Device& device_;
  Judging judging_;
  Survey survey_;
  std::vector<properties::Plan> plans_;
  std::vector<Tally> tallies_;
  std::vector<Entry> entries_;
};

}  // namespace

bool Footprint::reaches(const Mutant& mutant) const {
  const auto trace = std::ranges::find(kernels, mutant.kernel, &device::KernelTrace::key);
  return trace != kernels.end() && !trace->coverage.empty() &&
         trace->coverage[mutant.fault.instruction] != 0;
}

Outcome Footprint::record(const Case& test, device::Device& device) {
  device::Experiment experiment{test.op};
  Outcome outcome = device.run(test, device::Timeout::full, &experiment);
  *this = {std::move(experiment.kernels), experiment.warp_instructions};
  return outcome;
}

Outcome Footprint::rerun(const Case& test, const Mutant& mutant, device::Device& device) const {
  device::Experiment experiment{
      .op = test.op,
      .faulty_kernel = mutant.kernel,
      .fault = mutant.fault,
      .warp_budget = kEndlessMultiple * warp_instructions + kEndlessMargin};
  return device.run(test, device::Timeout::full, &experiment);
}

Survey survey(const Contract& contract, const CheckOptions& options, device::Device& device,
              const ThreadPool& pool, Judging judging) {
  return Surveyor(contract, options, device, judging).run(pool);
}

std::uint64_t digest_of(const Outcome& outcome) {
  Random digest(outcome.fault ? 1 : 0);
  for (const Outcome::StepResult& step : outcome.steps) {
    digest = digest.at(step.changed.size());
    for (const Outcome::Status& call : step.calls)
      digest = digest.at(call.code).at(call.stream_breaches.size());
    for (const auto& [buffer, bytes] : step.changed) {
      const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      digest = digest.at(buffer).at(std::hash<std::string_view>()(text));
    }
  }
  return digest.bits();
}

Verdict verdict_on(const properties::Trial& trial, const Case& test, const Outcome& outcome) {
  return trial.judge ? trial.judge(test, outcome) : oracles::judge(test, outcome);
}

}  // namespace warpcheck::campaigns
