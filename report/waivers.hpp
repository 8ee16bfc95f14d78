#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/summary.hpp"

namespace warpcheck::report {

/// A day of the calendar.
class Date {
 public:
  /// Takes YYYY-MM-DD. Throws InputError on anything else.
  explicit Date(std::string_view iso);
  static Date today();  ///< In UTC.

  const std::string& iso() const { return iso_; }
  auto operator<=>(const Date&) const = default;

 private:
  std::string iso_;
};

/// Leave for one known problem to pass the gate, until a date.
struct Waiver {
  /// A waiver for a wrong answer must not also excuse a check that stopped running.
  enum class Covers { fail, error, lost, slower };

  std::string op, property;           ///< Globs.
  std::string architecture, variant;  ///< Globs; empty for any.
  NamedSizes sizes;                   ///< The counterexample or benchmark must have each of these.
  Covers covers = Covers::fail;
  std::string reason;
  Date expires;        ///< The last day on which it holds.
  std::string origin;  ///< "FILE:LINE"
  std::optional<Failure::Kind> kind = {};
  std::string line =
      {};  ///< A glob for "FILE:LINE" of a finding; folders before it may be left out.

  /// Whatever its date. `failure` is null for a problem that has none.
  bool matches(Covers problem, const CheckId& check, const NamedSizes& at,
               const Failure* failure) const;
  bool is_for(const Environment& run) const;
  /// "until DATE: REASON"
  std::string words() const;
};

/// The waiver in force that covers a result that failed or is in error, or null.
const Waiver* waiver_for(std::span<const Waiver> waivers, const Result& result,
                         const Environment& run, const Date& today);
/// Marks a result as waived by it.
void waive(Result& result, const Waiver& waiver);

/// Both throw InputError, with the file, the line and the cause.
std::vector<Waiver> parse_waivers(std::string_view toml, const std::string& origin);
std::vector<Waiver> read_waivers(const std::filesystem::path& path);

/// "the waiver at FILE:LINE ended on DATE", for each one that has.
std::vector<std::string> expiry_notices(const std::vector<Waiver>& waivers, const Date& today);

}  // namespace warpcheck::report
