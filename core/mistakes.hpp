#pragma once

#include <string>

#include "warpcheck/contract.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {

/// A ContractError that already names its contract.
class MistakeIn : public ContractError {
 public:
  MistakeIn(const std::string& contract, const std::string& mistake)
      : ContractError("contract '" + contract + "': " + mistake) {}
};

/// What `validate` cannot see: whether a backward pass fits its forward pass, one of `all`.
void validate_gradient(const Contract& backward, const std::vector<const Contract*>& all);

}  // namespace warpcheck
