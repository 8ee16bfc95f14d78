#pragma once

#include "tests/soundness/expression.hpp"

namespace warpcheck::soundness {

/// Evaluates in float32, in one of the ways that docs/bounds.md allows under the arithmetic in
/// force. It knows nothing of the bounds.
double evaluate_legally(const Node& node, Random random);

}  // namespace warpcheck::soundness
