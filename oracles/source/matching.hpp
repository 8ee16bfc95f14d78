#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "oracles/source/source_rules.hpp"
#include "oracles/source/source_tree.hpp"

namespace warpcheck::source {

/// Finds terms in one source file and its headers.
class Matcher {
 public:
  /// Notes the macros of `unit`, through which strings can reach an `asm` statement.
  explicit Matcher(const std::vector<const SourceFile*>& unit);

  /// The token at which each occurrence starts.
  std::vector<const Token*> find(const Term& term, const SourceFile& file) const;

 private:
  bool opens_assembly(const Token& token) const;
  std::string strings_of(const Token& token, std::set<std::string_view>& expanded) const;
  std::vector<const Token*> find_assembly(const std::string& text, const SourceFile& file) const;

  std::map<std::string_view, std::vector<const Token*>> macros_;  ///< Every definition's body.
  std::set<std::string_view> assembly_openers_{"asm", "__asm", "__asm__"};
};

}  // namespace warpcheck::source
