#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Invariants of source text, such as "no atomics in the scans". See docs/source-rules.md.
namespace warpcheck::source {

/// One thing to look for.
struct Term {
  enum class Kind {
    identifier,  ///< Exactly this identifier.
    word,        ///< An identifier that holds this as whole underscore-separated words.
    pattern,     ///< An identifier that matches this shell pattern.
    sequence,    ///< These tokens in a row.
    assembly,    ///< This text in the strings of an `asm` statement.
  };
  Kind kind = Kind::identifier;
  std::string text;
  bool operator==(const Term&) const = default;
};

struct Rule {
  std::string name, reason;
  std::vector<std::string> operators;     ///< Globs. Without any, the rule is about every operator.
  std::vector<std::string> files;         ///< Globs, relative to the root.
  std::vector<std::string> include_dirs;  ///< Where else local headers lie, relative to the root.
  std::vector<std::string> except;        ///< Globs of files and headers that are not held to it.
  std::vector<Term> forbid, require;
  std::string origin;  ///< "FILE:LINE", for messages.
};

struct Violation {
  std::string rule, reason;
  std::string file;          ///< Relative to the root.
  int line = 1, column = 1;  ///< From 1; the column counts bytes. 1:1 for something missing.
  std::string message;       ///< "'d_x_out' holds the forbidden word 'd_x'"
  bool operator==(const Violation&) const = default;
};

struct Outcome {
  std::vector<Violation> violations;  ///< Empty if the rules hold.
  std::vector<std::string> files;     ///< Every file that was held to a rule.
  /// Each #include "..." or #include MACRO that led to no file, as a line: it was not checked.
  std::vector<std::string> not_followed;
};

/// Both throw InputError, with the file, the line and the cause.
std::vector<Rule> parse_rules(std::string_view toml, const std::string& origin);
std::vector<Rule> read_rules(const std::filesystem::path& path);

/// The rules that are about one operator.
std::vector<Rule> rules_for(std::span<const Rule> rules, const std::string& op);

/// Throws InputError if a glob of a rule matches no file, or a file cannot be read as source.
Outcome check_rules(std::span<const Rule> rules, const std::filesystem::path& root);

/// "FILE:LINE:COLUMN: MESSAGE [RULE: REASON]", on one line.
std::string describe(const Violation& violation);

}  // namespace warpcheck::source
