#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "warpcheck/verdict.hpp"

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
};

/// Both throw InputError, with the file, the line and the cause.
std::vector<Waiver> parse_waivers(std::string_view toml, const std::string& origin);
std::vector<Waiver> read_waivers(const std::filesystem::path& path);

}  // namespace warpcheck::report
