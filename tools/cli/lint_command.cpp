#include <fmt/core.h>

#include "oracles/source/source_rules.hpp"
#include "support/text.hpp"
#include "tools/cli/commands.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::cli {

int lint(const Flags& flags) {
  const properties::Settings settings = settings_from(flags);
  if (settings.rules.empty()) throw InputError("lint needs --rules FILE");
  const std::vector<source::Rule> rules = source::read_rules(settings.rules);
  const source::Outcome outcome = source::check_rules(rules, settings.source_root);
  for (const source::Violation& violation : outcome.violations)
    fmt::print("{}\n", printable(source::describe(violation)));
  for (const std::string& include : outcome.not_followed)
    fmt::print("not checked  {}\n", printable(include));
  fmt::print("{} in {}, under {}\n", count_of(std::ssize(outcome.violations), "finding"),
             count_of(std::ssize(outcome.files), "file"), count_of(std::ssize(rules), "rule"));
  return outcome.violations.empty() ? kConforms : kDoesNotConform;
}

}  // namespace warpcheck::cli
