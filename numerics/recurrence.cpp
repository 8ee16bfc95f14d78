// The gated linear recurrence, bounded as a whole: a bound built one operation at a time would
// reject legal prefix scans.

#include <algorithm>
#include <span>
#include <vector>

#include "warpcheck/matrix.hpp"

namespace warpcheck {
namespace {

/// Bounds one column while its values stay finite.
class ScanBound {
 public:
  struct Past {
    double gate, magnitude;
  };

  /// `history` has room for every step.
  ScanBound(std::span<Past> history, Index channels)
      : steps_(std::ssize(history)), channels_(channels), history_(history.data()) {}

  Bounded advance(const Bounded& gate, const Bounded& input) {
    const Arithmetic& rules = arithmetic();
    const Bounded::Terms terms = input.terms();
    const double gate_error = gate.error(), most = std::abs(gate.value()) + gate_error;
    const double decayed = taken_ == 0 ? 0 : most * history_[taken_ - 1].magnitude;
    const double magnitude = decayed + terms.magnitude;
    peak_ = std::max({peak_, magnitude, terms.magnitude == 0 ? 0 : terms.gain});
    gate_product_ = std::max(1.0, gate_product_) * most;
    terms_ += terms.count;

    // The additions across channels are charged below, but no more of them than there are channels.
    const bool by_channel = channels_ > 1 && terms.count <= channels_ && !terms.truncates;
    carried_ = most * carried_ + std::abs(value_) * gate_error + rules.unit * decayed +
               0x1p-50 * magnitude + (by_channel ? terms.error : input.error());
    if (peak_ != 0) carried_ += 2 * rules.tiny * channels_ * (1 + peak_);
    value_ = gate.value() * value_ + input.value();

    const double across_channels =
        channels_ > 1 ? std::min(channels_, terms_) * rules.unit * magnitude : 0;
    const double error = (1 + 2 * (steps_ + channels_) * rules.unit) *
                         (carried_ + additions(most, magnitude) + across_channels);
    history_[taken_++] = {most, magnitude};
    return Bounded::open_sum(value_, {error, magnitude + error,
                                      std::max({1.0, peak_, gate_product_}), peak_ == 0 ? 0U : 1U});
  }

 private:
  /// The rounding of the additions in any bracketing. The one that joins steps up to j to later
  /// ones errs by no more than a roundoff, nor by more than what those steps still contribute.
  double additions(double gate, double magnitude) const {
    constexpr Index kLookBack = 128;
    const double roundoff = arithmetic().unit * magnitude;
    if (roundoff == 0) return 0;
    double total = 0;
    for (Index j = taken_; j-- > 0;) {
      const double share = std::min(roundoff, history_[j].magnitude * gate);
      // Earlier steps contribute ever less, so this one bounds them all.
      if (share * j < roundoff / 16 || taken_ - j == kLookBack) return total + share * (j + 1);
      total += share;
      gate *= history_[j].gate;
    }
    return total;
  }

  Index steps_, channels_, terms_ = 0, taken_ = 0;
  double value_ = 0, carried_ = 0, peak_ = 0, gate_product_ = 1;
  Past* history_;
};

}  // namespace

Matrix<double> recurrence(const Matrix<double>& gate, const Matrix<double>& input,
                          Index /*channels*/) {
  Matrix<double> x = input;
  for (Index t = 0; t < x.rows(); ++t) {
    for (Index s = 0; s < x.cols(); ++s) x(t, s) += gate(t, s) * (t == 0 ? 0 : x(t - 1, s));
  }
  return x;
}

[[gnu::flatten]] Matrix<Bounded> recurrence(const Matrix<Bounded>& gate,
                                            const Matrix<Bounded>& input, Index channels) {
  Matrix<Bounded> x(input.rows(), input.cols());
  // Step by step across the columns, which do not wait for each other.
  std::vector<ScanBound::Past> history(x.size());
  std::vector<ScanBound> bounds;
  for (Index first = 0; first < x.size(); first += x.rows())
    bounds.emplace_back(std::span(history).subspan(first, x.rows()), std::max<Index>(channels, 1));
  const Bounded start;
  for (Index t = 0; t < x.rows(); ++t) {
    for (Index s = 0; s < x.cols(); ++s) {
      const Bounded& last = t == 0 ? start : x(t - 1, s);
      Bounded& next = x(t, s);
      if (last.is_finite() && gate(t, s).is_finite() && input(t, s).is_finite()) {
        new (&next) Bounded(bounds[s].advance(gate(t, s), input(t, s)));
        continue;
      }
      next = gate(t, s) * last + input(t, s);
      // A prefix scan never multiplies by the first gate, and may turn an infinity into NaN.
      if (t == 0) next = either(next, input(t, s));
      if (next.kind() == Bounded::Kind::infinity)
        next = Bounded(Bounded::Kind::non_finite, next.value());
    }
  }
  return x;
}

Matrix<Dual> recurrence(const Matrix<Dual>& gate, const Matrix<Dual>& input, Index channels) {
  Matrix<Bounded> gates(gate.rows(), gate.cols()), drive(input.rows(), input.cols());
  for (Index k = 0; k < drive.size(); ++k) {
    gates(k) = gate(k).value;
    drive(k) = input(k).value;
  }
  const Matrix<Bounded> values = recurrence(gates, drive, channels);
  // The derivative obeys the same recurrence, driven by the product rule's other term.
  for (Index k = 0; k < drive.size(); ++k) {
    drive(k) = input(k).tangent;
    if (k >= drive.cols()) drive(k) += gate(k).tangent * values(k - drive.cols());
  }
  const Matrix<Bounded> tangents = recurrence(gates, drive, channels);
  Matrix<Dual> x(input.rows(), input.cols());
  for (Index k = 0; k < x.size(); ++k) x(k) = {values(k), tangents(k)};
  return x;
}

}  // namespace warpcheck
