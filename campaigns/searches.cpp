#include "campaigns/searches.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/mistakes.hpp"
#include "oracles/source/source_rules.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

Search only_error(const std::string& op, const std::string& property, const CaseResult& error) {
  Search search{nullptr, {}, {}, Tally(op, property, {})};
  search.tally.add(error);
  return search;
}

Search only_mistake(const std::string& op, const std::string& property, std::string message) {
  return only_error(op, property, {.error = std::move(message), .is_mistake = true});
}

void adjust_trials(properties::Plan& plan, const std::function<void(properties::Trial&)>& adjust) {
  std::ranges::for_each(plan.fixed, adjust);
  std::ranges::for_each(plan.further_fixed, adjust);
  plan.generate = [generate = std::move(plan.generate), adjust](std::int64_t k) {
    properties::Trial trial = generate(k);
    adjust(trial);
    return trial;
  };
}

/// Such a contract needs no launcher of its own.
bool is_a_forward_pass(const Contract& contract) {
  return std::ranges::any_of(contract.catalogue().contracts(), [&](const Contract* other) {
    return std::ranges::count(other->spec().forward, contract.name()) != 0;
  });
}

void add_properties(const Contract& contract, const CheckOptions& options,
                    const device::Info& device, std::vector<Search>& searches) {
  for (const properties::Property& property : properties::all_properties()) {
    const std::string name(property.name);
    if (!options.selection.has_property(name) || !property.applies(contract, options.settings))
      continue;
    try {
      properties::Plan plan = property.plan({contract, options.settings, device, name});
      if (options.adjust) adjust_trials(plan, options.adjust);
      Tally tally(contract.name(), name, plan);
      searches.push_back({&contract, std::move(plan), {}, std::move(tally)});
    } catch (const ContractError& error) {
      searches.push_back(only_mistake(contract.name(), name, error.what()));
    }
  }
}

/// A rule about a misspelt operator would never be applied.
void add_idle_rules(const CheckOptions& options, const Catalogue& catalogue,
                    std::vector<Search>& searches) {
  const properties::Settings& settings = options.settings;
  if (!settings.has_own_rules || !options.selection.has_property("source")) return;
  std::vector<std::string> names;
  for (const Contract* contract : catalogue.contracts()) names.push_back(contract->name());
  for (const auto& mistake : catalogue.mistakes()) names.push_back(mistake.first);
  std::map<std::string, std::string> idle;
  for (const source::Rule& rule : source::read_rules(settings.rules)) {
    for (const std::string& glob : rule.operators) {
      if (std::ranges::none_of(names, [&](const auto& name) { return glob_matches(glob, name); })) {
        idle.emplace(glob, fmt::format("{}: the rule '{}' is about the {}", rule.origin, rule.name,
                                       unknown_name("operator", glob, names)));
      }
    }
  }
  for (const auto& [glob, message] : idle)
    searches.push_back(only_error(glob, "source", {.error = message}));
}

}  // namespace

std::vector<Search> plan_searches(const CheckOptions& options, const device::Device& device,
                                  std::vector<std::string>& left_out) {
  const device::Info& info = device.info();
  const std::vector<std::string>& globs = options.selection.globs;
  const Selected selected = select_with_mistakes(device.catalogue(), globs);
  std::vector<Search> searches, lacking;
  std::vector<std::string> absent;
  for (const auto& [op, mistake] : selected.mistakes)
    searches.push_back(only_mistake(op, "contract", mistake));
  bool has_operator = false;
  for (const Contract* contract : selected.sound) {
    const std::string& op = contract->name();
    has_operator |= info.has(op);
    if (info.has(op)) {
      add_properties(*contract, options, info, searches);
      std::ranges::move(tolerances_of(*contract), std::back_inserter(left_out));
    } else if (contract->spec().kernel && device.options().library.empty()) {
      searches.push_back(
          only_error(op, "library", {.error = "--impl must name its kernel's .ptx or .cubin"}));
    } else if (device.options().library.empty()) {
      if (!is_a_forward_pass(*contract))
        searches.push_back(
            only_mistake(op, "contract", MistakeIn(op, "it needs op.launch(...)").what()));
    } else if (std::ranges::count(globs, op) != 0) {
      const std::optional<KernelCall>& kernel = contract->spec().kernel;
      const std::string wanted = kernel ? "kernel " + kernel->name : "extern \"C\" wc_" + op;
      lacking.push_back(only_error(op, "library", {.error = "the library has no " + wanted}));
    } else {
      absent.push_back(op);
    }
  }
  if (searches.empty() && !has_operator)
    throw NotImplemented(fmt::format("nothing selected: the implementation has only {}",
                                     fmt::join(info.operators, ", ")));
  add_idle_rules(options, device.catalogue(), searches);
  if (searches.empty())
    throw CannotCheck(fmt::format("nothing selected: {} applies to none of these operators",
                                  fmt::join(options.selection.properties, " or ")));
  std::ranges::move(lacking, std::back_inserter(searches));
  if (!absent.empty())
    left_out.push_back(fmt::format("what the library lacks: {}", fmt::join(absent, ", ")));
  return searches;
}

}  // namespace warpcheck::campaigns
