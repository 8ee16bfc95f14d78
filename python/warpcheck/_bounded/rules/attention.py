"""Scaled dot-product attention, as fused kernels compute it."""

import math

import torch

from ..casts import Array
from ..integers import Whole
from ..reals import Real, accumulator, roundoff, where
from ..registry import rule
from ..state import current
from .products import refuse_autocast

# The exponential of minus this is 0. A mask's own value may be too large to compute with.
_UNDERFLOWS = 800


class Attention:
    """The softmax may be online, in base 2, and split along the keys. In 16 bits a kernel may round
    the scaled queries, the weights and the gradients of weights and logits. Backward it may
    recompute the weights from the log-sum-exp, and read the stored output. What is masked may be
    skipped or not, so a NaN there leaves undecidable what it could reach."""

    def __init__(
        self,
        q: Real,
        k: Real,
        v: Real,
        mask: Array | None,
        is_causal: bool,
        scale: float | None,
        shares_heads: bool,
    ) -> None:
        refuse_autocast()
        self.inputs = (q, k, v, mask)
        if shares_heads:
            k, v = (
                x.like(x.handles.repeat_interleave(q.shape[-3] // max(x.shape[-3], 1), -3))
                for x in (k, v)
            )
        self.q, self.k, self.v, self.shares_heads = q, k, v, shares_heads
        if scale is None:
            scale = 1 / math.sqrt(max(q.shape[-1], 1))
        # It may be multiplied by log₂e, or be split between q and k by its square root.
        self.scale = Real.constant(scale, q.dtype, units=14)
        logits = ((q * self.scale).held() @ k.transposed()).closed()
        seen = torch.ones(logits.shape[-2:], dtype=torch.bool)
        self.seen = Whole.of(seen.tril() if is_causal else seen)
        if isinstance(mask, Whole):
            self.seen &= mask
        elif mask is not None:
            self.seen &= ~mask.equals(-math.inf)
        biased = logits + mask if isinstance(mask, Real) else logits
        hidden = where(abs(logits) < math.inf, -math.inf, q.anything())
        self.logits = where(self.seen, biased, hidden)
        weights, self.total = self.logits.normalised(-1)
        # Their total may be taken before or after they are rounded.
        weights = where(self.seen, weights.held().closed().held(), q.skipped())
        output = self._rescaled(weights @ v, weights, v)
        # For a query that sees no number, PyTorch gives 0 and the formula NaN.
        sees_number = (self.logits > -math.inf).ends().low.any(-1, keepdim=True)
        self.output = where(Whole.of(sees_number | (k.shape[-2] == 0)), output, q.anything())

    @staticmethod
    def _rescaled(output: Real, weights: Real, v: Real) -> Real:
        """A narrow accumulator rounds again each time that it is rescaled."""
        narrow = accumulator()
        if narrow is None:
            return output
        return output.widened((weights @ abs(v)) * (2 * roundoff(narrow) * v.shape[-2]))

    def gradients(self, upstream: Real) -> list[Real | None]:
        q, k, v, skipped = self.q, self.k, self.v, self.q.skipped()
        # Each of the two may be scaled to base 2, and the exponential errs with their difference.
        logits = self.logits.maximum(self.total - _UNDERFLOWS)
        exponent = (logits - self.total).widened(abs(logits) + abs(self.total), units=14)
        weights = where(self.seen, exponent.exp().held(), skipped)
        of_weights = (upstream @ v.transposed()).held().closed()
        mean = self._mean(upstream, weights, of_weights)
        of_logits = where(self.seen, weights * (of_weights - mean).closed(), skipped)
        # What is not finite spreads through a head in ways that depend on the tiles.
        largest = (abs(of_weights).fold("max", -1) + abs(self.total) + abs(mean)).fold("max", -2)
        is_plain = largest < math.inf
        weights, of_logits = (where(is_plain, x, q.anything()) for x in (weights, of_logits))
        # The scale may come before the rounding or after it, where f16 subnormals lose more.
        scaled = (of_logits.held() * self.scale).held()
        of_q, of_k = scaled @ k, scaled.transposed() @ q
        of_v = weights.transposed() @ upstream
        mask = self.inputs[3]
        return [
            of_q.sum_to(q.shape),
            self._shared(of_k, self.inputs[1]),
            self._shared(of_v, self.inputs[2]),
            of_logits.held().sum_to(mask.shape) if isinstance(mask, Real) else None,
        ]

    def _mean(self, upstream: Real, weights: Real, of_weights: Real) -> Real:
        """Of the weights' gradients. Fused kernels take it as upstream·output."""
        direct = (weights.closed().held() * of_weights).closed().sum(-1)
        if any(name.endswith(("_products", "_accumulator")) for name in current().precision):
            return direct.either((upstream * self.output.held()).held().sum(-1))
        # A weight errs alike in each column of the output, so only the roundings of the output's
        # own sums, of the output and of its products come on top. That is far tighter.
        size = abs(upstream)
        stored = (size * abs(self.output)).sum(-1) * (3 * roundoff(upstream.dtype))
        terms = (size * (weights @ abs(self.v))).sum(-1)
        return direct.widened(stored).widened(terms, units=4 * sum(self.v.shape[-2:]) + 8)

    def _shared(self, gradient: Real, original: Real) -> Real:
        """Each head's part may be stored before the heads that share a key are added."""
        if gradient.shape == original.shape:
            return gradient
        gradient = gradient.held()
        if self.shares_heads:
            *batch, heads, keys, width = gradient.shape
            shared = original.shape[-3]
            gradient = gradient.reshape([*batch, shared, heads // max(shared, 1), keys, width])
            gradient = gradient.sum(-3).reshape([*batch, shared, keys, width])
        return gradient.sum_to(original.shape)


# These two are reached from inside PyTorch, as by `nn.MultiheadAttention`.


@rule("_scaled_dot_product_flash_attention_for_cpu", operands=3)
def _forward(
    q: Real,
    k: Real,
    v: Real,
    dropout: float,
    is_causal: bool,
    attn_mask: Real | None = None,
    scale: float | None = None,
) -> tuple[Real, Real]:
    attention = Attention(q, k, v, attn_mask, is_causal, scale, q.shape[-3] != k.shape[-3])
    return attention.output, attention.total


@rule("_scaled_dot_product_flash_attention_for_cpu_backward", operands=4)
def _backward(
    upstream: Real,
    q: Real,
    k: Real,
    v: Real,
    output: Real,
    total: Real,
    dropout: float,
    is_causal: bool,
    attn_mask: Real | None = None,
    scale: float | None = None,
) -> list[Real | None]:
    attention = Attention(q, k, v, attn_mask, is_causal, scale, q.shape[-3] != k.shape[-3])
    return attention.gradients(upstream)[:3]
