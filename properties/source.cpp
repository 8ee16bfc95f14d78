// The property `source`.

#include "oracles/source/source_rules.hpp"
#include "properties/property.hpp"
#include "support/text.hpp"

namespace warpcheck::properties {
namespace {

std::vector<source::Rule> rules_of(const Contract& contract, const Settings& settings) {
  return settings.rules.empty()
             ? std::vector<source::Rule>{}
             : source::rules_for(source::read_rules(settings.rules), contract.name());
}

}  // namespace

bool has_source_rules(const Contract& contract, const Settings& settings) {
  return !rules_of(contract, settings).empty();
}

Plan plan_source(const Subject& subject) {
  if (subject.settings.source_root.empty())
    return {.skipped = "the library's sources are not at hand; name them with --rules and --root"};
  const source::Outcome outcome = source::check_rules(rules_of(subject.contract, subject.settings),
                                                      subject.settings.source_root);
  Verdict verdict;
  if (!outcome.violations.empty())
    verdict = Verdict::failing(Failure::of(
        Failure::Kind::source,
        "the source breaks its rules in " + count_of(std::ssize(outcome.violations), "place")));
  for (const source::Violation& violation : outcome.violations)
    verdict.failure.notes.push_back({"at", source::describe(violation)});
  return {.fixed = {{.judge = [verdict](const Case&, const Outcome&) { return verdict; }}},
          .not_checked = outcome.not_followed};
}

}  // namespace warpcheck::properties
