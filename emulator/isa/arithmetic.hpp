#pragma once

#include <cmath>

#include "emulator/isa/formats.hpp"

// Floating-point operations, and what `.ftz`, `.sat` and each format add to them.
namespace warpcheck::emu::real {

template <typename T>
T add(T a, T b) {
  return a + b;
}
template <typename T>
T subtract(T a, T b) {
  return a - b;
}
template <typename T>
T multiply(T a, T b) {
  return a * b;
}
template <typename T>
T divide(T a, T b) {
  return a / b;
}
template <typename T>
T fuse(T a, T b, T c) {
  return std::fma(a, b, c);
}
template <typename T>
T reciprocal(T a) {
  return 1 / a;
}
template <typename T>
T root(T a) {
  return std::sqrt(a);
}
template <typename T>
T negate(T a) {
  return -a;
}
template <typename T>
T absolute(T a) {
  return std::abs(a);
}

/// NaN loses to a number, and -0 is less than +0.
template <typename T>
T minimum(T a, T b) {
  const T tie = from_bits<T>(to_bits<Storage<T>>(a) | to_bits<Storage<T>>(b));
  const T least = a < b || std::isnan(b) ? a : b;
  return a == b ? tie : least;
}

template <typename T>
T maximum(T a, T b) {
  return -minimum(-a, -b);
}

template <typename T, T (*choose)(T, T)>
T keeping_nan(T a, T b) {
  return std::isunordered(a, b) ? a + b : choose(a, b);
}

/// A sum whose last bit is set if it is inexact, so that rounding it again is as good as once.
inline double add_to_odd(double a, double b) {
  const double sum = a + b;
  const double error = std::abs(a) < std::abs(b) ? a - (sum - b) : b - (sum - a);
  if (!std::isfinite(sum) || error == 0) return sum;
  return from_bits<double>((to_bits(sum) - ((error < 0) != (sum < 0) ? 1 : 0)) | 1);
}

/// For 16-bit operands, whose product is exact.
inline double fuse_to_odd(double a, double b, double c) { return add_to_odd(a * b, c); }

template <auto operation>
struct Lift;

template <typename T, typename... Sources, T (*operation)(Sources...)>
struct Lift<operation> {
  template <typename, typename As>
  using Each = As;

  static float plain(Each<Sources, float>... x) {
    return canonical(static_cast<float>(operation(x...)));
  }

  static float single(const Modes& modes, Each<Sources, float>... x) {
    const float result = flush(plain(flush(x, modes.ftz)...), modes.ftz);
    return modes.saturate ? saturate(result) : result;
  }

  /// For an operation that can round up to the least normal number. A card flushes a result that
  /// would be below it if the exponent had no limit.
  template <double (*precisely)(Each<Sources, double>...)>
  static float single_or_tiny(const Modes& modes, Each<Sources, float>... x) {
    const auto doubled = static_cast<float>(2 * precisely(flush(x, modes.ftz)...));
    const float least = modes.ftz ? 0x1p-125F : 0;
    const u32 kept = std::abs(doubled) < least ? 0x80000000 : ~u32{0};
    return from_bits<float>(to_bits<u32>(single(modes, x...)) & kept);
  }

  /// f64 passes on the first NaN among its operands in the given order, made quiet.
  template <std::size_t... kOrder>
  static double wide(Each<Sources, double>... x) {
    const double operands[] = {x...};
    const double result = operation(x...);
    auto nan = from_bits<double>(u64{0xfff8} << 48);
    bool found = false;
    ((nan = !found && std::isnan(operands[kOrder]) ? operands[kOrder] : nan,
      found = found || std::isnan(operands[kOrder])),
     ...);
    return std::isnan(result) ? quiet(nan) : result;
  }

  /// f16 and bf16, alone or in pairs.
  static u32 narrow(const Modes& modes, Each<Sources, u32>... x) {
    const Format format = format_of(modes.types[0]);
    const auto flushed = [&](u64 bits) { return modes.ftz ? format.flushed(bits) : bits; };
    u32 results = 0;
    for (u32 shift = 0; shift <= (modes.types[0].pair ? 16 : 0); shift += 16) {
      double result = operation(decode_float(format, flushed(x >> shift))...);
      if (modes.saturate) result = saturate(result);
      if (modes.relu && result <= 0) result = 0;
      const u64 twice_least = u64{2} << format.fraction_bits;
      if (modes.ftz && encode_float(format, 2 * std::abs(result)) < twice_least) result *= 0;
      results |= encode_float(format, result) << shift;
    }
    return results;
  }
};

}  // namespace warpcheck::emu::real
