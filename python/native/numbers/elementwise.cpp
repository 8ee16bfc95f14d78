#include "elementwise.hpp"

#include <map>
#include <string>

#include "warpcheck/functions.hpp"

namespace warpcheck::numbers {
namespace {

using Kind = Bounded::Kind;
using Operands = std::span<const Handles>;

/// Like `either`, but from the middle, so that a choice of 0 or 1 does not take in −1.
Bounded hull(const Bounded& a, const Bounded& b) {
  if (!a.is_finite() || !b.is_finite() || a.value() == b.value()) return either(a, b);
  return spanning(std::min(a.lower(), b.lower()), std::max(a.upper(), b.upper()))
      .never_negative(!a.may_be_negative() && !b.may_be_negative());
}

/// `x`, which may be off by the size of `by` more.
Bounded widened(const Bounded& x, const Bounded& by) {
  if (!x.is_finite()) return x;
  if (!by.is_finite()) return Bounded(Kind::undecidable, x.value());
  return {x.value(), x.error() + std::abs(by.value()) + by.error()};
}

/// A factor that is moved into a sum rounds anew with each term, but the error that it brings
/// along is the same for all. Charging that to each term too would bound (x − mean)·rstd so
/// loosely that a one-pass variance passed.
Bounded scaled_sum(const Bounded& sum, const Bounded& factor) {
  constexpr double kUnitsWithEachTerm = 32;
  Bounded::Terms own = factor.terms();
  const double varying = kUnitsWithEachTerm * arithmetic().unit * std::abs(factor.value());
  if (!(own.error > varying) || varying == 0 || own.is_latent) return sum * factor;
  const double common = own.error;
  own.error = varying;
  const Bounded product = sum * Bounded::open_sum(factor.value(), own);
  if (!product.is_finite()) return product;
  Bounded::Terms terms = product.terms();
  const double carried = common * (std::abs(sum.value()) + sum.distributed_error());
  terms.error += carried;
  terms.magnitude += carried;
  return Bounded::open_sum(product.value(), terms);
}

Bounded product(const Bounded& a, const Bounded& b) {
  if (!a.is_finite() || !b.is_finite()) return a * b;
  const std::uint32_t left = a.terms().count, right = b.terms().count;
  if (left > 1 && right == 1) return scaled_sum(a, b);
  return left == 1 && right > 1 ? scaled_sum(b, a) : a * b;
}

/// Past the range PyTorch gives NaN or an infinity, and the hardware saturates.
template <DType kType>
Bounded converted(const Bounded& x) {
  return either(rounded(kType, x, {}), rounded(kType, x, {.saturates = true}));
}

template <Bounded (*kFunction)(const Bounded&), Reading kReading = Reading::closed>
void unary(Arena& arena, Operands operands) {
  for_each<1>(operands, [&](auto x) { arena.add(kFunction(arena.read(x[0], kReading))); });
}

template <Bounded (*kFunction)(const Bounded&, const Bounded&), Reading kReading = Reading::closed>
void binary(Arena& arena, Operands operands) {
  for_each<2>(operands, [&](auto x) {
    arena.add(kFunction(arena.read(x[0], kReading), arena.read(x[1], kReading)));
  });
}

void multiply(Arena& arena, Operands operands) {
  for_each<2>(operands, [&](auto x) {
    const Bounded a = arena.read(x[0]);
    // A square is known by its address, and is never negative.
    arena.add(x[0] == x[1] ? a * a : product(a, arena.read(x[1])));
  });
}

/// For formulas that agree on where a result is no number, but not on which.
Bounded any_non_finite(const Bounded& x) {
  const bool is_definite = x.kind() == Kind::infinity || x.kind() == Kind::nan;
  return is_definite ? Bounded(Kind::non_finite, x.value()) : x;
}

Bounded same(const Bounded& x) { return x; }
Bounded closed(const Bounded& x) { return x.closed(); }
Bounded negated(const Bounded& x) { return -x; }
Bounded subtracted(const Bounded& a, const Bounded& b) { return added(a, -b); }
Bounded as_float32(const Bounded& x) { return maybe_rounded(DType::f32, x, Reading::closed); }
Bounded gelu_by_erf(const Bounded& x) { return gelu(x, GeluForm::erf); }
Bounded gelu_by_tanh(const Bounded& x) { return gelu(x, GeluForm::tanh); }

const std::map<std::string_view, void (*)(Arena&, Operands)> kFunctions = {
    {"abs", unary<abs>},
    {"add", binary<added, Reading::open>},
    {"any_non_finite", unary<any_non_finite>},
    {"by_terms", unary<same, Reading::by_terms>},
    {"closed", unary<closed>},
    {"cos", unary<cos>},
    {"elu", unary<elu>},
    {"erf", unary<erf>},
    {"exp", unary<exp>},
    {"exp2", unary<exp2>},
    {"expm1", unary<expm1>},
    {"float32", unary<as_float32>},
    {"float8_e4m3fn", unary<converted<DType::f8e4m3>>},
    {"float8_e5m2", unary<converted<DType::f8e5m2>>},
    {"gelu_erf", unary<gelu_by_erf>},
    {"gelu_tanh", unary<gelu_by_tanh>},
    {"hull", binary<hull>},
    {"log", unary<log>},
    {"log1p", unary<log1p>},
    {"log2", unary<log2>},
    {"maximum", binary<maximum>},
    {"minimum", binary<minimum>},
    {"mul", multiply},
    {"neg", unary<negated, Reading::open>},
    {"pow", binary<pow>},
    {"reciprocal", unary<reciprocal>},
    {"sigmoid", unary<sigmoid>},
    {"sin", unary<sin>},
    {"softplus", unary<softplus>},
    {"sqrt", unary<sqrt>},
    {"sub", binary<subtracted, Reading::open>},
    {"tanh", unary<tanh>},
    {"widened", binary<widened>},
};

}  // namespace

Bounded spanning(double low, double high) {
  if (low == high || (std::isnan(low) && std::isnan(high))) return {low};
  if (!std::isfinite(low) || !std::isfinite(high)) return Bounded(Kind::undecidable);
  return Bounded::between(low, low / 2 + high / 2, high);
}

void apply(Arena& arena, std::string_view function, Operands operands) {
  const auto found = kFunctions.find(function);
  if (found == kFunctions.end())
    throw std::invalid_argument("no function is called " + std::string(function));
  found->second(arena, operands);
}

bool compare(const Arena& arena, std::string_view relation, Operands operands, bool opens_ties,
             std::int64_t* truths) {
  const bool is_strict = relation == "lt", is_equality = relation == "eq";
  bool has_near_tie = false;
  for_each<2>(operands, [&](auto x) {
    const Bounded a = arena.read(x[0]), b = arena.read(x[1]);
    const Truth truth = is_strict ? a < b : is_equality ? a == b : a <= b;
    const bool is_open =
        truth.certain != truth.possible || (opens_ties && !(a < b).certain && !(b < a).certain);
    has_near_tie |= is_open;
    if (is_open)
      *truths++ = truth.nominal ? kLikelyTrue : kLikelyFalse;
    else
      *truths++ = truth.certain ? 1 : 0;
  });
  return has_near_tie;
}

void choose(Arena& arena, Operands operands, Handle* chosen) {
  for_each<3>(operands, [&](auto x) {
    const auto [truth, yes, no] = x;
    if (truth == 0 || truth == 1)
      *chosen++ = truth == 1 ? yes : no;
    else
      *chosen++ = arena.add(hull(arena.read(yes), arena.read(no)));
  });
}

}  // namespace warpcheck::numbers
