#include <algorithm>
#include <span>

#include "numerics/softmax.hpp"

namespace warpcheck {
namespace {

/// In roundoffs: an exponential and a product; and the logarithms, exponentials and divisions that
/// join the parts of a row, whose logarithms err with their size.
constexpr double kRescalingUnits = 2 * kFunctionUlps + 1, kJoiningUnits = 40, kLogarithmUnits = 16;

/// Sets the weights of one row, and returns its log-sum-exp. The peak cancels, so its error is not
/// charged to the other weights.
Bounded normalise_row(std::span<const Bounded> logits, std::span<Bounded> weights) {
  using Kind = Bounded::Kind;
  const auto give_up = [&](Kind kind) {
    std::ranges::fill(weights, Bounded(kind == Kind::nan ? kind : Kind::undecidable, NAN));
    return Bounded(kind, NAN);
  };
  for (const Kind kind : {Kind::unset, Kind::nan, Kind::undecidable, Kind::non_finite}) {
    if (std::ranges::count(logits, kind, &Bounded::kind) != 0)
      return give_up(kind == Kind::non_finite ? Kind::undecidable : kind);
  }
  double peak = -INFINITY;
  for (const Bounded& logit : logits) peak = std::max(peak, logit.value());
  if (peak == INFINITY) return give_up(Kind::non_finite);
  if (peak == -INFINITY) return {peak};

  const Arithmetic& rules = arithmetic();
  const double count = std::ranges::count_if(logits, &Bounded::is_finite);
  const double joining = (kJoiningUnits + kLogarithmUnits * std::log(count)) * rules.unit;
  const std::vector<Index> rescaled = rescalings(logits.data(), std::ssize(logits));
  std::vector<std::pair<double, double>> terms(logits.size());
  double total = 0, spread = 0;
  for (std::size_t k = 0; k < logits.size(); ++k) {
    if (!logits[k].is_finite()) continue;
    const double shifted = logits[k].value() - peak, weight = std::exp(shifted);
    const double off = logits[k].error() + exponent_error(logits[k].value(), peak) +
                       kRescalingUnits * rules.unit * (rescaled[k] + 1) + joining;
    terms[k] = {weight, std::exp(shifted + off) - weight + rules.tiny};
    total += weight;
    spread += terms[k].second;
  }
  // Beyond that the logits are too large or too loose to say which of them wins.
  const double relative = spread / total + count * rules.unit;
  if (!(relative < 0.25)) return give_up(Kind::undecidable);
  for (std::size_t k = 0; k < logits.size(); ++k) {
    if (!logits[k].is_finite()) continue;
    const auto [weight, error] = terms[k];
    weights[k] =
        Bounded(weight / total, (error + weight * relative) / total / (1 - relative) + rules.tiny);
  }
  return {peak + std::log(total), relative / (1 - relative)};
}

}  // namespace

Normalised<double> normalise_rows(const Matrix<double>& logits) {
  Normalised<double> rows{softmax(logits), Matrix<double>(logits.rows(), 1)};
  for (Index row = 0; row < logits.rows(); ++row) {
    double peak = -INFINITY, total = 0;
    for (const double logit : logits.row(row)) peak = maximum(peak, logit);
    for (const double logit : logits.row(row)) total += std::exp(logit - peak);
    rows.logsumexps(row) = std::isinf(peak) ? peak : peak + std::log(total);
    if (peak == -INFINITY) rows.weights.row(row).setZero();
  }
  return rows;
}

Normalised<Bounded> normalise_rows(const Matrix<Bounded>& logits) {
  const Index cols = logits.cols();
  Normalised<Bounded> rows{Matrix<Bounded>::Zero(logits.rows(), cols),
                           Matrix<Bounded>(logits.rows(), 1)};
  for (Index row = 0; row < logits.rows(); ++row) {
    rows.logsumexps(row) = normalise_row(std::span(logits.data() + row * cols, cols),
                                         std::span(rows.weights.data() + row * cols, cols));
  }
  return rows;
}

Normalised<Dual> normalise_rows(const Matrix<Dual>& logits) {
  Matrix<Bounded> values(logits.rows(), logits.cols());
  for (Index k = 0; k < values.size(); ++k) values(k) = logits(k).value;
  const auto [weights, logsumexps] = normalise_rows(values);
  Normalised<Dual> rows{logits, Matrix<Dual>(logits.rows(), 1)};
  for (Index row = 0; row < logits.rows(); ++row) {
    Bounded mean;
    for (Index k = 0; k < logits.cols(); ++k) mean += weights(row, k) * logits(row, k).tangent;
    for (Index k = 0; k < logits.cols(); ++k)
      rows.weights(row, k) = {weights(row, k), weights(row, k) * (logits(row, k).tangent - mean)};
    rows.logsumexps(row) = {logsumexps(row), mean};
  }
  return rows;
}

Matrix<double> row_logsumexps(const Matrix<double>& logits) {
  return normalise_rows(logits).logsumexps;
}
Matrix<Bounded> row_logsumexps(const Matrix<Bounded>& logits) {
  return normalise_rows(logits).logsumexps;
}
Matrix<Dual> row_logsumexps(const Matrix<Dual>& logits) {
  return normalise_rows(logits).logsumexps;
}

}  // namespace warpcheck
