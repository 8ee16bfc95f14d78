#include "campaigns/mutate/mutate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "campaigns/digest.hpp"
#include "campaigns/mutate/baseline.hpp"
#include "campaigns/mutate/entries.hpp"
#include "campaigns/mutate/longer_search.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::campaigns {
namespace {

/// So many mutants are begun at a time, with a budget and without.
constexpr std::size_t kBudgetedMutants = 16, kMutantsAtOnce = 256;

std::vector<const Contract*> operators_to_mutate(const MutateOptions& options,
                                                 const device::Device& device) {
  std::vector<const Contract*> contracts =
      select_operators(device.catalogue(), options.check.selection.globs);
  std::erase_if(contracts,
                [&](const Contract* contract) { return !device.info().has(contract->name()); });
  if (contracts.empty())
    throw CannotCheck("nothing selected: the implementation has none of these operators");
  if (options.check.shard && options.check.shard->index > std::ssize(contracts))
    throw CannotCheck("nothing selected: there are more shards than operators");
  return contracts;
}

/// The digest of the whole run, on which its shards agree.
std::string plan_digest(const MutateOptions& options,
                        const std::vector<const Contract*>& contracts) {
  std::string plan = fmt::format("mutate {} {} {} {}", options.sample.value_or(0), options.cap,
                                 options.longer, options.check.settings.cases.value_or(0));
  for (const std::string& property : options.check.selection.properties) plan += " " + property;
  for (const Contract* contract : contracts) plan += " " + contract->name();
  return sha256(plan).substr(0, 16);
}

class Campaign {
 public:
  Campaign(const MutateOptions& options, device::Device& device, report::Report& report)
      : options_(options), device_(device), report_(report) {}

  void run(const std::vector<const Contract*>& contracts, const MutateObserver& observer) {
    ThreadPool pool{options_.check.jobs, device_.stop()};
    if (options_.check.budget)
      pool.deadline = std::chrono::steady_clock::now() + *options_.check.budget;
    // A shard surveys the other shards' operators too, since they may launch its kernels.
    suite_.emplace(contracts, options_.check, device_, pool.share(2));
    std::vector<const Survey*> mine;
    const std::optional<report::Shard>& shard = options_.check.shard;
    for (int k = shard ? shard->index - 1 : 0; k < std::ssize(contracts);
         k += shard ? shard->count : 1) {
      mine.push_back(&suite_->surveys()[k]);
    }
    std::int64_t total = 0;
    for (const Survey* survey : mine) {
      const auto possible =
          std::ssize(suite_->mutants_of(*survey->contract, options_.check.settings.seed));
      total += std::min(possible, options_.sample.value_or(possible));
    }
    show_progress_ = [&observer, total, done = std::int64_t{0},
                      start = std::chrono::steady_clock::now()](std::int64_t more) mutable {
      if (observer.progress)
        observer.progress(done += more, total, std::chrono::steady_clock::now() - start);
    };
    for (std::size_t left = mine.size(); const Survey* survey : mine) {
      report::OperatorMutation part = mutate_operator(*survey, pool.share(left--));
      observer.finished(part);
      report_.mutation->add(std::move(part));
    }
    if (is_whole_implementation(contracts)) report_.mutation->unlaunched = suite_->unlaunched();
    if (const auto broken = search_longer(draw_retries(), *suite_, options_, device_, observer))
      report_unmutated_failure(*broken->contract, broken->property, broken->options);
  }

 private:
  /// A survivor that the baseline misses too, and where the report will have it.
  struct Unkilled {
    Mutant mutant;
    std::string op;
    std::size_t number;
  };

  bool is_whole_implementation(const std::vector<const Contract*>& contracts) const {
    const auto is_intact = [](const Survey& survey) { return survey.broken_property.empty(); };
    return contracts == operators_to_mutate({}, device_) &&
           std::ranges::all_of(suite_->surveys(), is_intact);
  }

  /// Has `check` shrink the failure and save it.
  void report_unmutated_failure(const Contract& contract, const std::string& property,
                                CheckOptions again) {
    again.selection = {{contract.name()}, {property}};
    again.budget.reset();
    again.shard.reset();
    std::erase_if(report_.results, [&](const report::Result& result) {
      return result.op == contract.name() && result.property == property;
    });
    std::ranges::copy(check(again, device_).results, std::back_inserter(report_.results));
  }

  report::OperatorMutation mutate_operator(const Survey& survey, const ThreadPool& pool) {
    const std::string& op = survey.contract->name();
    std::ranges::copy(survey.results, std::back_inserter(report_.results));
    if (!survey.broken_property.empty()) {
      report_unmutated_failure(*survey.contract, survey.broken_property, options_.check);
      return {op, fmt::format("its unmutated kernels do not pass {}", survey.broken_property)};
    }
    try {
      return score_operator(survey, pool);
    } catch (const CannotCheck& error) {
      // The other operators' scores are kept.
      report_.results.push_back({op, "mutate", report::Status::error, error.what()});
      return {op, error.what()};
    }
  }

  report::OperatorMutation score_operator(const Survey& survey, const ThreadPool& pool) {
    const Contract& contract = *survey.contract;
    if (survey.kernels.empty()) return {contract.name(), "no case that ran launched a kernel"};
    std::vector<Mutant> mutants = suite_->mutants_of(contract, options_.check.settings.seed);
    report::OperatorMutation part{.op = contract.name(), .possible = std::ssize(mutants)};
    mutants.resize(std::min(part.possible, options_.sample.value_or(part.possible)));
    part.baseline_sizes = baseline_of(contract).sizes();
    for (const auto& entry : survey.kernels)
      part.kernels.push_back(kernel_coverage(suite_->kernels().at(entry.first).trace));

    std::vector<std::pair<report::Survivor, Mutant>> survivors;
    std::span<const Mutant> left = mutants;
    while (!left.empty() && std::chrono::steady_clock::now() < pool.deadline) {
      const auto batch = left.first(
          std::min(options_.check.budget ? kBudgetedMutants : kMutantsAtOnce, left.size()));
      left = left.subspan(batch.size());
      const std::vector<MutantResult> results =
          run_mutants(batch, *suite_, options_.cap, device_, pool.threads);
      const std::vector<char> caught = baseline_kills(batch);
      for (std::size_t k = 0; k < batch.size(); ++k) {
        const report::Score score{1, results[k].killer != nullptr ? 1 : 0, caught[k]};
        part.score += score;
        add_to(part.kinds, {batch[k].kind, score});
        if (score.killed != 0) {
          add_to(part.properties, {results[k].killer->property, 1});
          continue;
        }
        survivors.emplace_back(survivor_of(batch[k], *suite_, results[k]), batch[k]);
        survivors.back().first.baseline_killed = caught[k] != 0;
      }
      show_progress_(std::ssize(batch));
    }
    part.untried = std::ssize(left);
    std::ranges::stable_sort(survivors, {}, [](const auto& entry) {
      return std::tie(entry.first.place, entry.first.ptx_line, entry.first.change);
    });
    for (auto& [survivor, mutant] : survivors) {
      if (!survivor.baseline_killed) unkilled_.push_back({mutant, part.op, part.survivors.size()});
      part.survivors.push_back(std::move(survivor));
    }
    return part;
  }

  const Baseline& baseline_of(const Contract& contract) {
    return baselines_.try_emplace(&contract, contract, options_.check.settings.seed, device_)
        .first->second;
  }

  /// As with the suite, the test of any operator that launches the kernel may kill.
  std::vector<char> baseline_kills(std::span<const Mutant> mutants) {
    std::vector<std::vector<const Baseline*>> tests(mutants.size());
    for (std::size_t k = 0; k < mutants.size(); ++k) {
      for (const Contract* launcher : suite_->kernels().at(mutants[k].kernel).launchers)
        tests[k].push_back(&baseline_of(*launcher));
    }
    std::vector<char> kills(mutants.size());
    ThreadPool{options_.check.jobs, device_.stop()}.run(mutants.size(), [&](std::size_t k) {
      const auto is_killer = [&](const Baseline* test) { return test->kills(mutants[k]); };
      kills[k] = std::ranges::any_of(tests[k], is_killer) ? 1 : 0;
      return true;
    });
    return kills;
  }

  std::vector<Retry> draw_retries() {
    std::vector<Retry> retries;
    for (const auto& [mutant, op, number] : unkilled_) {
      const auto part =
          std::ranges::find(report_.mutation->operators, op, &report::OperatorMutation::op);
      retries.push_back({mutant, &part->survivors[number]});
    }
    shuffle_with(Random(options_.check.settings.seed).at("longer"), retries);
    retries.resize(std::min(std::ssize(retries), options_.longer));
    return retries;
  }

  const MutateOptions& options_;
  device::Device& device_;
  report::Report& report_;
  std::optional<Suite> suite_;
  std::map<const Contract*, Baseline> baselines_;
  std::vector<Unkilled> unkilled_;
  std::function<void(std::int64_t tried)> show_progress_;
};

}  // namespace

report::Report mutate(const MutateOptions& options, device::Device& device,
                      const MutateObserver& observer) {
  report::Report report{.environment = environment_of(device, options.check.settings),
                        .shard = options.check.shard,
                        .mutation = report::Mutation{}};
  const std::vector<const Contract*> contracts = operators_to_mutate(options, device);
  if (report.shard) report.shard->plan = plan_digest(options, contracts);
  try {
    Campaign(options, device, report).run(contracts, observer);
  } catch (const Interrupted&) {
    report.complete = false;
  }
  std::ranges::sort(report.results, {}, [](const report::Result& result) {
    return std::tie(result.op, result.property);
  });
  return report;
}

}  // namespace warpcheck::campaigns
