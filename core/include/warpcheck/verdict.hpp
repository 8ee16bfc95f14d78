#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "warpcheck/dtype.hpp"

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

/// The value of an element of any type. Equal NaNs are equal.
struct Number {
  std::variant<double, std::int64_t> value;
  bool operator==(const Number& other) const;
};

struct Element {
  std::string tensor;
  std::vector<std::int64_t> index;  ///< Empty for a sum over the tensor.
  bool operator==(const Element&) const = default;
};

/// An element that is not what it must be.
struct Mismatch {
  enum class Rule {
    within,   ///< `allowed` of `expected`; for a narrow type, what that rounds to is in `range`.
    between,  ///< The ends of `range`.
    exactly,
    same_bits,
    non_finite,  ///< NaN or an infinity.
    ranked,      ///< `expected` comes before `got` by their `keys`.
    distinct,    ///< From the rest of its row.
  };
  Element element;
  DType dtype = DType::f64;
  Rule rule = Rule::within;
  Number got, expected;
  double allowed = 0;
  std::vector<Number> range, keys;      ///< Two of each, where the rule has them.
  std::string got_bits, expected_bits;  ///< Of a NaN: "0x7fc00000".
  std::optional<Element> versus;        ///< Where `expected` is the value of another element.
  bool unwritten = false;               ///< It still holds its poison.
  bool operator==(const Mismatch&) const = default;
};

/// A line that calls an inlined function.
struct Caller {
  std::string file;
  std::int64_t line = 0;
  bool operator==(const Caller&) const = default;
};

/// What one thread did, and where in the code.
struct Site {
  std::string action;  ///< "read", "write", "waits"; empty for the only site of a failure.
  std::string kernel;
  std::array<std::int64_t, 3> block{}, thread{};
  std::string file;  ///< Empty without `-lineinfo`.
  std::int64_t line = 0, ptx_line = 0;
  std::vector<Caller> inlined_at = {};  ///< From the nearest caller to the outermost.
  /// In a race between streams no thread is known. `kernel` may then be a CUDA call.
  bool is_any_thread = false;
  bool operator==(const Site&) const = default;
};

/// One of the calls of a case.
struct CallPlace {
  std::int64_t number = 1, count = 1;
  std::string op;
  NamedSizes sizes;
  bool operator==(const CallPlace&) const = default;
};

/// A fact that is only words, such as what a launcher last printed.
struct Note {
  std::string label, text;
  bool operator==(const Note&) const = default;
};

/// What went wrong in one case. docs/reports.md describes the kinds.
struct Failure {
  enum class Kind {
    unknown,
    value,
    order,
    claim,
    gradient,
    memory,
    race,
    uninitialised,
    barrier,
    status,
    stream,
    crash,
    hang,
    source,
    fixture
  };

  std::string summary;               ///< "1 of 33 outputs exceeds its bound"
  std::vector<std::string> details;  ///< Lines of text, from a report whose kind is unknown.
  std::optional<ErrorMap> map;
  Kind kind = Kind::unknown;
  /// Of the first wrong tensor. A failure of kind `value` has a worst, and a first if that differs.
  std::optional<Mismatch> worst = {}, first = {};
  std::vector<Mismatch> others = {};  ///< One for each further wrong tensor.
  std::vector<Site> sites = {};
  std::optional<CallPlace> call = {};  ///< If the case has several.
  std::string returned = {};           ///< The name of a wrong status.
  std::vector<Note> notes = {};

  static Failure of(Kind kind, std::string summary, std::vector<Note> notes = {}) {
    return {.summary = std::move(summary),
            .details = {},
            .map = {},
            .kind = kind,
            .notes = std::move(notes)};
  }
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
