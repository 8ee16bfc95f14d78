#include "properties/excuses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "generate/sizes.hpp"
#include "properties/amendments.hpp"

namespace warpcheck::properties {
namespace {

using Amendments = std::vector<Amendment>;

/// A kernel that needs more than so many is wrong, not undeclared.
constexpr std::size_t kMostAmendments = 4;
/// Of a whole check under some amendments. All but the last end at their first failure.
constexpr int kMostRuns = 16;
/// Other sizes mean other data, so a failure must come back on so many of so many other seeds.
constexpr int kRerolls = 6, kLeastRecurrences = 2;

Amendments joined(Amendments amendments, const Amendment& added) {
  std::erase_if(amendments, [&](const Amendment& one) { return one.subject == added.subject; });
  amendments.push_back(added);
  return amendments;
}

/// More is undecidable, or most bounds have grown past a tenth of their value and so excuse
/// anything.
bool has_lost_sight(const Evidence& before, const Evidence& after) {
  const auto is_loose = [](const Evidence& seen) {
    return 2 * seen.tightness.back() > seen.elements;
  };
  return after.undecidable > before.undecidable || (is_loose(after) && !is_loose(before));
}

/// One check, under an amended contract.
class AmendedCheck {
 public:
  struct Failing {
    Trial trial;
    Attempt attempt;
  };

  AmendedCheck(const Subject& original, const Amendments& amendments, device::Device& device)
      : original_(original),
        device_(device),
        catalogue_(original.contract.catalogue().amended([&](Contract& op) {
          if (op.name() != original.contract.name() &&
              std::ranges::count(original.contract.spec().forward, op.name()) == 0)
            return;
          for (const Amendment& amendment : amendments) amendment.apply(op);
        })) {}

  /// Whether the failing case passes when it is made again, and not for want of a useful bound.
  bool cures(const Failing& failing, bool may_be_loose) const {
    try {
      Recipe recipe = failing.attempt.recipe;
      const std::optional<Sizes> sizes = generate::repaired(contract(), recipe.sizes, false);
      if (!sizes || contract().cost(*sizes) >
                        original_.settings.profile.max_cost + contract().cost(recipe.sizes))
        return false;
      const bool was_resized = std::exchange(recipe.sizes, *sizes) != *sizes;
      const Verdict verdict = run(failing.trial.write, recipe).verdict;
      const Evidence& before = failing.attempt.verdict.evidence;
      return verdict.kind == Verdict::Kind::pass &&
             (was_resized || may_be_loose || before.elements == 0 ||
              !has_lost_sight(before, verdict.evidence));
    } catch (const ContractError&) {
      return false;
    }
  }

  bool recurs(const Failing& failing) const {
    Recipe recipe = failing.attempt.recipe;
    int failures = 0;
    for (int k = 0; k < kRerolls; ++k) {
      ++recipe.seed;
      failures += run(failing.trial.write, recipe).verdict.failed() ? 1 : 0;
    }
    return failures >= kLeastRecurrences;
  }

  /// The first failure of the whole check; of its quick cases under another seed, lest luck pass
  /// it; or of those of `reference`, which judge values most sharply. Throws CannotCheck if no case
  /// gives a verdict.
  std::optional<Failing> first_failure() const {
    std::optional<Failing> failing = first_failure(subject());
    if (!failing)
      failing = first_failure({contract(), quick_, original_.device, original_.property});
    if (failing || original_.property == "reference" || !contract().has_reference()) return failing;
    return first_failure({contract(), quick_, original_.device, "reference"});
  }

  const Contract& contract() const { return catalogue_.find(original_.contract.name()); }

 private:
  std::optional<Failing> first_failure(const Subject& check) const {
    const Plan plan = find_property(check.property).plan(check);
    bool has_passed = false;
    for (std::int64_t k = 0; k < plan.size(); ++k) {
      const Trial trial = plan.trial(k);
      Attempt tried = attempt(trial, device_);
      has_passed |= tried.verdict.kind == Verdict::Kind::pass;
      if (tried.verdict.failed()) return Failing{trial, std::move(tried)};
    }
    // Chance seldom empties a given axis.
    const std::optional<Sizes> small = generate::uniform_sizes(contract(), 3, true);
    for (const int axis : generate::axes_of(contract())) {
      const std::optional<Sizes> sizes =
          small ? generate::emptied(contract(), *small, axis) : small;
      if (!sizes || plan.generated == 0) continue;
      const Trial trial = check.trial(check.recipe_at(*sizes), "", plan.trial(0).write, true);
      if (Attempt tried = attempt(trial, device_); tried.verdict.failed())
        return Failing{trial, std::move(tried)};
    }
    if (!has_passed) throw CannotCheck("no case gives a verdict");
    return std::nullopt;
  }

  Subject subject() const {
    return {contract(), original_.settings, original_.device, original_.property};
  }

  Attempt run(const Subject::Write& write, const Recipe& recipe) const {
    return attempt(subject().trial(recipe, "", write, false), device_, device::Timeout::full);
  }

  const Subject& original_;
  device::Device& device_;
  Catalogue catalogue_;
  Settings quick_{.seed = original_.settings.seed + 1};
};

class ExcuseSearch {
 public:
  ExcuseSearch(const Subject& subject, device::Device& device)
      : subject_(subject), device_(device) {}

  /// Cures one failure after another, breadth first, so that one line is preferred to two.
  std::optional<Amendments> run(const AmendedCheck::Failing& shrunk) const {
    struct Lead {
      Amendments chosen;
      std::unique_ptr<AmendedCheck> check;  ///< The failing case points into it.
      AmendedCheck::Failing failing;
    };
    std::deque<Lead> leads;
    leads.push_back({{}, std::make_unique<AmendedCheck>(subject_, Amendments(), device_), shrunk});
    for (int runs = 0; !leads.empty(); leads.pop_front()) {
      auto& [chosen, current, failing] = leads.front();
      if (!chosen.empty())
        failing.attempt = shrink(current->contract(), failing.trial, failing.attempt, device_);
      for (const Amendments& group : amendments_for(current->contract(), failing.attempt)) {
        const std::optional<Amendments> cure = cure_from(group, *current, chosen, failing);
        if (!cure || cure->size() > kMostAmendments) continue;
        if (++runs > kMostRuns) return std::nullopt;
        auto next = std::make_unique<AmendedCheck>(subject_, *cure, device_);
        std::optional<AmendedCheck::Failing> left = next->first_failure();
        if (!left) return without_spares(*cure);
        if (left->trial.shrinks && !left->attempt.outcome.has_hung())
          leads.push_back({*cure, std::move(next), std::move(*left)});
      }
    }
    return std::nullopt;
  }

 private:
  AmendedCheck check(const Amendments& amendments) const { return {subject_, amendments, device_}; }

  std::optional<Amendments> cure_from(const Amendments& group, const AmendedCheck& current,
                                      const Amendments& chosen,
                                      const AmendedCheck::Failing& failing) const {
    const auto weakest = std::ranges::find_if(group, [&](const Amendment& one) {
      return check(joined(chosen, one)).cures(failing, one.cancels);
    });
    if (weakest == group.end() || (weakest->resizes && !current.recurs(failing)))
      return std::nullopt;
    return joined(chosen, *weakest);
  }

  /// A later amendment may have made an earlier one needless, and so may some parts of one be.
  Amendments without_spares(const Amendments& chosen) const {
    Amendments needed;
    for (const Amendment& one : chosen) {
      if (one.parts.empty()) needed.push_back(one);
      std::ranges::copy(one.parts, std::back_inserter(needed));
    }
    for (std::size_t k = needed.size(); k-- > 0 && needed.size() > 1;) {
      Amendments fewer = needed;
      fewer.erase(fewer.begin() + k);
      if (!check(fewer).first_failure()) needed = std::move(fewer);
    }
    for (const Amendment& whole : chosen) {
      const auto is_part = [&](const Amendment& one) {
        return std::ranges::count(whole.parts, one.subject, &Amendment::subject) != 0;
      };
      if (whole.parts.size() < 2 ||
          std::ranges::count_if(needed, is_part) != std::ssize(whole.parts))
        continue;
      std::erase_if(needed, is_part);
      needed.push_back(whole);
    }
    return needed;
  }

  const Subject& subject_;
  device::Device& device_;
};

}  // namespace

std::vector<Note> excuses_for(const Subject& subject, const Trial& trial, const Attempt& shrunk,
                              device::Device& device) {
  if (!trial.shrinks || shrunk.outcome.has_hung()) return {};
  try {
    const std::optional<Amendments> found = ExcuseSearch(subject, device).run({trial, shrunk});
    if (!found) return {};
    return {{"legal",
             fmt::format("conforms {}",
                         fmt::join(*found | std::views::transform(&Amendment::words), ", and "))},
            {"declare",
             fmt::format("{}", fmt::join(*found | std::views::transform(&Amendment::line), " "))}};
  } catch (const Interrupted&) {
    return {};
  } catch (const CannotCheck&) {
    return {};
  } catch (const ContractError&) {
    // The contract's own scripts or shapes break an amendment.
    return {};
  }
}

}  // namespace warpcheck::properties
