#pragma once

// Operations on the elements of tensors that broadcast.

#include <string_view>

#include "handles.hpp"

namespace warpcheck::numbers {

/// An element of an integer tensor that is not known exactly is `kRange` plus a row in Python's
/// table of ranges. Rows 1 and 2 are near ties, nominally false and nominally true.
inline constexpr std::int64_t kRange = -0x5a3c9e1700000000;
inline constexpr std::int64_t kLikelyFalse = kRange + 1, kLikelyTrue = kRange + 2;

/// Adds the named function of each element to the arena, in row-major order.
void apply(Arena& arena, std::string_view function, std::span<const Handles> operands);

/// Writes 0, 1 or a near tie for the relation "lt", "le" or "eq", and says if there was a near tie.
/// With `opens_ties`, equal numbers and NaN count as one.
bool compare(const Arena& arena, std::string_view relation, std::span<const Handles> operands,
             bool opens_ties, std::int64_t* truths);

/// Of (truth, yes, no). Where the truth is certain, the handle itself is passed on.
void choose(Arena& arena, std::span<const Handles> operands, Handle* chosen);

/// a + b. A loop that feeds a sum back into itself doubles its count of terms each time, so the
/// sum is closed before that count can wrap.
inline Bounded added(const Bounded& a, const Bounded& b) {
  constexpr std::uint32_t kMostTerms = 1 << 30;
  const Bounded sum = a + b;
  return sum.terms().count < kMostTerms ? sum : sum.closed();
}

/// Anything from `low` to `high`. NaN if both are.
Bounded spanning(double low, double high);

}  // namespace warpcheck::numbers
