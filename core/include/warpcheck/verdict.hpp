#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace warpcheck {

/// An operator's sizes, in the order of its contract.
using NamedSizes = std::vector<std::pair<std::string, std::int64_t>>;
/// "rows=1,cols=33"
std::string to_string(const NamedSizes& sizes);

/// Where the wrong elements of one tensor lie. The tensor is seen as a matrix whose columns are its
/// last axis, and cut into at most 32 by 64 cells.
struct ErrorMap {
  std::string tensor;
  std::vector<std::int64_t> shape;
  std::int64_t rows = 0, cols = 0;
  std::vector<std::int64_t> wrong;  ///< Wrong elements in each cell, row by row.
  bool operator==(const ErrorMap&) const = default;
};

/// What went wrong in one case.
struct Failure {
  std::string summary;               ///< "1 of 33 outputs exceeds its bound"
  std::vector<std::string> details;  ///< "worst   y[0,32]: got 0, expected ..."
  std::optional<ErrorMap> map;
  bool operator==(const Failure&) const = default;
};

/// How much a judge really saw.
struct Evidence {
  std::int64_t elements = 0;     ///< Output elements that were judged.
  std::int64_t undecidable = 0;  ///< Elements for which any result is legal; not among `elements`.
  /// Elements by |error| / bound, in tenths. Only those with a bound above 0 count.
  std::array<std::int64_t, 10> bound_used{};
  /// Elements by bound / |expected|: exact, then below 1e-6, 1e-5, ... 1e-1, then the rest.
  std::array<std::int64_t, 8> tightness{};

  Evidence& operator+=(const Evidence& other);
  bool operator==(const Evidence&) const = default;
};

/// The judgement of one case.
struct Verdict {
  enum class Kind {
    pass,
    fail,
    declined,     ///< The implementation refused sizes outside its core, as it may.
    undecidable,  ///< Any output would have been legal.
    not_run,      ///< The device could not hold the case; see `reason`.
  };
  Kind kind = Kind::pass;
  Failure failure;
  std::string reason;
  Evidence evidence;
  bool vacuous = false;  ///< A constant output would have passed too.

  bool failed() const { return kind == Kind::fail; }
  static Verdict failing(Failure failure) { return {Kind::fail, std::move(failure)}; }
};

}  // namespace warpcheck
