#pragma once

#include <nlohmann/json.hpp>

#include "warpcheck/contract.hpp"

// A contract as plain data, which python/warpcheck/_declare.py writes. The caller's process and its
// workers both declare from it.
namespace warpcheck::python {

/// The length of an output's axis at some sizes.
using OutputAxis = std::function<std::int64_t(const std::string& tensor, int axis, const Sizes&)>;

/// Declares all but the reference and the launcher.
void declare(Contract& op, const nlohmann::json& data, const OutputAxis& output_axis);

/// While one lives, its catalogue may be declared again, as the search for excuses does.
class Declarations {
 public:
  using Declare = std::function<void(Contract&)>;

  /// Throws ContractError. Two that live at once must not share a name.
  explicit Declarations(const std::map<std::string, Declare>& by_name);
  Declarations(const Declarations&) = delete;
  Declarations& operator=(const Declarations&) = delete;
  ~Declarations();

  const Catalogue& catalogue() const { return *catalogue_; }

 private:
  void forget();

  std::vector<std::string> names_;
  std::optional<Catalogue> catalogue_;
};

}  // namespace warpcheck::python
