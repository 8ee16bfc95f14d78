#pragma once

#include "tests/soundness/expression.hpp"

namespace warpcheck::soundness {

struct Findings {
  std::int64_t evaluations = 0;       ///< Those under a bound that says something.
  std::int64_t undecidable = 0;       ///< The others.
  std::int64_t outside = 0;           ///< Expressions with an evaluation outside the bound.
  std::vector<std::string> shortest;  ///< Some of those, in words.
};

/// Holds legal evaluations of random expressions to their bounds, under each precision in turn.
Findings search(
    std::uint64_t seed, std::int64_t evaluations,
    Multiply multiply = [](const Bounded& a, const Bounded& b) { return a * b; });

}  // namespace warpcheck::soundness
