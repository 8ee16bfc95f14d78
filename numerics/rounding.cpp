// Conversions to narrower types, of plain values and of bounded ones.

#include "numerics/rounding.hpp"

#include <algorithm>
#include <cmath>

#include "numerics/binary64.hpp"
#include "warpcheck/functions.hpp"

namespace warpcheck {
namespace {

double whole_number(double value, Rounding rounding) {
  if (rounding == Rounding::nearest_away) return std::round(value);
  if (rounding == Rounding::toward_zero) return std::trunc(value);
  if (rounding == Rounding::down) return std::floor(value);
  return rounding == Rounding::up ? std::ceil(value) : std::nearbyint(value);
}

/// With no limit on the range.
double on_the_grid(DType type, double value, Rounding rounding) {
  if (!is_real(type) || std::isinf(value)) return whole_number(value, rounding);
  const Format format = format_of(type);
  const double step =
      std::ldexp(1, std::ilogb(std::max(std::abs(value), format.tiny)) + 1 - format.digits);
  return whole_number(value / step, rounding) * step;
}

/// Stochastic rounding lies between the two directed ones.
Conversion at_an_end(Conversion conversion, Rounding direction) {
  if (conversion.rounding == Rounding::stochastic) conversion.rounding = direction;
  return conversion;
}

}  // namespace

double round_to(DType type, double value) {
  if (!traits_of(type).has_infinity) return round_to(type, value, {});
  if (type == DType::f64 || !std::isfinite(value)) return value;
  const Format format = format_of(type);
  if (std::abs(value) < format.tiny) {
    const double step = std::ldexp(format.tiny, 1 - format.digits);
    return std::nearbyint(value / step) * step;
  }
  const double rounded = round_significand(value, format.digits);
  return std::abs(rounded) > format.largest ? std::copysign(INFINITY, value) : rounded;
}

double round_to(DType type, double value, Conversion conversion) {
  const TypeTraits& traits = traits_of(type);
  const double lowest = lowest_of(type), largest = traits.format.largest;
  if (std::isnan(value)) return type == DType::f4e2m1 ? largest : value;
  // A scale has no sign and no zero.
  if (type == DType::f8e8m0) value = std::max(std::abs(value), lowest);
  const double result = on_the_grid(type, value, conversion.rounding);
  if (result >= lowest && result <= largest) return result;
  const bool rounds_inward = conversion.rounding == Rounding::toward_zero ||
                             conversion.rounding == (value > 0 ? Rounding::down : Rounding::up);
  if (conversion.saturates || type == DType::f4e2m1 ||
      (traits.has_infinity && rounds_inward && std::isfinite(value)))
    return std::clamp(result, lowest, largest);
  return std::copysign(traits.has_infinity ? INFINITY : NAN, value);
}

std::pair<double, double> rounded_ends(DType type, const Bounded& x, Conversion conversion) {
  if (!x.is_ordered()) return {NAN, NAN};
  const bool is_scale = type == DType::f8e8m0;
  const Bounded from = is_scale ? abs(x) : x;
  return {round_to(type, is_scale ? std::max(from.lower(), 0.0) : from.lower(),
                   at_an_end(conversion, Rounding::down)),
          round_to(type, from.upper(), at_an_end(conversion, Rounding::up))};
}

double rounded(DType type, double x) { return arithmetic().rounds ? round_to(type, x) : x; }
double rounded(DType type, double x, Conversion conversion) {
  return arithmetic().rounds ? round_to(type, x, conversion) : x;
}

Bounded rounded(DType type, const Bounded& x) {
  if (!is_real(type) || traits_of(type).bits < 16) return rounded(type, x, {});
  if (!x.is_finite() || x.match() == Bounded::Match::bits) return x;
  const double low = round_to(type, x.lower()), high = round_to(type, x.upper());
  if (arithmetic().rounds) return Bounded::between(low, round_to(type, x.value()), high);
  return {x.value(), std::max(std::abs(x.value() - low), std::abs(high - x.value()))};
}

Bounded rounded(DType type, const Bounded& x, Conversion conversion) {
  using Kind = Bounded::Kind;
  const TypeTraits& traits = traits_of(type);
  const double nominal = round_to(type, x.value(), conversion);
  const Bounded anything(Kind::undecidable, nominal);
  if (x.kind() == Kind::unset || (x.match() == Bounded::Match::bits && nominal == x.value()))
    return x;
  if (!x.is_ordered()) {
    const bool stays = traits.has_nan && (x.kind() == Kind::nan || !conversion.saturates);
    return stays ? x : anything;
  }
  const auto [low, high] = rounded_ends(type, x, conversion);
  if (std::isnan(low) && std::isnan(high) && traits.has_nan && std::isnan(nominal) &&
      std::signbit(low) == std::signbit(high))
    return {nominal};
  if (low != high && !(std::isfinite(low) && std::isfinite(high))) return anything;
  if (!arithmetic().rounds && x.is_finite())
    return {x.value(), std::max(std::abs(x.value() - low), std::abs(high - x.value()))};
  // A bound is symmetric, so only from the middle does it take in no third value.
  return Bounded::between(low, low == high ? low : low / 2 + high / 2, high);
}

Dual rounded(DType type, const Dual& x) { return {rounded(type, x.value), x.tangent}; }
Dual rounded(DType type, const Dual& x, Conversion conversion) {
  return {rounded(type, x.value, conversion), x.tangent};
}

}  // namespace warpcheck
