#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace warpcheck::report {

struct Change {
  enum class Kind {
    run,      ///< A fact of the run, such as the driver.
    verdict,  ///< A status that changed, or a check that only one report has.
    probe,
    bits,   ///< Outputs whose bits differ on the same case.
    error,  ///< How much of the bound was used.
    time,
  };
  Kind kind = Kind::run;
  std::string subject, text;
};

struct Difference {
  std::vector<Change> changes;        ///< By kind.
  std::int64_t checks_compared = 0;   ///< Checks that both reports have.
  std::int64_t outputs_compared = 0;  ///< Outputs of the same case that both have a digest of.

  /// Whether a check or a probe has another status, or is in one report only.
  bool verdicts_differ() const;
};

Difference diff(const Report& before, const Report& after);

/// The changes under headings, then what was compared.
std::string to_text(const Difference& difference);

}  // namespace warpcheck::report
