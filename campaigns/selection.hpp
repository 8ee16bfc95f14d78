#pragma once

#include <map>

#include "device/options.hpp"
#include "warpcheck/contract.hpp"

namespace warpcheck::campaigns {

/// Which operators and properties. An empty list means all.
struct Selection {
  std::vector<std::string> globs, properties;

  bool has_property(std::string_view name) const;
};

/// The operators that some globs match.
struct Selected {
  std::vector<const Contract*> sound;
  std::map<std::string, std::string> mistakes;  ///< The others, each with its message.
};

/// Throws InputError for a glob that matches nothing, naming the nearest operator.
Selected select_with_mistakes(const Catalogue& catalogue, const std::vector<std::string>& globs);
/// Also throws the ContractError of any that has a mistake.
std::vector<const Contract*> select_operators(const Catalogue& catalogue,
                                              const std::vector<std::string>& globs);

/// What a contract's tolerances leave unchecked, each with its reason.
std::vector<std::string> tolerances_of(const Contract& contract);

/// The implementation has none of the selected operators.
class NotImplemented : public CannotCheck {
  using CannotCheck::CannotCheck;
};

}  // namespace warpcheck::campaigns
