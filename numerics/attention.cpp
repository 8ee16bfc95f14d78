#include "warpcheck/attention.hpp"

#include <algorithm>

#include "numerics/scalars.hpp"
#include "numerics/softmax.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

using scalars::is_finite, scalars::is_nan;

template <typename S>
bool all_finite(const Matrix<S>& values) {
  return std::all_of(values.data(), values.data() + values.size(),
                     [](const S& x) { return is_finite(x); });
}

template <typename S>
Matrix<S> times(const Matrix<S>& values, const S& factor) {
  return each(values, [&](const S& x) { return x * factor; });
}

template <typename S>
Matrix<S> all_unspecified(const Matrix<S>& values) {
  return each(values, [](const S& x) { return unspecified(x); });
}

template <typename S>
Matrix<S> unspecified_past(const Matrix<S>& values, double limit) {
  return each(values,
              [&](const S& x) { return std::abs(value_of(x)) > limit ? unspecified(x) : x; });
}

/// A narrow accumulator rounds again each time that it is rescaled, even where only zeros join it.
double rescaled(double sum, Index /*times*/) { return sum; }
Bounded rescaled(const Bounded& sum, Index times) {
  const std::optional<Format>& format = arithmetic().accumulator;
  if (!format || !sum.is_finite()) return sum;
  const double size = sum.terms().magnitude + format->tiny;
  return scalars::widened(sum, times * std::ldexp(size, 1 - format->digits));
}
Dual rescaled(const Dual& sum, Index times) { return {rescaled(sum.value, times), sum.tangent}; }

/// scale·a·b, where the scale may also come before the operands are narrowed.
template <typename S>
Matrix<S> scaled_product(const Matrix<S>& a, const Matrix<S>& b, const S& scale, bool left_first,
                         bool right_first) {
  Matrix<S> product = times(matmul(a, b), scale);
  const auto allow = [&](const Matrix<S>& other) {
    for (Index k = 0; k < product.size(); ++k) product(k) = either(product(k), other(k));
  };
  if (left_first) allow(matmul(times(a, scale), b));
  if (right_first) allow(matmul(a, times(b, scale)));
  return product;
}

/// One head of keys, and the rows of every query head that shares it: query by query, and within a
/// query head by head.
template <typename S>
class SharedHead {
 public:
  SharedHead(Matrix<S> q, Matrix<S> k, Matrix<S> v, Index group, const S& scale,
             const AttentionOptions& options)
      : q_(std::move(q)),
        k_(std::move(k)),
        v_(std::move(v)),
        scale_(scale),
        options_(options),
        logits_(scaled_product<S>(q_, k_.transpose(), scale, options.scales_first,
                                  options.scales_first)),
        seen_(q_.rows(), k_.rows()) {
    const Index shift = options.aligns_first ? 0 : k_.rows() - q_.rows() / group;
    for (Index at = 0; at < seen_.size(); ++at) {
      const Index query = at / k_.rows() / group, key = at % k_.rows();
      const Index distance = query + shift - key;
      seen_(at) = (!options.causal || distance >= 0) &&
                  (options.window == 0 || std::abs(distance) < options.window) &&
                  (!options.sees || options.sees(query, key));
    }
  }

  /// The outputs and the log-sum-exps.
  std::vector<Matrix<S>> forward() const {
    Matrix<S> masked = logits_;
    for (Index at = 0; at < masked.size(); ++at) {
      if (!seen_(at)) masked(at) = S(-INFINITY);
    }
    auto [weights, logsumexps] = normalise_rows(masked);
    // Before it is divided by their total, a weight may be a little over 1.
    const Matrix<S> values = unspecified_past(v_, arithmetic().largest / 4);
    Matrix<S> out =
        matmul(weights, each(values, [](const S& x) { return is_finite(x) ? x : S(0); }));
    out = each(out, [&](const S& sum) { return rescaled(sum, k_.rows()); });
    const bool has_finite_values = all_finite(values);
    for (Index row = 0; row < out.rows(); ++row) {
      if (!seen_.row(row).any()) {
        out.row(row).setConstant(S(options_.empty_output));
        logsumexps(row) = S(options_.empty_logsumexp);
      }
      for (Index col = 0; col < out.cols() && !has_finite_values; ++col)
        spoil(out(row, col), row, values.col(col));
      // In base 2 a tile's own peak leaves a remainder, which for so large a logit may overflow.
      const Matrix<S> logits = unspecified_past<S>(logits_.row(row), 1 / arithmetic().unit);
      if (all_finite(logits)) continue;
      for (Index col = 0; col < out.cols(); ++col) spoil(out(row, col), row, logits);
      logsumexps(row) = unspecified(logsumexps(row));
    }
    return {std::move(out), std::move(logsumexps)};
  }

  /// The gradients of q, k and v.
  std::vector<Matrix<S>> backward(const Matrix<S>& out, const Matrix<S>& logsumexps,
                                  const Matrix<S>& d_out) const {
    Matrix<S> weights = Matrix<S>::Zero(seen_.rows(), seen_.cols()), d_logits = weights;
    const Matrix<S> d_weights = matmul(d_out, v_.transpose());
    bool is_decidable = all_finite(logits_) && all_finite(d_weights);
    for (Index row = 0; row < seen_.rows(); ++row) {
      S mean(0);
      for (Index col = 0; col < out.cols(); ++col) mean += d_out(row, col) * out(row, col);
      is_decidable &= is_finite(mean) && (is_finite(logsumexps(row)) || !seen_.row(row).any());
      for (Index key = 0; key < seen_.cols(); ++key) {
        if (!seen_(row, key)) continue;
        const S &logit = logits_(row, key), &shift = logsumexps(row);
        weights(row, key) =
            exp(scalars::widened(logit - shift, exponent_error(value_of(logit), value_of(shift))));
        d_logits(row, key) = weights(row, key) * (d_weights(row, key) - mean);
      }
    }
    std::vector<Matrix<S>> gradients{
        scaled_product<S>(d_logits, k_, scale_, true, options_.scales_first),
        scaled_product<S>(d_logits.transpose(), q_, scale_, true, options_.scales_first),
        matmul(weights.transpose(), d_out)};
    if (!is_decidable) std::ranges::transform(gradients, gradients.begin(), all_unspecified<S>);
    return gradients;
  }

 private:
  /// Where a term for some key is not finite. A NaN that the row sees must come through.
  void spoil(S& result, Index row, const Matrix<S>& terms) const {
    if (all_finite(terms)) return;
    for (Index key = 0; key < terms.size(); ++key) {
      if (seen_(row, key) && is_nan(terms(key))) return void(result = S(NAN));
    }
    result = unspecified(result);
  }

  Matrix<S> q_, k_, v_;
  S scale_;
  const AttentionOptions& options_;
  Matrix<S> logits_;
  Matrix<bool> seen_;
};

/// Calls `visit(head, part)` for each shared head of each batch. `part` gives the view of an array
/// [..., tokens, heads, width] that belongs to it.
template <typename S>
void for_each_head(const ArrayOf<S>& q, const ArrayOf<S>& k, const ArrayOf<S>& v, const S& scale,
                   const AttentionOptions& options, auto visit) {
  const auto starts_alike = [](const ArrayOf<S>& a, const ArrayOf<S>& b, int left_out) {
    return a.rank() == b.rank() &&
           std::equal(a.shape().begin(), a.shape().end() - left_out, b.shape().begin());
  };
  if (q.rank() < 3 || !starts_alike(q, k, 3) || !starts_alike(k, v, 1) ||
      q.size(-1) != k.size(-1) || q.size(-2) % std::max<Index>(k.size(-2), 1) != 0 ||
      (k.size(-2) == 0 && q.size(-2) != 0)) {
    throw ContractError(
        "attention takes q [..., queries, heads, dim], and k and v [..., keys, kv_heads, dim] "
        "where kv_heads divides heads");
  }
  const Index heads = q.size(-2) == 0 ? 0 : k.size(-2);
  const Index batches = detail::Layout::dense({q.shape().begin(), q.shape().end() - 3}).count();
  for (Index number = 0; number < batches * heads; ++number) {
    const auto part = [&](ArrayOf<S> x) {
      for (Index batch = number / heads; x.rank() > 3;) {
        const Index size = x.size(-4);
        x = x.at(-4, batch % size);
        batch /= size;
      }
      const Index group = x.size(1) / heads;
      return x.slice(1, number % heads * group, group);
    };
    visit(SharedHead<S>(part(q).matrix(), part(k).matrix(), part(v).matrix(), q.size(-2) / heads,
                        scale, options),
          part);
  }
}

Shape with_width(Shape shape, Index width) {
  if (!shape.empty()) shape.back() = width;
  return shape;
}

template <typename S>
void fill_parts(std::vector<Matrix<S>> results, const std::vector<ArrayOf<S>>& views) {
  for (std::size_t k = 0; k < views.size(); ++k)
    views[k].assign({std::move(results[k]), views[k].shape()});
}

}  // namespace

template <typename S>
AttentionResults<S> attention(const ArrayOf<S>& q, const ArrayOf<S>& k, const ArrayOf<S>& v,
                              const std::type_identity_t<S>& scale,
                              const AttentionOptions& options) {
  const ArrayOf<S> out = ArrayOf<S>::zeros(with_width(q.shape(), v.size(-1))),
                   logsumexps = ArrayOf<S>::zeros(with_width(q.shape(), 1));
  for_each_head(q, k, v, scale, options, [&](const SharedHead<S>& head, auto part) {
    fill_parts(head.forward(), {part(out), part(logsumexps)});
  });
  return {out, logsumexps.at(-1, 0)};
}

template <typename S>
AttentionGradients<S> attention_gradients(const ArrayOf<S>& q, const ArrayOf<S>& k,
                                          const ArrayOf<S>& v, const AttentionResults<S>& saved,
                                          const ArrayOf<S>& d_out,
                                          const std::type_identity_t<S>& scale,
                                          const AttentionOptions& options) {
  const Shape shape = with_width(q.shape(), v.size(-1));
  AttentionGradients<S> gradients{ArrayOf<S>::zeros(q.shape()), ArrayOf<S>::zeros(k.shape()),
                                  ArrayOf<S>::zeros(v.shape())};
  const ArrayOf<S> logsumexps = saved.logsumexp.split(-1, 1).broadcast(with_width(shape, 1));
  const ArrayOf<S> out = saved.out.broadcast(shape), upstream = d_out.broadcast(shape);
  for_each_head(q, k, v, scale, options, [&](const SharedHead<S>& head, auto part) {
    fill_parts(
        head.backward(part(out).matrix(), part(logsumexps).matrix(), part(upstream).matrix()),
        {part(gradients.q), part(gradients.k), part(gradients.v)});
  });
  return gradients;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define INSTANTIATE(S)                                                                            \
  template AttentionResults<S> attention(const ArrayOf<S>&, const ArrayOf<S>&, const ArrayOf<S>&, \
                                         const S&, const AttentionOptions&);                      \
  template AttentionGradients<S> attention_gradients(                                             \
      const ArrayOf<S>&, const ArrayOf<S>&, const ArrayOf<S>&, const AttentionResults<S>&,        \
      const ArrayOf<S>&, const S&, const AttentionOptions&)
// NOLINTEND(bugprone-macro-parentheses)
INSTANTIATE(double);
INSTANTIATE(Bounded);
INSTANTIATE(Dual);
#undef INSTANTIATE

}  // namespace warpcheck
