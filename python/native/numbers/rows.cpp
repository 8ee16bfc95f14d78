#include "rows.hpp"

#include <algorithm>
#include <string>

#include "elementwise.hpp"
#include "numerics/softmax.hpp"
#include "warpcheck/matrix.hpp"

namespace warpcheck::numbers {
namespace {

void require_rank(const Handles& handles, std::size_t rank) {
  if (handles.shape.size() != rank) throw std::invalid_argument("an operand has the wrong rank");
}

/// Fills `matrix` from the last two axes, starting at `offset`.
void gather(const Arena& arena, const Handles& from, Index offset, Matrix<Bounded>& matrix) {
  const Index down = from.strides.end()[-2], across = from.strides.back();
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j)
      matrix(i, j) = arena.read(from.data[offset + i * down + j * across]);
  }
}

void fold_rows(Arena& arena, const Handles& rows, bool running, const Bounded& start, auto combine,
               auto finish) {
  for (Index i = 0; i < rows.shape[0]; ++i) {
    Bounded result = start;
    for (Index j = 0; j < rows.shape[1]; ++j) {
      const Handle handle = rows.data[i * rows.strides[0] + j * rows.strides[1]];
      const Bounded x = arena.read(handle, Reading::open);
      result = j == 0 ? x : combine(result, x);
      if (running) arena.add(finish(result));
    }
    if (!running) arena.add(finish(result));
  }
}

/// A sum of one term has met no accumulator.
Bounded as_accumulated(const Bounded& sum) {
  return sum.is_finite() && sum.terms().count <= 1 ? sum : accumulated(sum);
}

/// The softmax of logits that were held in 16 bits, and are too loose for a bound of the first
/// order. A weight is greatest where its own logit is high and every other is low. So a large
/// logit still demands a weight from 0 to 1, and not NaN. False if even that is not known.
bool add_loose_softmax(Arena& arena, const Matrix<Bounded>& logits) {
  // Each weight may be rescaled once for every other, and the parts of a row may be joined.
  constexpr double kUnitsPerLogit = 8, kJoiningUnits = 400, kLoose = 1.0 / 64, kWidest = 300;
  const Arithmetic& rules = arithmetic();
  double peak = -INFINITY, loosest = 0;
  for (const Bounded& x : logits.row(0)) {
    if (!x.is_ordered() || x.value() == INFINITY) return false;
    peak = std::max(peak, x.upper());
  }
  for (const Bounded& x : logits.row(0)) {
    if (x.upper() > peak - kWidest) loosest = std::max(loosest, x.error());
  }
  const double own = 2 * exponent_error(peak, peak) +
                     (kUnitsPerLogit * logits.cols() + kJoiningUnits) * rules.unit;
  if (!(loosest > kLoose && loosest < kWidest && own < 0.25)) return false;
  const auto reach = [&](const Bounded& x) {
    return x.is_finite() ? x.error() + exponent_error(x.value(), peak) : 0;
  };
  double least = 0, most = 0;
  for (const Bounded& x : logits.row(0)) {
    least += std::exp(x.value() - reach(x) - peak);
    most += std::exp(x.value() + reach(x) - peak);
  }
  const double slack = std::exp(own), cancelled = 0x1p-52 * logits.cols();
  for (const Bounded& x : logits.row(0)) {
    const double low = std::exp(x.value() - reach(x) - peak);
    const double high = std::exp(x.value() + reach(x) - peak);
    const double lowest = low / (low + most * (1 + cancelled) - high) / slack;
    const double highest = high / (high + std::max(least * (1 - cancelled) - low, 0.0)) * slack;
    arena.add(x.is_finite() ? spanning(std::max(lowest - rules.tiny, 0.0), highest + rules.tiny)
                            : Bounded());
  }
  arena.add(spanning(peak + std::log(least) - own, peak + std::log(most) + own));
  return true;
}

}  // namespace

void fold(Arena& arena, std::string_view function, const Handles& rows, bool running) {
  require_rank(rows, 2);
  const auto plus = [](const Bounded& a, const Bounded& b) { return added(a, b); };
  const auto greater = [](const Bounded& a, const Bounded& b) { return maximum(a, b); };
  if (function == "sum") {
    const Bounded no_terms = arena.read(kSkipped);
    return fold_rows(arena, rows, running, no_terms, plus, as_accumulated);
  }
  if (function == "prod")
    return fold_rows(arena, rows, running, 1, std::multiplies(), std::identity());
  if (function == "max")
    return fold_rows(arena, rows, running, -INFINITY, greater, std::identity());
  throw std::invalid_argument("no fold is called " + std::string(function));
}

void normalise(Arena& arena, const Handles& rows) {
  using Kind = Bounded::Kind;
  require_rank(rows, 2);
  Matrix<Bounded> logits(1, rows.shape[1]);
  for (Index i = 0; i < rows.shape[0]; ++i) {
    gather(arena, rows, i * rows.strides[0], logits);
    if (add_loose_softmax(arena, logits)) continue;
    const auto [weights, logsumexps] = normalise_rows(logits);
    const Bounded& total = logsumexps(0);
    // An infinite peak is subtracted from itself.
    const bool is_nan = total.kind() == Kind::infinity || total.kind() == Kind::non_finite;
    for (const Bounded& weight : weights.row(0))
      arena.add(is_nan ? Bounded(NAN) : weight.never_negative());
    arena.add(total);
  }
}

void multiply_batches(Arena& arena, const Handles& left, const Handles& right) {
  require_rank(left, 3);
  require_rank(right, 3);
  if (left.shape[0] != right.shape[0] || left.shape[2] != right.shape[1])
    throw std::invalid_argument("the shapes of two matrices do not fit");
  Matrix<Bounded> a(left.shape[1], left.shape[2]), b(right.shape[1], right.shape[2]);
  for (Index batch = 0; batch < left.shape[0]; ++batch) {
    gather(arena, left, batch * left.strides[0], a);
    gather(arena, right, batch * right.strides[0], b);
    const Matrix<Bounded> result = matmul(a, b);
    for (Index k = 0; k < result.size(); ++k) arena.add(result(k));
  }
}

void sum_by_place(Arena& arena, std::span<const Handles> operands, std::int64_t count) {
  std::vector<Bounded> sums(count);
  std::vector<bool> is_begun(count);
  for_each<2>(operands, [&](auto x) {
    const auto [place, handle] = x;
    if (place < 0) return;
    const Bounded term = arena.read(handle, Reading::open);
    sums.at(place) = is_begun.at(place) ? added(sums[place], term) : term;
    is_begun[place] = true;
  });
  for (const Bounded& sum : sums) arena.add(as_accumulated(sum));
}

}  // namespace warpcheck::numbers
