#pragma once

#include <string>
#include <vector>

#include "warpcheck/contract.hpp"

namespace warpcheck {

/// The parts of a case that `Script::differentiate` wrote. Its objective is the sum, over the
/// upstreams, of each forward output times its upstream gradient.
struct GradientCase {
  struct Input {
    std::string name;
    View value, gradient;
  };
  struct Upstream {
    std::string name;
    View output;
    View gradient;  ///< Null for all ones.
  };

  explicit GradientCase(const Case& test);
  /// Whether the calls are laid out as the constructor needs.
  static bool fits(const Case& test);
  /// The first tensor of that name in a chain of calls, or a null view.
  static View find(const std::vector<const Call*>& chain, const std::string& name);

  const Contract& contract;
  std::vector<const Call*> forward;
  const Call* backward = nullptr;
  /// The forward calls with the inputs moved each way. Empty if there is no forward kernel.
  std::vector<const Call*> above, below;
  std::vector<Input> inputs;
  std::vector<Upstream> upstreams;
};

}  // namespace warpcheck
