"""Sums, products, moments and vector norms along axes."""

import math
from collections.abc import Sequence

import torch

from ..casts import Array, as_real
from ..integers import Whole
from ..reals import Real, where
from ..registry import rule
from ..state import current
from .arithmetic import power
from .comparisons import truth_of

Dims = int | Sequence[int] | None


@rule("sum")
def _sum(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    return x.sum(dims)


@rule("nansum")
def _nansum(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    return where(x.is_nan(), 0, x).sum(dims)


@rule("mean")
def _mean(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    return x.mean(dims)


@rule("prod")
def _prod(x: Real, dims: Dims = None, keepdim: bool = False, dtype: object = None) -> Real:
    return x.fold("prod", dims)


rule("cumsum")(lambda x, dim, dtype=None: x.scan("sum", dim))
rule("cumprod")(lambda x, dim, dtype=None: x.scan("prod", dim))
rule("trace")(lambda x: x.like(x.handles.diagonal()).sum())


@rule("count_nonzero", operands=0)
def _count_nonzero(x: Array, dims: Dims) -> Real:
    return as_real(truth_of(x), torch.float32).sum(dims)


class Moments:
    """The mean and the squared deviations, in two passes or by Welford's running update."""

    def __init__(self, x: Real, dims: Dims) -> None:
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


rule("dist", operands=2)(lambda a, b, order: vector_norm((a - b).held(), order))
