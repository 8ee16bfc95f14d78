#include "campaigns/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace warpcheck::campaigns {

bool Selection::has_property(std::string_view name) const {
  return properties.empty() || std::ranges::count(properties, name) != 0;
}

Selected select_with_mistakes(const Catalogue& catalogue, const std::vector<std::string>& globs) {
  std::vector<bool> used(globs.size());
  const auto matches = [&](const std::string& name) {
    bool any = globs.empty();
    for (std::size_t k = 0; k < globs.size(); ++k) {
      if (glob_matches(globs[k], name)) any = used[k] = true;
    }
    return any;
  };
  Selected selected;
  for (const Contract* contract : catalogue.contracts()) {
    if (matches(contract->name())) selected.sound.push_back(contract);
  }
  for (const auto& mistake : catalogue.mistakes()) {
    if (matches(mistake.first)) selected.mistakes.insert(mistake);
  }
  for (std::size_t k = 0; k < globs.size(); ++k) {
    if (!used[k]) catalogue.find(globs[k]);
  }
  return selected;
}

std::vector<const Contract*> select_operators(const Catalogue& catalogue,
                                              const std::vector<std::string>& globs) {
  Selected selected = select_with_mistakes(catalogue, globs);
  if (!selected.mistakes.empty()) throw ContractError(selected.mistakes.begin()->second);
  return std::move(selected.sound);
}

std::vector<std::string> tolerances_of(const Contract& contract) {
  std::vector<std::string> lines;
  for (const int index : contract.value_tensors()) {
    const TensorSpec& tensor = contract.tensor(index);
    if (!tensor.tolerance) continue;
    lines.push_back(fmt::format(
        "errors in {} of {} within its stated tolerance, {:g} relative and {:g} absolute: {}",
        tensor.name, contract.name(), tensor.tolerance->relative, tensor.tolerance->absolute,
        tensor.tolerance->reason));
  }
  return lines;
}

}  // namespace warpcheck::campaigns
