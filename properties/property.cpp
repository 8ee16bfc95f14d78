#include "properties/property.hpp"

#include <fmt/core.h>

#include "core/mistakes.hpp"
#include "support/text.hpp"

namespace warpcheck::properties {

Profile Profile::named(const std::string& name) {
  if (name == "quick") return {name, 24, 1 << 17, false};
  if (name == "standard") return {name, 150, 1 << 19, true};
  if (name == "nightly") return {name, 2000, 1 << 21, true};
  throw InputError(
      unknown_name("profile", name, std::vector<std::string>{"quick", "standard", "nightly"}));
}

Trial Plan::trial(std::int64_t k) const {
  if (k < generated) return generate(k);
  if (k < quick_size()) return fixed[k - generated];
  k -= quick_size();
  return k < std::ssize(further_fixed) ? further_fixed[k]
                                       : generate(generated + k - std::ssize(further_fixed));
}

Trial Subject::trial(Recipe recipe, std::string title, Write write, bool shrinks) const {
  auto build = [*this, title = std::move(title), write](const Recipe& from) {
    Script script(contract, from, [this](const std::string& op) { return device.has(op); });
    script.draft_case().property = property;
    script.draft_case().title =
        title.empty() ? fmt::format("{} values", name_of(from.values)) : title;
    try {
      write(script);
      script.draft_case().main_call();
    } catch (const MistakeIn&) {
      throw;
    } catch (const ContractError& error) {
      throw MistakeIn(
          contract.name(),
          fmt::format("in {}: {}", title.empty() ? property : "'" + title + "'", error.what()));
    }
    return std::move(script).finish();
  };
  return {.recipe = std::move(recipe),
          .build = std::move(build),
          .shrinks = shrinks,
          .write = std::move(write)};
}

Recipe Subject::recipe_at(Sizes sizes) const {
  return {std::move(sizes), ValueClass::dense,
          Random(settings.seed).at(contract.name()).at(property).bits()};
}

const Property& find_property(const std::string& name) {
  std::vector<std::string> names;
  for (const Property& property : all_properties()) {
    if (property.name == name) return property;
    names.emplace_back(property.name);
  }
  throw InputError(unknown_name("property", name, names));
}

}  // namespace warpcheck::properties
