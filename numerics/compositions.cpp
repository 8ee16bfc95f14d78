// Primitives that are formulas over the others, and so are written once for the three scalars.

#include <numbers>

#include "numerics/scalars.hpp"
#include "warpcheck/matrix.hpp"

namespace warpcheck {
namespace {

template <typename S>
S gelu_of(const S& argument, GeluForm form) {
  // For tanh by way of exp or of sigmoid, whose error does not shrink with the result.
  constexpr double kOtherFormUnits = 12;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kCubic = 0.044715;
  const S x = scalars::widened(argument, 0);
  // The formulas give ∞·0 there, where the limit is 0.
  if (value_of(x) == -INFINITY) return unspecified(S(0));
  if (value_of(x) == INFINITY) return x;
  const S odd = form == GeluForm::erf ? erf(x * S(std::numbers::sqrt2 / 2))
                                      : tanh(S(kSlope) * x * (S(1) + S(kCubic) * x * x));
  const double other_forms = form == GeluForm::tanh ? 2 * kOtherFormUnits * arithmetic().unit : 0;
  return scalars::widened(S(0.5) * x * (S(1) + scalars::widened(odd, other_forms)), 0);
}

template <typename S>
Matrix<S> variance_of(const Matrix<S>& x) {
  Matrix<S> variances(x.rows(), 1);
  const S count(static_cast<double>(x.cols()));
  for (Index row = 0; row < x.rows(); ++row) {
    S sum(0), squares(0), deviations(0);
    for (Index k = 0; k < x.cols(); ++k) sum += x(row, k);
    const S mean = scalars::widened(sum / count, 0);
    for (Index k = 0; k < x.cols(); ++k) {
      const S term = scalars::widened(x(row, k), 0), deviation = term - mean;
      deviations += deviation * deviation;
      if (arithmetic().one_pass_variance) squares += term * term;
    }
    variances(row) = deviations / count;
    if (arithmetic().one_pass_variance)
      variances(row) = either(variances(row), squares / count - mean * mean);
  }
  return variances;
}

}  // namespace

double gelu(double x, GeluForm form) { return gelu_of(x, form); }
Bounded gelu(const Bounded& x, GeluForm form) { return gelu_of(x, form); }
Dual gelu(const Dual& x, GeluForm form) { return gelu_of(x, form); }

Matrix<double> row_variances(const Matrix<double>& x) { return variance_of(x); }
Matrix<Bounded> row_variances(const Matrix<Bounded>& x) { return variance_of(x); }
Matrix<Dual> row_variances(const Matrix<Dual>& x) { return variance_of(x); }

}  // namespace warpcheck
