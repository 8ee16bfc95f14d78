#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "numerics/softmax.hpp"
#include "warpcheck/matrix.hpp"

namespace warpcheck {

std::vector<Index> rescalings(const Bounded* logits, Index count) {
  std::vector<double> uppers(count), sorted(count);
  double least = INFINITY, greatest = -INFINITY;
  for (Index k = 0; k < count; ++k) {
    uppers[k] = logits[k].upper();
    if (uppers[k] != -INFINITY) least = std::min(least, uppers[k]);
    greatest = std::max(greatest, uppers[k]);
  }
  // Buckets, since sorting and searching the whole row costs more than all its exponentials.
  const Index last = 4 * count;
  const double scale = last / (greatest - least);
  const auto bucket_of = [&](double x) -> Index {
    return x > least ? std::min<double>(last, (x - least) * scale) : 0;
  };
  std::vector<Index> starts(last + 2);
  for (const double upper : uppers) ++starts[bucket_of(upper)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const double upper : uppers) sorted[--starts[bucket_of(upper)]] = upper;
  const auto bucket_with = [&](double x) {
    const Index bucket = bucket_of(x);
    return std::span(sorted.begin() + starts[bucket], sorted.begin() + starts[bucket + 1]);
  };
  for (Index k = 0; k < count;) {
    const std::span<double> bucket = bucket_with(sorted[k]);
    if (bucket.size() > 1) std::ranges::sort(bucket);
    k += std::ssize(bucket);
  }
  std::vector<Index> larger(count);
  for (Index k = 0; k < count; ++k) {
    const double lower = logits[k].lower();
    larger[k] = sorted.data() + count -
                std::to_address(std::ranges::upper_bound(bucket_with(lower), lower));
  }
  return larger;
}

namespace {

/// e^(logit − peak), where the implementation's own peak makes the exponent 0 or less.
Bounded softmax_weight(const Bounded& logit, const Bounded& peak, Index rescaled) {
  const Arithmetic& rules = arithmetic();
  if (!logit.is_finite()) return {};
  const double shifted = logit.value() - peak.value();
  double error = logit.error() + peak.error() + rules.unit * std::abs(shifted);
  // Fast math may scale the logit and the peak by log2(e) before it subtracts them.
  if (rules.has_fast_exp())
    error +=
        2 * rules.unit * (std::abs(logit.value()) + std::abs(peak.value()) + 2 * std::abs(shifted));
  // Multiplying by e^0 is one more rescaling; each costs an exponential and a product.
  const double slack = std::expm1((2 * kFunctionUlps + 1) * rules.unit * (rescaled + 1));
  return Bounded::between(std::exp(shifted - error) * (1 - slack) - rules.tiny, std::exp(shifted),
                          std::exp(std::min(shifted + error, 0.0)) * (1 + slack) + rules.tiny);
}

void softmax_row(const Bounded* logits, Index count, Bounded* probabilities) {
  Bounded peak = logits[0];
  for (Index k = 1; k < count; ++k) peak = maximum(peak, logits[k]);
  const bool known =
      std::all_of(logits, logits + count, [](const Bounded& x) { return x.is_ordered(); });
  if (!known || !peak.is_finite()) {
    // An infinite peak gives ∞ − ∞, but one that only may overflow decides nothing.
    const bool nan = (known && peak.is_ordered()) || peak.kind() == Bounded::Kind::nan;
    std::fill_n(probabilities, count,
                Bounded(nan ? Bounded::Kind::nan : Bounded::Kind::undecidable, NAN));
    return;
  }
  const std::vector<Index> rescaled = rescalings(logits, count);
  Bounded total;
  for (Index k = 0; k < count; ++k)
    total += probabilities[k] = softmax_weight(logits[k], peak, rescaled[k]);
  // The peak's own weight is about 1, so a probability is finite however loose the logits are.
  const bool tight = total.error() < total.value() / 2;
  for (Index k = 0; k < count; ++k) {
    Bounded& p = probabilities[k];
    p = tight ? (p / total).closed()
              : Bounded::between(0, p.value() / total.value(), 2 * p.upper());
  }
}

}  // namespace

Matrix<double> softmax(const Matrix<double>& logits) {
  Matrix<double> probabilities = logits;
  for (Index row = 0; row < logits.rows(); ++row) {
    double peak = -INFINITY, total = 0;
    for (Index k = 0; k < logits.cols(); ++k) peak = maximum(peak, logits(row, k));
    for (Index k = 0; k < logits.cols(); ++k)
      total += probabilities(row, k) = std::exp(logits(row, k) - peak);
    for (Index k = 0; k < logits.cols(); ++k) probabilities(row, k) /= total;
  }
  return probabilities;
}

Matrix<Bounded> softmax(const Matrix<Bounded>& logits) {
  Matrix<Bounded> probabilities(logits.rows(), logits.cols());
  for (Index row = 0; row < logits.rows() && logits.cols() != 0; ++row) {
    softmax_row(&logits(row, 0), logits.cols(), &probabilities(row, 0));
  }
  return probabilities;
}

Matrix<Dual> softmax(const Matrix<Dual>& logits) {
  Matrix<Bounded> values(logits.rows(), logits.cols());
  for (Index k = 0; k < values.size(); ++k) values(k) = logits(k).value;
  const Matrix<Bounded> p = softmax(values);
  Matrix<Dual> probabilities(p.rows(), p.cols());
  for (Index row = 0; row < p.rows(); ++row) {
    Bounded mean;
    for (Index k = 0; k < p.cols(); ++k) mean += p(row, k) * logits(row, k).tangent;
    for (Index k = 0; k < p.cols(); ++k) {
      probabilities(row, k) = {p(row, k), p(row, k) * (logits(row, k).tangent - mean)};
    }
  }
  return probabilities;
}

}  // namespace warpcheck
