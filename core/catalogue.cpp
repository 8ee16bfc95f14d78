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

void blaming(const std::string& name, auto action) {
  try {
    action();
  } catch (const ContractError& error) {
    throw MistakeIn(name, error.what());
  }
}

}  // namespace

Catalogue::Catalogue(std::vector<Declaration> declarations) {
  const auto state = std::make_shared<detail::CatalogueState>();
  std::ranges::sort(declarations, {}, &Declaration::name);
  for (const Declaration& declaration : declarations) {
    if (std::ranges::count(declarations, declaration.name, &Declaration::name) != 1)
      throw MistakeIn(declaration.name, "it is declared twice");
    Contract& contract = state->storage.emplace_back(declaration.name);
    contract.catalogue_ = state;
    blaming(contract.name(), [&] {
      declaration.declare(contract);
      validate(contract);
    });
    state->contracts.push_back(&contract);
  }
  for (const Contract* contract : state->contracts) {
    if (!contract->spec().forward.empty())
      blaming(contract->name(), [&] { validate_gradient(*contract, state->contracts); });
  }
  state->declarations = std::move(declarations);
  state_ = state;
}

const std::vector<const Contract*>& Catalogue::contracts() const { return state_->contracts; }
const std::vector<Declaration>& Catalogue::declarations() const { return state_->declarations; }

const Contract& Catalogue::find(std::string_view name) const {
  const auto found = std::ranges::find(contracts(), name, &Contract::name);
  if (found != contracts().end()) return **found;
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
  const std::lock_guard lock(registered().mutex);
  if (versions.empty() || versions.back().contracts().size() != registered().declarations.size())
    versions.emplace_back(registered().declarations);
  return versions.back();
}

const std::vector<const Contract*>& catalogue() { return default_catalogue().contracts(); }
const Contract& find_contract(std::string_view name) { return default_catalogue().find(name); }

}  // namespace warpcheck
