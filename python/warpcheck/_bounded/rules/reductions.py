"""Sums, products, moments and vector norms along axes."""

import math
from collections.abc import Sequence

import torch

from ..casts import Array, as_real
from ..integers import Whole
from ..reals import Real, accumulator, where
from ..registry import rule
from ..state import current
from .arithmetic import power
from .comparisons import truth_of

Dims = int | Sequence[int] | None


@rule("sum")
def _sum(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    # A backward kernel may take a factor from its stored output, so even an exact product rounds.
    in_backward = torch._C._current_autograd_node() is not None
    return (x.always_rounded() if in_backward else x).sum(dims)


@rule("nansum")
def _nansum(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    return where(x.is_nan(), 0, x).sum(dims)


@rule("mean")
def _mean(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    return x.mean(dims)


def product(x: Real, dims: Dims, running: bool = False) -> Real:
    """A `running` one gives every prefix along one axis."""

    def multiplied(factors: Real) -> Real:
        return factors.scan("prod", dims) if running else factors.fold("prod", dims)

    result, narrow = multiplied(x), accumulator()
    if narrow is None:
        return result
    # Any partial product may round, overflow, or lose digits and then be scaled up again.
    info, gain = torch.finfo(narrow), multiplied(abs(x).maximum(1))
    slack = (abs(result) + gain * info.tiny) * math.expm1(min(x.count(dims) * info.eps, 80))
    return where(gain < info.max, result.widened(slack), x.anything())


def product_gradient(x: Real, dims: Dims, upstream: Real) -> Real:
    """By dividing the product by each factor, or by multiplying the others."""
    is_zero = x.equals(0)
    factors = where(is_zero, 1, x)
    others = (_held_product(factors, dims, running=False) / factors).held()
    zeros = as_real(is_zero, torch.float32)
    slopes = where(zeros.sum(dims) - zeros > 0, 0, others)
    return _if_finite(x, dims, upstream.reshape(zeros.sum(dims).shape) * slopes, upstream)


def running_product_gradient(x: Real, dim: int, upstream: Real) -> Real:
    is_zero = x.equals(0)
    factors = where(is_zero, 1, x)
    zeros = as_real(is_zero, torch.float32).scan("sum", dim)
    terms = (_held_product(factors, dim, running=True) * upstream).held()

    def later(count: int) -> Real:
        """The sum of the terms from here on that have that many zeros among their factors."""
        kept = where(zeros.equals(count), terms, 0)
        sums = kept.like(kept.handles.flip(dim)).scan("sum", dim)
        return sums.like(sums.handles.flip(dim)).held()

    gradient = where(is_zero, where(zeros.equals(1), later(1), 0), later(0) / factors)
    return _if_finite(x, dim, gradient, upstream)


def _if_finite(x: Real, dims: Dims, gradient: Real, upstream: Real) -> Real:
    """The two ways disagree once an infinity or a NaN is among the factors."""
    largest = abs(x).fold("max", dims)
    if upstream.shape == x.shape:
        largest = largest.maximum(abs(upstream).fold("max", dims))
    largest = largest.maximum(abs(product(where(x.equals(0), 1, x), dims)))
    return where(largest < math.inf, gradient, x.anything())


def _held_product(factors: Real, dims: Dims, running: bool) -> Real:
    """The products of two parts of the factors may each be held in 16 bits."""
    info, gain = torch.finfo(factors.dtype), product(abs(factors).maximum(1), dims, running)
    result = product(factors, dims, running).held().widened(gain * (info.tiny * info.eps)).held()
    return where(gain < info.max, result, factors.anything())


rule("prod")(lambda x, dims=None, keepdim=False, dtype=None: product(x, dims))
rule("cumprod")(lambda x, dim, dtype=None: product(x, dim, running=True))
rule("cumsum")(lambda x, dim, dtype=None: x.scan("sum", dim))
rule("trace")(lambda x: x.like(x.handles.diagonal()).sum())


@rule("count_nonzero", operands=0)
def _count_nonzero(x: Array, dims: Dims) -> Real:
    return as_real(truth_of(x), torch.float32).sum(dims)


class Moments:
    """The mean and the squared deviations, in two passes or by Welford's running update."""

    def __init__(self, x: Real, dims: Dims) -> None:
        x = x.closed()
        self.x, self.dims, self.count = x, dims, x.count(dims)
        size = abs(x).mean(dims)
        # A running mean rounds at every step, even where the sum is exact or has few terms. The
        # 16 is for its divisions, and for a norm that computes x·scale - mean·scale.
        mean = x.mean(dims)
        value, error, _ = mean.parts()
        carried = x.parts().error.sum(x.axes(dims), keepdim=True) / max(self.count, 1)
        running = carried + (self.count + 16) * current().numbers.unit * size.ends()[1]
        self.mean = mean.widened(Real.of((running - error).clamp(min=0).nan_to_num(0), x.dtype))
        if self.count > 1:
            # There, inf - inf spoils a mean that a sum leaves infinite.
            self.mean = where(Whole.of(value.isinf()), mean.either(math.nan), self.mean)
        self.deviations = (x - self.mean).closed()

    def variance(self, correction: float = 0) -> Real:
        total = self.deviations.square().sum(self.dims)
        if "one_pass_variance" in current().precision:
            total = total.either(self.x.square().sum(self.dims) - self.mean.square() * self.count)
        return total / max(self.count - correction, 0)


@rule("var_mean.correction")
def _var_mean(
    x: Real, dims: Dims, correction: float | None = None, keepdim: bool = False
) -> tuple[Real, Real]:
    moments = Moments(x, dims)
    return moments.variance(1 if correction is None else correction), moments.mean


@rule("std_mean.correction")
def _std_mean(
    x: Real, dims: Dims, correction: float | None = None, keepdim: bool = False
) -> tuple[Real, Real]:
    variance, mean = _var_mean(x, dims, correction)
    return variance.sqrt(), mean


rule("var.correction")(lambda *args, **kwargs: _var_mean(*args, **kwargs)[0])
rule("std.correction")(lambda *args, **kwargs: _std_mean(*args, **kwargs)[0])


@rule("linalg_vector_norm")
def vector_norm(
    x: Real, order: float, dims: Dims = None, keepdim: bool = False, dtype: object = None
) -> Real:
    if order == 0:
        return as_real(truth_of(x), torch.float32).sum(dims)
    if math.isinf(order):
        sizes = abs(x.unrounded())
        return sizes.fold("max", dims) if order > 0 else -(-sizes).fold("max", dims)
    terms = x.square() if order == 2 else power(abs(x), x.lift(order))
    return power(terms.sum(dims), x.lift(1 / order))


rule("norm")(
    lambda x, order, *args, **kwargs: vector_norm(x, 2 if order is None else order, *args[:1])
)
rule("dist", operands=2)(lambda a, b, order: vector_norm((a - b).held(), order))
