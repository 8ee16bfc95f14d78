#pragma once

#include <vector>

#include "warpcheck/matrix.hpp"

namespace warpcheck {

/// For each weight, how often an online softmax can rescale it: once for each larger logit.
/// All must be ordered.
std::vector<Index> rescalings(const Bounded* logits, Index count);

template <typename S>
struct Normalised {
  Matrix<S> weights, logsumexps;
};

/// The softmax and log-sum-exp of each row as attention kernels compute them: online, in base 2 or
/// e, and from parts of the row that are joined by their own log-sum-exps. A row of nothing but −∞
/// has weights of 0.
Normalised<double> normalise_rows(const Matrix<double>& logits);
Normalised<Bounded> normalise_rows(const Matrix<Bounded>& logits);
Normalised<Dual> normalise_rows(const Matrix<Dual>& logits);

/// How far e^(logit − shift) may be off in its exponent, beyond the errors of the two. Each may be
/// scaled by log₂e, or pass through a stored log-sum-exp, and `__expf` errs with their difference.
inline double exponent_error(double logit, double shift) {
  return arithmetic().unit *
         (8 * std::max(std::abs(logit), std::abs(shift)) + 6 * std::abs(logit - shift));
}

}  // namespace warpcheck
