#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "warpcheck/catalogue.hpp"

// A contract holds closures, so it cannot be sent. A worker is told where its function lies
// instead.
namespace warpcheck::device {

struct SentDeclaration {
  std::string name;
  std::string library;  ///< Empty for the program itself.
  std::string program;  ///< Which file the program is.
  std::uintptr_t offset = 0;
  std::string signature;  ///< Its arguments, to see that the worker declares the same.
};

std::vector<SentDeclaration> to_send(const Catalogue& catalogue);

/// A worker that is another program takes the contracts that lie in the sender's from its own
/// default catalogue. Throws InputError if one is missing or differs.
Catalogue declare_again(const std::vector<SentDeclaration>& sent);

}  // namespace warpcheck::device
