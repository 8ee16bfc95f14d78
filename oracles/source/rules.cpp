#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "oracles/source/source_rules.hpp"
#include "oracles/source/tokens.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "support/toml_table.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::source {
namespace {

constexpr int kRulesVersion = 1;

bool has_tokens(const std::string& text) {
  try {
    return !tokenize(text, "").empty();
  } catch (const InputError&) {
    return false;
  }
}

/// A term that nothing can match would let a `forbid` pass for ever.
bool can_match(Term::Kind kind, const std::string& text) {
  if (kind == Term::Kind::assembly) return true;
  if (kind == Term::Kind::sequence) return has_tokens(text);
  const std::string_view wildcards = kind == Term::Kind::pattern ? "*?[]!-" : "";
  return std::ranges::all_of(text, [&](char letter) {
    return is_identifier_letter(letter) || wildcards.find(letter) != std::string_view::npos;
  });
}

void add_terms(const TomlTable& table, std::string_view key, Term::Kind kind,
               std::vector<Term>& terms) {
  for (std::string& text : table.texts(key)) {
    if (!can_match(kind, text)) {
      table.reject(key, fmt::format("nothing can match '{}' under '{}': 'patterns' takes shell "
                                    "wildcards, and 'sequences' several tokens",
                                    text.substr(0, 80), key));
    }
    terms.push_back({kind, std::move(text)});
  }
}

std::vector<Term> terms_of(const TomlTable& rule, std::string_view key) {
  std::vector<Term> terms;
  if (!rule.has_table(key)) {
    add_terms(rule, key, Term::Kind::identifier, terms);
    return terms;
  }
  const TomlTable lists = rule.table(key);
  lists.allow_only({"identifiers", "words", "patterns", "sequences", "asm"});
  add_terms(lists, "identifiers", Term::Kind::identifier, terms);
  add_terms(lists, "words", Term::Kind::word, terms);
  add_terms(lists, "patterns", Term::Kind::pattern, terms);
  add_terms(lists, "sequences", Term::Kind::sequence, terms);
  add_terms(lists, "asm", Term::Kind::assembly, terms);
  return terms;
}

Rule rule_of(const TomlTable& table) {
  table.allow_only(
      {"name", "reason", "operators", "files", "include_dirs", "except", "forbid", "require"});
  Rule rule;
  rule.name = table.text("name");
  rule.reason = table.text("reason");
  rule.operators = table.texts("operators");
  rule.files = table.texts("files");
  rule.include_dirs = table.texts("include_dirs");
  rule.except = table.texts("except");
  rule.forbid = terms_of(table, "forbid");
  rule.require = terms_of(table, "require");
  rule.origin = table.where();
  if (rule.files.empty()) table.reject("files", "'files' must list at least one glob");
  if (rule.forbid.empty() && rule.require.empty()) {
    table.reject({}, "the rule neither forbids nor requires anything");
  }
  return rule;
}

}  // namespace

std::vector<Rule> parse_rules(std::string_view toml, const std::string& origin) {
  const TomlTable document = TomlTable::parse(toml, origin, kRulesVersion);
  document.allow_only({"version", "rule"});
  std::vector<Rule> rules;
  std::set<std::string> names;
  for (const TomlTable& table : document.tables("rule")) {
    rules.push_back(rule_of(table));
    if (!names.insert(rules.back().name).second) {
      table.reject("name", fmt::format("two rules are named '{}'", rules.back().name));
    }
  }
  if (rules.empty()) document.reject("rule", "there is no [[rule]]");
  return rules;
}

std::vector<Rule> read_rules(const std::filesystem::path& path) {
  return parse_rules(read_file(path, kMaxTomlBytes), path.string());
}

std::vector<Rule> rules_for(std::span<const Rule> rules, const std::string& op) {
  std::vector<Rule> selected;
  for (const Rule& rule : rules) {
    const auto names_op = [&](const std::string& glob) { return glob_matches(glob, op); };
    if (rule.operators.empty() || std::ranges::any_of(rule.operators, names_op)) {
      selected.push_back(rule);
    }
  }
  return selected;
}

}  // namespace warpcheck::source
