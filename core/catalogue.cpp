#include "warpcheck/catalogue.hpp"

#include <algorithm>
#include <mutex>

#include "core/mistakes.hpp"
#include "support/text.hpp"

namespace warpcheck {

struct detail::CatalogueState {
  std::vector<Declaration> declarations;
  std::deque<Contract> storage;
  std::vector<const Contract*> contracts;
  std::map<std::string, std::string> mistakes;
};

namespace {

struct Registered {
  std::mutex mutex;
  std::vector<Declaration> declarations;
};

Registered& registered() {
  static Registered all;
  return all;
}

void require_no_mistake(const Catalogue& catalogue) {
  if (!catalogue.mistakes().empty()) throw ContractError(catalogue.mistakes().begin()->second);
}

}  // namespace

Catalogue Catalogue::of_the_sound(std::vector<Declaration> declarations,
                                  const std::function<void(Contract&)>& amend) {
  const auto state = std::make_shared<detail::CatalogueState>();
  const auto is_sound = [&](const std::string& name, auto check) {
    try {
      check();
      return true;
    } catch (const ContractError& error) {
      state->mistakes.emplace(name, MistakeIn(name, error.what()).what());
      return false;
    }
  };
  std::ranges::sort(declarations, {}, &Declaration::name);
  std::vector<const Contract*> declared;
  for (const Declaration& declaration : declarations) {
    const auto declare = [&] {
      if (std::ranges::count(declarations, declaration.name, &Declaration::name) != 1)
        throw ContractError("it is declared twice");
      Contract& contract = state->storage.emplace_back(declaration.name);
      contract.catalogue_ = state;
      declaration.declare(contract);
      if (amend) amend(contract);
      validate(contract);
    };
    if (is_sound(declaration.name, declare)) declared.push_back(&state->storage.back());
  }
  std::ranges::copy_if(declared, std::back_inserter(state->contracts), [&](const Contract* one) {
    return one->spec().forward.empty() ||
           is_sound(one->name(), [&] { validate_gradient(*one, declared); });
  });
  std::erase_if(declarations,
                [&](const Declaration& one) { return state->mistakes.contains(one.name); });
  state->declarations = std::move(declarations);
  return Catalogue(std::shared_ptr<const detail::CatalogueState>(state));
}

Catalogue::Catalogue(std::vector<Declaration> declarations)
    : Catalogue(of_the_sound(std::move(declarations))) {
  require_no_mistake(*this);
}

const std::map<std::string, std::string>& Catalogue::mistakes() const { return state_->mistakes; }
const std::vector<const Contract*>& Catalogue::contracts() const { return state_->contracts; }
const std::vector<Declaration>& Catalogue::declarations() const { return state_->declarations; }

const Contract& Catalogue::find(std::string_view name) const {
  const auto found = std::ranges::find(contracts(), name, &Contract::name);
  if (found != contracts().end()) return **found;
  if (const auto mistake = mistakes().find(std::string(name)); mistake != mistakes().end())
    throw ContractError(mistake->second);
  std::vector<std::string> names;
  for (const Contract* contract : contracts()) names.push_back(contract->name());
  throw InputError(unknown_name("operator", name, names));
}

Catalogue Contract::catalogue() const {
  auto state = catalogue_.lock();
  return state ? Catalogue(std::move(state)) : default_catalogue();
}

const Contract& Contract::related(std::string_view name) const {
  return name == spec_.name ? *this : catalogue().find(name);
}

bool detail::register_contract(const char* name, void (*declare)(Contract&)) {
  const std::lock_guard lock(registered().mutex);
  registered().declarations.push_back({name, declare});
  return true;
}

const Catalogue& default_catalogue() {
  static std::deque<Catalogue> versions;  // Callers may still hold the contracts of an earlier one.
  static std::size_t declared = 0;
  const std::lock_guard lock(registered().mutex);
  if (versions.empty() || declared != registered().declarations.size())
    versions.push_back(Catalogue::of_the_sound(registered().declarations));
  declared = registered().declarations.size();
  return versions.back();
}

const std::vector<const Contract*>& catalogue() {
  require_no_mistake(default_catalogue());
  return default_catalogue().contracts();
}

const Contract& find_contract(std::string_view name) { return default_catalogue().find(name); }

}  // namespace warpcheck
