#include "properties/search.hpp"

#include "core/stretch.hpp"
#include "generate/shrinking.hpp"
#include "generate/sizes.hpp"
#include "oracles/judge.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::properties {
namespace {

/// What shrinking may spend. It counts runs and not seconds, so the result is the same anywhere.
constexpr std::int64_t kShrinkEffort = 3000;

/// A hang costs its whole time limit, and a large case its size. A framework is slow to run a case,
/// and slower still to start again after a crash, or a fault on a card.
std::int64_t effort_of(const Contract& contract, const Attempt& tried) {
  std::size_t bytes = 0;
  for (const Buffer& buffer : tried.test.buffers)
    bytes += tried.test.checks.launch_only ? 0 : buffer.byte_count();
  const std::int64_t effort =
      1 + static_cast<std::int64_t>(bytes >> 15) + (tried.outcome.has_hung() ? 100 : 0);
  if (!contract.spec().hosted) return effort;
  using enum Failure::Kind;
  const std::optional<Failure>& fault = tried.outcome.fault;
  const bool restarts = fault && fault->sites.empty() &&
                        (fault->kind == memory || fault->kind == crash || fault->kind == hang);
  return effort + (restarts ? 800 : 7);
}

}  // namespace

NamedSizes Attempt::sizes() const {
  if (test.steps.empty()) return {};
  return test.main_call().contract().named(device_sizes(test, test.main_call()));
}

int Attempt::refused_empty_axes() const {
  if (!verdict.failed() || !is_a_refusal(verdict.failure.kind)) return 0;
  const Call& call = test.main_call();
  return std::ranges::count_if(generate::axes_of(call.contract()),
                               [&](int axis) { return call.arguments.sizes[axis] == 0; });
}

Attempt attempt(const Trial& trial, device::Device& device, device::Timeout timeout) {
  Attempt result{.recipe = trial.recipe};
  if (trial.aim) {
    const std::optional<Sizes> sizes = trial.aim(device);
    if (!sizes) return {.verdict = {.kind = Verdict::Kind::not_run}};
    result.recipe.sizes = *sizes;
  }
  try {
    if (trial.build) result.test = trial.build(result.recipe);
  } catch (const UndefinedAtSizes& undefined) {
    result.verdict = {.kind = Verdict::Kind::not_run, .reason = undefined.what()};
    return result;
  } catch (const MissingOperator& missing) {
    result.verdict = {.kind = Verdict::Kind::not_run,
                      .reason = std::string("cases that also call ") + missing.what() +
                                ", which the implementation lacks"};
    return result;
  }
  if (trial.build) result.outcome = device.run(result.test, timeout);
  const bool by_the_clock = !device.info().is_emulated() && timeout == device::Timeout::full;
  if (result.outcome.has_hung() && by_the_clock && !result.test.stretch &&
      !device.run(result.test).has_hung()) {
    throw CannotCheck(
        "a call ran out of time once, and finished when run again: the GPU is busy with other "
        "work, or the kernel can deadlock");
  }
  // No step budget can tell a slow kernel from an endless one at this size.
  if (result.outcome.has_hung() && result.test.stretch) {
    result.outcome.not_run =
        device.info().is_emulated()
            ? "emu cannot sample a grid whose blocks each do so much"
            : "a huge case, which had not finished after 30 s, at " + to_string(result.sizes());
  }
  if (result.test.stretch && device.info().is_emulated() && !result.outcome.not_run.empty()) {
    result.outcome.not_run = "tensors past 2^31 elements along " +
                             result.test.contract().spec().sizes[result.test.stretch->size].name +
                             ": " + result.outcome.not_run;
  }
  result.verdict = trial.judge ? trial.judge(result.test, result.outcome)
                               : oracles::judge(result.test, result.outcome);
  return result;
}

Trial trial_of(Case test) {
  return {.build = [test = std::move(test)](const Recipe&) { return test; }};
}

Attempt shrink(const Contract& contract, const Trial& trial, Attempt failing,
               device::Device& device) {
  if (!trial.shrinks) return failing;
  Attempt best = failing;
  Trial candidate = trial;
  candidate.aim = nullptr;
  std::int64_t effort = 0;
  const auto still_fails = [&](const Recipe& recipe) {
    if (effort > kShrinkEffort) return false;
    candidate.recipe = recipe;
    Attempt tried =
        attempt(candidate, device,
                failing.outcome.has_hung() ? device::Timeout::brief : device::Timeout::full);
    effort += effort_of(contract, tried);
    // A smaller case must fail in the same way, or a wrong value could turn into an empty launch.
    if (!tried.verdict.failed() || tried.verdict.failure.kind != failing.verdict.failure.kind)
      return false;
    if (tried.refused_empty_axes() > failing.refused_empty_axes()) return false;
    best = std::move(tried);
    return true;
  };
  try {
    generate::shrink_recipe(contract, failing.recipe, still_fails);
    candidate.recipe = best.recipe;
    if (best.outcome.has_hung()) best = attempt(candidate, device);
  } catch (const Interrupted&) {
    if (best.outcome.has_hung()) return failing;
  } catch (const CannotCheck&) {
    // A smaller case took a path that cannot be run here; the failure stands.
    if (best.outcome.has_hung()) return failing;
  }
  return best.verdict.failed() ? best : failing;
}

}  // namespace warpcheck::properties
