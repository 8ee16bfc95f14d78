#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/report.hpp"
#include "report/waivers.hpp"

namespace warpcheck::report {

struct GateItem {
  enum class Kind {
    // These close the gate.
    fail,
    error,
    incomplete,  ///< Interrupted, empty, an unmerged shard, or an operator with nothing checked.
    lost,        ///< The baseline ran it, and this report did not.
    slower,
    // These are only reported.
    waived,
    expired,
    needless,
    note,
  };
  Kind kind = Kind::note;
  std::string subject, text;

  bool blocks() const { return kind <= Kind::slower; }
};

struct GateOutcome {
  std::vector<GateItem> items;  ///< By kind.
  Report report;                ///< The report that was judged, with waived results marked so.

  bool passed() const { return items.empty() || !items.front().blocks(); }
};

/// Decides whether a run may ship. The command's exit status is 0 if it `passed()`, else 1.
GateOutcome gate(const Report& report, const std::optional<Report>& baseline,
                 std::span<const Waiver> waivers, const Date& today);

/// A line for each item, then the decision.
std::string to_text(const GateOutcome& outcome);

}  // namespace warpcheck::report
