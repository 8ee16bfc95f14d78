#pragma once

// What the harness and the probe kernels share.

#include <cstdint>

namespace warpcheck::audit {

/// What a probe computes from each input x, and an operand y that is the same for all.
enum class Function : std::uint8_t {
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tanh,
  erf,
  sqrt,
  rsqrt,
  pow,  ///< x to the y
  reciprocal,
  divide,    ///< y / x
  add,       ///< x and a partner drawn from it
  multiply,  ///< Likewise.
  fma,       ///< Likewise.
  to_bf16,
  to_f16,
  minimum,  ///< x and y, in both orders
  maximum,
  scale,  ///< x times y

  // Planted errors, one for each tool of compute-sanitizer.
  stray_read,
  shared_race,
  unwritten_read,
  divergent_barrier,
};

/// The words of a probe's result, which start at zero.
enum Word : std::uint8_t {
  kWorst,        ///< The largest error in ulps, as a float, above the bits of its input.
  kSeen,         ///< Inputs that were tried,
  kBeyond,       ///< those that exceeded the allowance,
  kZeroed,       ///< and those that gave zero for a true value that is not.
  kCompiledFor,  ///< __CUDA_ARCH__ of the code that ran.
  kWords,
};

/// The arguments of wc_audit_probe, laid out as those of any operator.
struct ProbeArgs {
  unsigned long long* words;
  unsigned* scratch;  ///< One element, never initialised.
  std::int64_t function;
  /// Input k is one bit pattern from k * stride up to (k + 1) * stride.
  std::int64_t count, stride;
  float operand, allowed_ulps;
};

}  // namespace warpcheck::audit
