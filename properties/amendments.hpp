#pragma once

#include "properties/search.hpp"

namespace warpcheck::properties {

/// A declaration that a contract could add.
struct Amendment {
  std::string subject;  ///< A later amendment of the same subject replaces an earlier one.
  std::string words;    ///< "if cols is a multiple of 8", "with TF32 products"
  std::string line;     ///< "cols.multiple_of(8);"
  std::function<void(Contract&)> apply;
  /// It changes the sizes, and so might lose a rare failure by luck.
  bool resizes = false;
  /// It allows a formula that cancels, so its bounds are loose just where it is needed.
  bool cancels = false;
  /// Where several are tried as one, so that those that are needless can be dropped afterwards.
  std::vector<Amendment> parts = {};
};

/// Those that could bear on a failure, in groups of which each later one excuses more. The groups
/// that give up least come first.
std::vector<std::vector<Amendment>> amendments_for(const Contract& contract,
                                                   const Attempt& failing);

}  // namespace warpcheck::properties
