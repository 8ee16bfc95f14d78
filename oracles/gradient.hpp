#pragma once

#include "warpcheck/case.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck::oracles {

/// The links of the gradient chain that judging each call against its reference leaves open:
///
/// 1. Finite differences and dual numbers of the forward reference confirm the backward reference.
///    A mismatch is the contract's fault, and throws ContractError.
/// 2. Without a backward reference, the backward kernel is held to directional derivatives.
/// 3. Finite differences through the forward kernel confirm that the two kernels belong together.
Verdict judge_gradient(const Case& test, const Memory& memory);

}  // namespace warpcheck::oracles
