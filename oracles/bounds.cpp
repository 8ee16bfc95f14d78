#include "oracles/bounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/stored_reals.hpp"
#include "oracles/mismatch.hpp"
#include "oracles/ordering.hpp"
#include "oracles/reference_memo.hpp"
#include "support/text.hpp"

namespace warpcheck::oracles {
namespace {

using Kind = Bounded::Kind;

struct Interval {
  double low, high;
};

/// A narrow result is the rounding of a legal float32 one. Adding a relative error for the rounding
/// instead would let truncation pass.
Interval legal_results(double value, double error, DType type, bool narrows) {
  const Interval wide{value - error, value + error};
  if (!narrows) return wide;
  return {round_to(type, type == DType::f8e8m0 ? std::max(wide.low, 0.0) : wide.low),
          round_to(type, wide.high)};
}

bool is_narrowed(DType type) { return format_of(type).digits < arithmetic().digits; }

Interval legal_results(const Bounded& expected, DType type) {
  return legal_results(expected.value(), expected.error(), type, is_narrowed(type));
}

bool same_bits(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

Mismatch::Rule rule_for(const Bounded& expected) {
  if (expected.kind() == Kind::non_finite) return Mismatch::Rule::non_finite;
  if (expected.match() == Bounded::Match::bits) return Mismatch::Rule::same_bits;
  const bool is_fixed = expected.match() == Bounded::Match::exact || expected.error() == 0;
  return is_fixed ? Mismatch::Rule::exactly : Mismatch::Rule::within;
}

Mismatch real_mismatch(Element element, DType type, double got, const Bounded& expected) {
  const Mismatch::Rule rule = rule_for(expected);
  const double due =
      rule == Mismatch::Rule::exactly ? round_to(type, expected.value()) : expected.value();
  Mismatch mismatch = mismatch_of(std::move(element), type, rule, {got}, {due});
  if (rule != Mismatch::Rule::within) return mismatch;
  mismatch.allowed = allowed_error(expected, type);
  if (const auto [low, high] = legal_results(expected, type); is_narrow(type))
    mismatch.range = {{low}, {high}};
  return mismatch;
}

/// What is learnt from the elements of one output.
class OutputTally {
 public:
  OutputTally(const TensorSpec& tensor, const View& view, Evidence& evidence)
      : tensor_(tensor),
        shape_(view.shape),
        evidence_(evidence),
        narrows_(is_narrowed(tensor.dtype)) {}

  void add_undecidable() { ++evidence_.undecidable; }

  [[gnu::always_inline]] void add(Index k, const Bounded& expected, double got) {
    if (expected.kind() == Kind::undecidable) return add_undecidable();
    if (expected.is_finite() && expected.match() == Bounded::Match::value) {
      const double error = expected.error();
      const Interval legal = legal_results(expected.value(), error, tensor_.dtype, narrows_);
      const double allowed = std::max(legal.high - expected.value(), expected.value() - legal.low);
      const double off = std::abs(got - expected.value());
      count(legal, allowed, std::abs(expected.value()));
      const bool is_legal = got >= legal.low && got <= legal.high;  // False for NaN.
      if (!is_legal)
        return reject(k, off, allowed,
                      [&] { return real_mismatch(element(k), tensor_.dtype, got, expected); });
      if (error > 0 && !is_narrow(tensor_.dtype))
        ++evidence_.bound_used[static_cast<int>(std::min(9.0, 10 * off / allowed))];
      return;
    }
    count(std::isnan(expected.value()) ? Interval{INFINITY, -INFINITY}
                                       : Interval{expected.value(), expected.value()},
          0, 0);
    if (!accepts(expected, tensor_.dtype, got))
      reject(k, INFINITY, 0,
             [&] { return real_mismatch(element(k), tensor_.dtype, got, expected); });
  }

  void add(Index k, std::int64_t low, std::int64_t high, std::int64_t got) {
    count({static_cast<double>(low), static_cast<double>(high)}, static_cast<double>(high - low),
          std::abs(static_cast<double>(low)));
    if (got >= low && got <= high) return;
    reject(k, INFINITY, 0, [&] {
      Mismatch mismatch =
          mismatch_of(element(k), tensor_.dtype, Mismatch::Rule::exactly, {got}, {low});
      if (low == high) return mismatch;
      mismatch.rule = Mismatch::Rule::between;
      mismatch.allowed = static_cast<double>(high - low);
      mismatch.range = {{low}, {high}};
      return mismatch;
    });
  }

  Index judged() const { return judged_; }
  Index wrong() const { return wrong_; }
  /// Zeros would have passed, or some other constant.
  bool vacuous() const {
    return common_.low <= common_.high && (judged_ != 1 || (common_.low <= 0 && common_.high >= 0));
  }

  void add_to(Failure& failure) const {
    if (failure.worst) return failure.others.push_back(worst_);
    failure.map = mapper_->map();
    failure.worst = worst_;
    if (first_ != worst_) failure.first = first_;
  }

 private:
  void count(Interval legal, double allowed, double size) {
    ++judged_;
    ++evidence_.elements;
    common_ = {std::max(common_.low, legal.low), std::min(common_.high, legal.high)};
    // The limits rise, so they can be counted with no branch, which would be a toss-up.
    std::size_t bin = 1;
    double limit = 1e-6 * size;
#pragma GCC unroll 6
    for (int k = 0; k < 6; ++k, limit *= 10) bin += allowed >= limit ? 1 : 0;
    ++evidence_.tightness[allowed == 0 ? 0 : bin];
  }

  Element element(Index k) const { return element_at(tensor_.name, shape_, k); }

  [[gnu::noinline, gnu::cold]] void reject(Index k, double off, double allowed, auto mismatch) {
    const double excess = std::isnan(off) ? INFINITY : off / std::max(allowed, 1e-300);
    if (wrong_ == 0) mapper_.emplace(tensor_.name, shape_);
    mapper_->mark(k);
    if (wrong_++ != 0 && !(excess > worst_excess_)) return;
    worst_excess_ = excess;
    worst_ = mismatch();
    if (wrong_ == 1) first_ = worst_;
  }

  const TensorSpec& tensor_;
  Shape shape_;
  Evidence& evidence_;
  bool narrows_;
  Index judged_ = 0, wrong_ = 0;
  Interval common_{-INFINITY, INFINITY};
  double worst_excess_ = 0;
  Mismatch first_, worst_;
  std::optional<ErrorMapper> mapper_;
};

void tally_output(OutputTally& tally, DType type, const View& view,
                  const Evaluation<Bounded>::Values& expected, const std::byte* got) {
  if (is_real(type)) {
    return for_each_real(type, view, got,
                         [&](Index k, double value) { tally.add(k, expected.reals(k), value); });
  }
  view.for_each([&](Index k, Index at) {
    // A key that may be anything may take any place.
    if (expected.is_ranked &&
        expected.keys(k / expected.integers.cols(), expected.integers(k)).kind() ==
            Kind::undecidable)
      return tally.add_undecidable();
    const auto range = expected.allowed.find(k);
    if (range != expected.allowed.end() && range->second.is_everything())
      return tally.add_undecidable();
    tally.add(k, expected.integers(k),
              range == expected.allowed.end() ? expected.integers(k) : range->second.high,
              load_integer(type, got, at));
  });
}

}  // namespace

bool accepts(const Bounded& expected, DType type, double got) {
  // Bits can only be kept by a type that holds them; a narrower one rounds.
  const bool fits = !expected.is_finite() || round_to(type, expected.value()) == expected.value();
  if (expected.match() == Bounded::Match::bits && fits) return same_bits(got, expected.value());
  switch (expected.kind()) {
    case Kind::finite:
      break;
    case Kind::infinity:
      return got == expected.value();
    case Kind::nan:
      return std::isnan(got);
    case Kind::non_finite:
      return !std::isfinite(got);
    case Kind::undecidable:
      return true;
    case Kind::unset:
      return false;
  }
  if (expected.match() == Bounded::Match::exact) {
    const double value = expected.value();
    return same_bits(got, round_to(type, value)) ||
           (std::abs(value) < arithmetic().tiny && same_bits(got, std::copysign(0, value)));
  }
  const auto [low, high] = legal_results(expected, type);
  return got >= low && got <= high;
}

double allowed_error(const Bounded& expected, DType type) {
  if (!expected.is_finite()) return expected.error();
  const auto [low, high] = legal_results(expected, type);
  return std::max(std::abs(high - expected.value()), std::abs(expected.value() - low));
}

Verdict judge_values(const Case& test, const Call& call, const Memory& before,
                     const Memory& after) {
  const Contract& contract = call.contract();
  const auto reference = ReferenceMemo::evaluate(test, call, before, after);
  const Evaluation<Bounded>& evaluation = *reference;
  const ArithmeticScope scope(contract.legal_arithmetic());

  Verdict verdict{.vacuous = true};
  Index wrong = 0;
  for (const int i : contract.value_tensors()) {
    const TensorSpec& tensor = contract.tensor(i);
    const View view = contract.view(call, i);
    if (!tensor.is_written() || view.is_null()) continue;
    if (!evaluation.decidable()) {
      verdict.evidence.undecidable += view.count();
      continue;
    }
    const auto& expected = evaluation.values(i);
    if (expected.is_ranked && wrong == 0) {
      Integers chosen(expected.integers.rows(), expected.integers.cols());
      view.for_each([&](Index k, Index at) {
        chosen(k) = load_integer(tensor.dtype, after[view.buffer].data(), at);
      });
      if (auto failure = judge_ranking(tensor, chosen, expected.keys))
        return Verdict::failing(std::move(*failure));
    }
    OutputTally tally(tensor, view, verdict.evidence);
    tally_output(tally, tensor.dtype, view, expected, after[view.buffer].data());
    verdict.vacuous &= tally.vacuous();
    if (tally.wrong() == 0) continue;
    tally.add_to(verdict.failure);
    wrong += tally.wrong();
  }
  if (wrong != 0) {
    verdict.kind = Verdict::Kind::fail;
    verdict.failure.kind = Failure::Kind::value;
    verdict.failure.summary =
        fmt::format("{} of {} {}", wrong, count_of(verdict.evidence.elements, "output"),
                    wrong == 1 ? "exceeds its bound" : "exceed their bounds");
    return verdict;
  }
  const auto& [asked, unmet, first_unmet] = evaluation.predicates();
  if (asked == 0 || !evaluation.decidable()) return verdict;
  verdict.evidence.elements += asked;
  verdict.vacuous = false;
  if (unmet != 0) {
    verdict.kind = Verdict::Kind::fail;
    verdict.failure =
        Failure::of(Failure::Kind::claim, fmt::format("{} of {} not met, first \"{}\"", unmet,
                                                      count_of(asked, "condition"), first_unmet));
  }
  return verdict;
}

}  // namespace warpcheck::oracles
