#include <fmt/core.h>

#include <map>
#include <set>
#include <tuple>

#include "oracles/source/matching.hpp"
#include "oracles/source/source_rules.hpp"
#include "oracles/source/source_tree.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::source {
namespace {

std::string term_label(const Term& term) {
  constexpr std::string_view kNouns[] = {"identifier", "word", "pattern", "sequence", "assembly"};
  return fmt::format("{} '{}'", kNouns[static_cast<int>(term.kind)], term.text);
}

std::string forbidden_message(const Term& term, const Token& token) {
  if (term.kind != Term::Kind::word && term.kind != Term::Kind::pattern) {
    return "forbidden " + term_label(term);
  }
  return fmt::format("'{}' {} the forbidden {}", token.text,
                     term.kind == Term::Kind::word ? "holds" : "matches", term_label(term));
}

/// Holds the sources to one rule.
class RuleCheck {
 public:
  RuleCheck(const Rule& rule, SourceTree& tree) : rule_(rule), tree_(tree) {}

  void run(std::vector<Violation>& violations, std::set<std::string>& files,
           std::set<std::string>& not_followed) {
    for (const std::string& glob : rule_.except) {
      for (const auto& path : tree_.matching(glob)) excepted_.insert(&tree_.load(path));
    }
    for (const std::filesystem::path& path : named_files()) {
      std::vector<const SourceFile*> unit =
          tree_.with_headers(path, rule_.include_dirs, not_followed);
      const Matcher matcher(unit);
      std::erase_if(unit, [&](const SourceFile* file) { return excepted_.contains(file); });
      for (const SourceFile* file : unit) files.insert(file->name);
      check_unit(unit, matcher);
    }
    for (const auto& [place, message] : found_) {
      const auto& [file, line, column, required] = place;
      violations.push_back({rule_.name, rule_.reason, file, line, column, message});
    }
  }

 private:
  std::set<std::filesystem::path> named_files() {
    std::set<std::filesystem::path> paths;
    for (const std::string& glob : rule_.files) {
      std::set<std::filesystem::path> matched = tree_.matching(glob);
      std::erase_if(matched,
                    [&](const auto& path) { return excepted_.contains(&tree_.load(path)); });
      if (matched.empty()) {
        throw InputError(printable(
            fmt::format("{}: rule '{}': '{}' matches no file", rule_.origin, rule_.name, glob)));
      }
      paths.merge(matched);
    }
    return paths;
  }

  void check_unit(const std::vector<const SourceFile*>& unit, const Matcher& matcher) {
    for (const Term& term : rule_.forbid) {
      for (const SourceFile* file : unit) {
        for (const Token* token : matcher.find(term, *file)) {
          found_.emplace(Place{file->name, token->line, token->column, ""},
                         forbidden_message(term, *token));
        }
      }
    }
    for (const Term& term : rule_.require) {
      bool is_there = false;
      for (const SourceFile* file : unit) is_there |= !matcher.find(term, *file).empty();
      if (!is_there) {
        found_.emplace(Place{unit.front()->name, 1, 1, term_label(term)},
                       fmt::format("the required {} is missing", term_label(term)));
      }
    }
  }

  /// File, line, column and the missing term: a header that many files include is reported once.
  using Place = std::tuple<std::string, int, int, std::string>;

  const Rule& rule_;
  SourceTree& tree_;
  std::set<const SourceFile*> excepted_;
  std::map<Place, std::string> found_;
};

}  // namespace

Outcome check_rules(std::span<const Rule> rules, const std::filesystem::path& root) {
  Outcome outcome;
  std::set<std::string> files, not_followed;
  try {
    SourceTree tree(root);
    for (const Rule& rule : rules)
      RuleCheck(rule, tree).run(outcome.violations, files, not_followed);
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(printable(error.path1().string() + ": " + error.code().message()));
  }
  outcome.files.assign(files.begin(), files.end());
  outcome.not_followed.assign(not_followed.begin(), not_followed.end());
  return outcome;
}

std::string describe(const Violation& violation) {
  return printable(fmt::format("{}:{}:{}: {} [{}: {}]", violation.file, violation.line,
                               violation.column, violation.message, violation.rule,
                               violation.reason));
}

}  // namespace warpcheck::source
