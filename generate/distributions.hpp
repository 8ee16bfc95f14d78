#pragma once

#include "warpcheck/recipe.hpp"

namespace warpcheck::generate {

/// How the real elements of one tensor are drawn.
enum class Distribution {
  ordinary,   ///< Uniform over the tensor's range.
  magnified,  ///< The same, 16 times as large.
  exact,
  sparse,
  lone,           ///< See `LonePattern`.
  any_magnitude,  ///< Each element has its own.
  one_magnitude,  ///< Uniform up to a scale of the tensor's.
  offset,         ///< Far from zero, for its spread.
  equal_rows,     ///< They give equal keys after any computation along a row.
  few_negative,   ///< These three have a few distinct values.
  few_exact,
  few_special,
  one_value,
  one_row,
};

/// For one tensor of a case. Each case has a lead input, which surely shows its class.
Distribution pick_distribution(ValueClass values, bool is_lead, Random& random);

/// Whether integers with no declared range take any 32-bit value.
bool has_wide_integers(ValueClass values);

}  // namespace warpcheck::generate
