// `judge`.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "fixtures/case_file.hpp"
#include "fixtures/results.hpp"
#include "oracles/bounds.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/terminal.hpp"

namespace warpcheck::cli {
namespace {

fixtures::Hints hints_from(const Flags& flags) {
  fixtures::Hints hints{flags.op};
  if (!flags.op.empty()) find_contract(flags.op);
  for (const std::string& setting : flags.settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos)
      throw InputError(fmt::format("'{0}' needs a value, as in --{0}=1", printable(setting)));
    std::string name = setting.substr(0, equals);
    std::ranges::replace(name, '-', '_');
    if (!hints.values.emplace(name, setting.substr(equals + 1)).second)
      throw InputError(fmt::format("'{}' is given twice", printable(name)));
  }
  return hints;
}

fixtures::Results read_results(const std::string& path, const fixtures::Hints& hints) {
  fixtures::TensorFile file = fixtures::read_tensor_file(path);
  return fixtures::naming_file(
      path, [&] { return fixtures::to_results(std::move(file), default_catalogue(), hints); });
}

ExitStatus judge_file(const std::string& path, const fixtures::Hints& hints) {
  const auto [test, after, ignored] = read_results(path, hints);
  const Call& call = test.main_call();
  const Contract& contract = call.contract();
  if (!contract.has_reference())
    throw CannotCheck(fmt::format("{}: {} has no reference of its own", path, call.op));
  if (!ignored.empty()) {
    fmt::print("{}\n", printable(fmt::format("ignored  {} in {}: {} has no such tensor",
                                             fmt::join(ignored, ", "), path, call.op)));
  }
  print_tolerances(contract);
  Verdict verdict = oracles::judge_values(test, call, initial_memory(test), after);
  const NamedSizes sizes = contract.named(call.arguments.sizes);
  const Evidence& seen = verdict.evidence;
  if (verdict.failed()) {
    report::Result result{call.op, "reference"};
    verdict.failure.notes.push_back({"file", path});
    result.counterexample = {.sizes = sizes, .failure = verdict.failure};
    print_failure(result, "");
    return kDoesNotConform;
  }
  if (seen.elements == 0) {
    throw CannotCheck(path + (seen.undecidable == 0
                                  ? ": its outputs are empty"
                                  : ": any output would be legal for its inputs"));
  }
  fmt::print("PASS {} reference: {}{}in {}: {} within bounds{}{}\n", call.op, to_string(sizes),
             sizes.empty() ? "" : " ", printable(path), count_of(seen.elements, "output"),
             seen.undecidable == 0 ? "" : fmt::format(", {} undecidable", seen.undecidable),
             verdict.vacuous ? "; a constant would have passed too" : "");
  return kConforms;
}

}  // namespace

std::vector<std::string> spell_out_settings(const std::vector<std::string>& words) {
  std::vector<std::string> spelt;
  bool in_flags = true;
  for (std::size_t k = 0; k < words.size(); ++k) {
    const std::string& word = words[k];
    const std::string name = word.substr(0, word.find('='));
    in_flags &= word != "--";
    if (!in_flags || !word.starts_with("--") || name == "--operator" || name == "--set" ||
        name == "--help") {
      spelt.push_back(word);
      continue;
    }
    spelt.insert(spelt.end(), {"--set", word.substr(2)});
    if (name == word && k + 1 < words.size()) spelt.back() += "=" + words[++k];
  }
  return spelt;
}

int judge(const Flags& flags) {
  const fixtures::Hints hints = hints_from(flags);
  std::set<ExitStatus> statuses;
  for (const std::string& path : flags.files) {
    try {
      statuses.insert(judge_file(path, hints));
    } catch (const InputError& error) {
      print_error(error.what());
      statuses.insert(kBadInput);
    } catch (const CannotCheck& error) {
      print_error(error.what());
      statuses.insert(kNotChecked);
    }
  }
  for (const ExitStatus status : {kBadInput, kDoesNotConform, kNotChecked}) {
    if (statuses.contains(status)) return status;
  }
  return kConforms;
}

}  // namespace warpcheck::cli
