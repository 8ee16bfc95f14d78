#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "warpcheck/case.hpp"
#include "warpcheck/random.hpp"

namespace warpcheck {

/// The kinds of data. A sound bound is weak on dense data, so most are chosen to
/// make it tight.
enum class ValueClass {
  exact,     ///< Small dyadic numbers: every order of summation gives the same bits.
  dense,     ///< Uniform over the ordinary range.
  sparse,    ///< About eight terms of each sum are not zero.
  lone,      ///< One or two are, often times a power of two: the bound is a single rounding.
  trailing,  ///< One input has one term near the end of each line, and the others are full.
  wide,      ///< Magnitudes vary between and within tensors.
  ties,      ///< Few distinct values and rows, with ±0, ±∞ and NaN among them.
  extreme,   ///< Whole tensors near overflow or underflow.
  constant,  ///< One value or one row, repeated: the roundings of a long sum all lean one way.
};

std::string_view name_of(ValueClass values);

/// Many sums have just one or two terms.
constexpr bool has_lone_terms(ValueClass values) {
  return values == ValueClass::lone || values == ValueClass::trailing;
}

/// Sums have so few terms that their bounds show a worse rounding.
constexpr bool has_sharp_bounds(ValueClass values) {
  return values == ValueClass::sparse || has_lone_terms(values);
}

/// A special value written over generated elements.
struct Planted {
  /// The values of `what` that differ. The first few are NaN and the infinities.
  static constexpr std::uint32_t kSpecials = 14, kNonFinite = 3;
  /// For `every`: once in each row, and one column further on each time.
  static constexpr std::uint32_t kOnADiagonal = UINT32_MAX;

  std::uint32_t tensor = 0;  ///< Among the real inputs, modulo their number.
  std::uint32_t where = 0;   ///< As a fraction of 2³², so that it survives shrinking.
  std::uint32_t what = 0;
  std::uint32_t every = 0;  ///< The distance at which it repeats, both ways; 0 for once.
  double scale = 1;         ///< Multiplies the value.
  bool operator==(const Planted&) const = default;
};

/// All that a generated case is made from. Its parts are independent, so each shrinks alone.
struct Recipe {
  Sizes sizes;
  ValueClass values = ValueClass::dense;
  std::uint64_t seed = 0;
  std::vector<Planted> planted;
  std::vector<std::uint32_t> choices;  ///< Answers `Script::choose`, in turn.
  bool operator==(const Recipe&) const = default;
};

/// Fills the elements of `view` in `buffer` for the tensor that is number `ordinal` of a call's
/// `count` real inputs.
void generate_values(const TensorSpec& tensor, const Recipe& recipe, const Sizes& sizes,
                     Random random, int ordinal, int count, const View& view, Buffer& buffer);

}  // namespace warpcheck
