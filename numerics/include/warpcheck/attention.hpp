#pragma once

// Scaled dot-product attention, bounded as fused kernels compute it.

#include <functional>

#include "warpcheck/array.hpp"

namespace warpcheck {

struct AttentionOptions {
  /// A query sees no key past its own position.
  bool causal = false;
  /// If not 0, a query sees only keys that are less than this far from its position.
  Index window = 0;
  /// Query 0 has the position of key 0, as in PyTorch. Otherwise the last query has that of the
  /// last key, as with a cache of earlier keys.
  bool aligns_first = false;
  /// Any further mask: whether a query sees a key.
  std::function<bool(Index query, Index key)> sees = {};
  /// What a query that sees no key gives.
  double empty_output = 0, empty_logsumexp = -INFINITY;
  /// The scale may be applied to the queries or keys before tensor cores narrow them.
  bool scales_first = false;
};

template <typename S>
struct AttentionResults {
  ArrayOf<S> out;        ///< [..., queries, heads, value_dim]
  ArrayOf<S> logsumexp;  ///< [..., queries, heads], of the scaled logits, to base e.
};

template <typename S>
struct AttentionGradients {
  ArrayOf<S> q, k, v;
};

/// softmax(scale·q·kᵀ)·v for q [..., queries, heads, dim], k [..., keys, kv_heads, dim] and
/// v [..., keys, kv_heads, value_dim]. Neighbouring heads share a head of k and v.
///
/// The softmax may be online, in base 2, and split along the keys. A precision for products also
/// lets the weights be narrowed before the second one. What is masked may be skipped or not, so a
/// NaN or an infinity there leaves the results that it could reach undecidable.
template <typename S>
AttentionResults<S> attention(const ArrayOf<S>& q, const ArrayOf<S>& k, const ArrayOf<S>& v,
                              const std::type_identity_t<S>& scale,
                              const AttentionOptions& options = {});

/// Its gradients, for a kernel that recomputes the weights from the saved log-sum-exp. A head with
/// an input that is not finite is undecidable.
template <typename S>
AttentionGradients<S> attention_gradients(const ArrayOf<S>& q, const ArrayOf<S>& k,
                                          const ArrayOf<S>& v, const AttentionResults<S>& saved,
                                          const ArrayOf<S>& d_out,
                                          const std::type_identity_t<S>& scale,
                                          const AttentionOptions& options = {});

}  // namespace warpcheck
