#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace warpcheck {

class Contract;

/// An operator's name, and the function that declares it. Worker processes call that function too,
/// so it captures nothing, and must not depend on what `main` has done.
struct Declaration {
  std::string name;
  void (*declare)(Contract&);
};

namespace detail {
struct CatalogueState;
}

/// Contracts that may call each other by name. Copies share them, and they last as long as any
/// copy.
class Catalogue {
 public:
  /// Throws ContractError if a contract has a mistake.
  explicit Catalogue(std::vector<Declaration> declarations);
  Catalogue(std::initializer_list<Declaration> declarations)
      : Catalogue(std::vector(declarations)) {}

  /// Both by name.
  const std::vector<const Contract*>& contracts() const;
  const std::vector<Declaration>& declarations() const;
  /// The contracts that the default catalogue has set aside, each with the message for its mistake.
  const std::map<std::string, std::string>& mistakes() const;
  /// Throws InputError, naming the nearest operator or the contract's mistake.
  const Contract& find(std::string_view name) const;
  /// The same declarations, each followed by `amend`. Workers know the contracts as they were.
  Catalogue amended(const std::function<void(Contract&)>& amend) const {
    return of_the_sound(declarations(), amend);
  }

 private:
  friend class Contract;
  friend const Catalogue& default_catalogue();
  static Catalogue of_the_sound(std::vector<Declaration> declarations,
                                const std::function<void(Contract&)>& amend = nullptr);
  explicit Catalogue(std::shared_ptr<const detail::CatalogueState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const detail::CatalogueState> state_;
};

/// The WARPCHECK_CONTRACTs of this program, and of the libraries that it has loaded so far. It
/// lasts as long as the program. A contract with a mistake is set aside.
const Catalogue& default_catalogue();

}  // namespace warpcheck
