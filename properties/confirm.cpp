#include "properties/confirm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace warpcheck::properties {
namespace {

constexpr std::int64_t kSingleCases = 4, kMostEarlierCases = 256;
constexpr std::size_t kMostEarlierBytes = 32 << 20;

bool fails_afresh(const Case& test, Failure::Kind kind, const device::Device& device) {
  device::Device fresh(device.catalogue(), device.options(), 1, device.stop());
  const Verdict verdict = attempt(trial_of(test), fresh).verdict;
  return verdict.failed() && verdict.failure.kind == kind;
}

/// The other kinds of case must have their steps to themselves.
bool can_be_joined(const Case& test) {
  const auto is_valid = [](const Call* call) { return call->contract().violation(*call).empty(); };
  return !test.steps.empty() && !test.stretch && !test.checks.launch_only &&
         !test.checks.gradient && std::ranges::all_of(test.calls(), is_valid);
}

/// Puts the steps of `earlier`, on buffers of their own, before those of `test`.
void prepend(Case earlier, Case& test) {
  const int first = static_cast<int>(test.buffers.size());
  const auto renumber = [first](int& buffer) { buffer += buffer < 0 ? 0 : first; };
  for (Buffer& buffer : earlier.buffers) {
    buffer.name += fmt::format(".earlier{}", first);
    test.buffers.push_back(std::move(buffer));
  }
  for (Step& step : earlier.steps) {
    if (auto* host = std::get_if<HostStep>(&step)) {
      renumber(host->to.buffer);
      renumber(host->from.buffer);
      continue;
    }
    for (Call& call : std::get<DeviceStep>(step).calls) {
      for (Pointer& pointer : call.pointers) renumber(pointer.buffer);
    }
  }
  test.steps.insert(test.steps.begin(), earlier.steps.begin(), earlier.steps.end());
}

/// The first cases of a plan that can go before another, as far as they are small.
std::vector<Case> earlier_cases(const Plan& plan) {
  std::vector<Case> cases;
  std::size_t bytes = 0;
  for (std::int64_t k = 0; k < kMostEarlierCases && plan.quick_size() != 0; ++k) {
    const Trial trial = plan.trial(k % plan.quick_size());
    if (!trial.build || trial.aim) continue;
    try {
      Case test = trial.build(trial.recipe);
      std::size_t more = 0;
      for (const Buffer& buffer : test.buffers) more += buffer.byte_count();
      if (!can_be_joined(test) || bytes + more > kMostEarlierBytes) continue;
      bytes += more;
      cases.push_back(std::move(test));
    } catch (const MissingOperator&) {
      continue;
    }
  }
  return cases;
}

/// The failing case behind one other, or else behind ever more of them.
std::optional<Case> with_earlier_calls(const Attempt& failing, const std::vector<Case>& cases,
                                       const device::Device& device) {
  if (!can_be_joined(failing.test)) return std::nullopt;
  std::vector<std::span<const Case>> histories;
  for (std::int64_t k = 0; k < std::min(kSingleCases, std::ssize(cases)); ++k)
    histories.emplace_back(&cases[k], 1);
  for (std::size_t count = 4; count < 4 * cases.size(); count *= 4)
    histories.emplace_back(cases.data(), std::min(count, cases.size()));
  for (const std::span<const Case> history : histories) {
    Case joined = failing.test;
    for (std::size_t k = history.size(); k-- > 0;) prepend(history[k], joined);
    if (fails_afresh(joined, failing.verdict.failure.kind, device)) return joined;
  }
  return std::nullopt;
}

std::optional<Confirmed> try_to_confirm(const std::vector<const Attempt*>& failures,
                                        const Plan& plan, const device::Device& device) {
  for (const Attempt* failing : failures) {
    if (fails_afresh(failing->test, failing->verdict.failure.kind, device))
      return Confirmed{*failing, failing->test};
  }
  const std::vector<Case> cases = earlier_cases(plan);
  for (const Attempt* failing : failures) {
    std::optional<Case> joined = with_earlier_calls(*failing, cases, device);
    if (!joined) continue;
    Confirmed confirmed{*failing, std::move(*joined)};
    const auto earlier = std::ssize(confirmed.saved.calls()) - std::ssize(failing->test.calls());
    confirmed.failing.verdict.failure.notes.push_back(
        {"after",
         count_of(earlier, "earlier call") + " in one process, which the saved case keeps"});
    return confirmed;
  }
  return std::nullopt;
}

}  // namespace

Confirmed confirm(Attempt smallest, const Attempt& original, const Plan& plan,
                  device::Device& device) {
  std::vector<const Attempt*> failures{&smallest};
  if (original.test != smallest.test) failures.push_back(&original);
  std::string doubt =
      "it did not fail again in a fresh process: it rests on timing or earlier calls";
  try {
    if (std::optional<Confirmed> confirmed = try_to_confirm(failures, plan, device))
      return std::move(*confirmed);
  } catch (const Interrupted&) {
    doubt = "the run ended before it was tried again in a fresh process";
  } catch (const CannotCheck& error) {
    doubt = std::string("it could not be tried again in a fresh process: ") + error.what();
  }
  smallest.verdict.failure.notes.push_back({"note", doubt});
  Case saved = smallest.test;
  return {std::move(smallest), std::move(saved)};
}

}  // namespace warpcheck::properties
