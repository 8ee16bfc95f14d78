#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "device/device.hpp"
#include "generate/recipes.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck::properties {

/// How hard a run looks.
struct Profile {
  std::string name;
  std::int64_t cases = 0;     ///< For a property of average weight.
  std::int64_t max_cost = 0;  ///< Of a generated case; see `Contract::cost`.
  bool thorough = false;  ///< Include the slow cases, such as production shapes and huge tensors.

  /// Throws InputError.
  static Profile named(const std::string& name);
};

/// Everything that decides which cases a run has.
struct Settings {
  Profile profile = Profile::named("quick");
  std::uint64_t seed = 1;
  std::optional<std::int64_t> cases;  ///< In place of the profile's number.
  bool huge = true;
  std::filesystem::path rules;        ///< Source rules; empty for none.
  std::filesystem::path source_root;  ///< Empty if the implementation's sources are not at hand.
  bool has_own_rules = false;         ///< They are the user's, and so about this catalogue.
  std::filesystem::path golden;       ///< A folder of fixtures; empty for none.
};

/// One case of a search, not yet built.
struct Trial {
  Recipe recipe;
  std::function<Case(const Recipe&)> build;
  bool shrinks = false;
  /// In place of the usual judge. Without `build` nothing runs, and it gets an empty case.
  std::function<Verdict(const Case&, const Outcome&)> judge;
  generate::Origin origin;  ///< Empty for a fixed case.
  /// If set, it asks the device for the recipe's sizes; without any, there is no case.
  std::function<std::optional<Sizes>(device::Device&)> aim;
  /// What `build` runs on a script, so that the case can be made for another contract.
  std::function<void(Script&)> write;
};

/// The cases of one property for one operator. Trial number k depends on nothing but k. Those of
/// `quick` come first in every profile, and a check that does not run them all has no verdict.
struct Plan {
  std::vector<Trial> fixed;
  std::int64_t generated = 0;
  std::function<Trial(std::int64_t)> generate;
  std::vector<std::string> not_checked;
  /// If set, the result is at best `skipped`, for this reason.
  std::string skipped;
  // What goes beyond `quick`.
  std::vector<Trial> further_fixed;
  std::int64_t further_generated = 0;

  std::int64_t quick_size() const { return generated + std::ssize(fixed); }
  std::int64_t size() const { return quick_size() + std::ssize(further_fixed) + further_generated; }
  /// Generated trials come first, since they start small; then fixed ones, and then the rest.
  Trial trial(std::int64_t k) const;
};

/// What a property plans from.
struct Subject {
  const Contract& contract;
  const Settings& settings;
  const device::Info& device;
  std::string property;

  using Write = std::function<void(Script&)>;

  /// A trial whose case `write` makes from the recipe.
  Trial trial(Recipe recipe, std::string title, Write write, bool shrinks) const;
  /// A dense recipe with these sizes.
  Recipe recipe_at(Sizes sizes) const;
};

struct Property {
  std::string_view name;
  bool (*applies)(const Contract&, const Settings&);
  Plan (*plan)(const Subject&);
};

std::span<const Property> all_properties();
/// Throws InputError, naming the nearest.
const Property& find_property(const std::string& name);

// The properties that have a file to themselves.
Plan plan_golden(const Subject& subject);
Plan plan_limits(const Subject& subject);
bool has_source_rules(const Contract& contract, const Settings& settings);
Plan plan_source(const Subject& subject);

}  // namespace warpcheck::properties
