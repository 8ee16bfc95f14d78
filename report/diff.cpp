#include "report/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "report/compare.hpp"
#include "report/summary.hpp"
#include "support/text.hpp"

namespace warpcheck::report {
namespace {

std::string from_to(std::string_view before, std::string_view after) {
  return fmt::format("{} -> {}", before.empty() ? "none" : before, after.empty() ? "none" : after);
}

/// The highest tenth of the bound that any element used, from 1; 0 if none was judged against one.
std::size_t worst_tenth(const Evidence& evidence) {
  std::size_t tenth = evidence.bound_used.size();
  while (tenth > 0 && evidence.bound_used[tenth - 1] == 0) --tenth;
  return tenth;
}

class Differ {
 public:
  using Kind = Change::Kind;

  Difference compare(const Report& before, const Report& after) && {
    compare_facts(before, after);
    const bool same_card = is_same_card(before.environment, after.environment);
    for (const auto& pair : pair_results(before, after)) {
      if (!compare_status(name_of(pair.either()), pair)) continue;
      ++difference_.checks_compared;
      compare_bits(*pair.before, *pair.after);
      compare_error(*pair.before, *pair.after);
      if (same_card) compare_duration(*pair.before, *pair.after);
    }
    for (const auto& pair : pair_probes(before, after)) {
      if (compare_status("probe " + pair.either().name, pair)) {
        compare_probe(*pair.before, *pair.after);
      }
    }
    for (const auto& pair : pair_benchmarks(before, after)) compare_benchmark(pair);
    for (auto& entry : changes_) difference_.changes.push_back(std::move(entry.second));
    return std::move(difference_);
  }

 private:
  void add(Kind kind, std::string subject, std::string text) {
    changes_.emplace(kind, Change{kind, std::move(subject), std::move(text)});
  }

  void compare_facts(const Report& before, const Report& after) {
    std::map<std::string_view, std::array<std::string, 2>> facts;
    const auto gather = [&](const Report& report, int side) {
      for (const auto& [label, value] : facts_of(report)) facts[label][side] = value;
      facts["complete"][side] = report.complete ? "yes" : "no";
    };
    gather(before, 0);
    gather(after, 1);
    for (const auto& [label, values] : facts) {
      if (label != "started" && label != "command" && values[0] != values[1]) {
        add(Kind::run, std::string(label), from_to(values[0], values[1]));
      }
    }
  }

  /// Returns whether both reports have the result or probe.
  template <typename T>
  bool compare_status(const std::string& subject, const Counterparts<T>& pair) {
    const auto word = [](const T* side) {
      return side == nullptr ? "absent" : status_name(side->status);
    };
    if (word(pair.before) != word(pair.after)) {
      std::string text = from_to(word(pair.before), word(pair.after));
      if (pair.after != nullptr && pair.after->status != Status::pass) {
        text += fmt::format(" ({})", cause_of(*pair.after));
      }
      add(Kind::verdict, subject, text);
    }
    return pair.before != nullptr && pair.after != nullptr;
  }

  void compare_bits(const Result& before, const Result& after) {
    std::map<std::pair<std::string_view, std::string_view>, std::string_view> known;
    for (const Fingerprint& output : before.fingerprints) {
      known[{output.inputs, output.tensor}] = output.bits;
    }
    struct Tally {
      std::int64_t compared = 0, different = 0;
      const Fingerprint* first = nullptr;
    };
    std::map<std::string_view, Tally> tensors;
    for (const Fingerprint& output : after.fingerprints) {
      const auto found = known.find({output.inputs, output.tensor});
      if (found == known.end()) continue;
      Tally& tally = tensors[output.tensor];
      ++tally.compared;
      if (found->second != output.bits && tally.different++ == 0) tally.first = &output;
    }
    for (const auto& [tensor, tally] : tensors) {
      difference_.outputs_compared += tally.compared;
      if (tally.first == nullptr) continue;
      add(Kind::bits, name_of(after),
          fmt::format("{} differs in {} of {}, first at {}", tensor, tally.different,
                      count_of(tally.compared, "case"), to_string(tally.first->sizes)));
    }
  }

  void compare_error(const Result& before, const Result& after) {
    const std::size_t was = worst_tenth(before.evidence), is = worst_tenth(after.evidence);
    if (was != 0 && is != 0 && was != is) {
      add(Kind::error, name_of(after),
          fmt::format("up to {}0% -> up to {}0% of the bound", was, is));
    }
  }

  /// A check is timed only once, so only a large change means anything.
  void compare_duration(const Result& before, const Result& after) {
    const auto [shorter, longer] = std::minmax(before.seconds, after.seconds);
    if (before.cases == after.cases && longer > 2 * shorter && longer > shorter + 1) {
      add(Kind::time, name_of(after),
          fmt::format("{:.1f} -> {:.1f} s to check", before.seconds, after.seconds));
    }
  }

  void compare_probe(const Probe& before, const Probe& after) {
    if (before.measured == after.measured && before.max_ulp == after.max_ulp) return;
    const auto words = [&](const Probe& probe) {
      const std::string value = before.measured != after.measured || !probe.max_ulp
                                    ? probe.measured
                                    : fmt::format("{} ulp", *probe.max_ulp);
      return probe.sampled ? value + " (sampled)" : value;
    };
    add(Kind::probe, after.name, from_to(words(before), words(after)));
  }

  void compare_benchmark(const Counterparts<Benchmark>& pair) {
    if (pair.before == nullptr || pair.after == nullptr) {
      add(Kind::time, name_of(pair.either()),
          pair.after == nullptr ? from_to("timed", "absent") : from_to("absent", "timed"));
    } else if (differs_beyond_noise(*pair.before, *pair.after)) {
      add(Kind::time, name_of(*pair.after), time_change(*pair.before, *pair.after));
    }
  }

  Difference difference_;
  std::multimap<Kind, Change> changes_;
};

}  // namespace

bool Difference::verdicts_differ() const {
  return std::ranges::count(changes, Change::Kind::verdict, &Change::kind) > 0;
}

Difference diff(const Report& before, const Report& after) {
  return Differ().compare(before, after);
}

std::string to_text(const Difference& difference) {
  constexpr std::string_view kHeadings[] = {"Run", "Verdicts", "Probes", "Bits", "Error", "Time"};
  std::string text;
  std::string_view heading;
  for (const Change& change : difference.changes) {
    if (heading != kHeadings[static_cast<int>(change.kind)]) {
      heading = kHeadings[static_cast<int>(change.kind)];
      text += fmt::format("{}\n", heading);
    }
    text += fmt::format("  {}: {}\n", printable(change.subject), printable(change.text));
  }
  return fmt::format(
      "{}diff: {} over {} in both reports; {}\n", text,
      count_of(std::ssize(difference.changes), "difference"),
      count_of(difference.checks_compared, "check"),
      difference.outputs_compared == 0
          ? "no bits compared, as they record no case in common"
          : fmt::format("bits of {} compared", count_of(difference.outputs_compared, "output")));
}

}  // namespace warpcheck::report
