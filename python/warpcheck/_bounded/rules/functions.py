"""Elementwise math functions."""

import functools
import math
from collections.abc import Callable

import torch

from ..reals import Real, where
from ..registry import rule
from ..state import current
from .comparisons import open_for_nan

for _name in "cos erf exp exp2 expm1 log log1p log2 sin tanh".split():
    rule(_name)(lambda x, name=_name: x.apply(name))


def _monotone(x: Real, function: Callable[[torch.Tensor], torch.Tensor], ulps: float) -> Real:
    """A function that only rises or only falls, and is computed to within `ulps`."""
    numbers = current().numbers
    start, end = x.ends()
    first, last = function(start), function(end)
    low, high = torch.minimum(first, last), torch.maximum(first, last)
    slack = 2 * ulps * numbers.unit * torch.maximum(low.abs(), high.abs()) + numbers.tiny
    slack = slack.nan_to_num(0, 0, 0)
    # The argument may be NaN, or may lie either side of the end of the domain.
    is_open = (first.isnan() != last.isnan()) | (end - start).isinf()
    is_open |= low.isnan() & (start < 0) & (end > 0) & ~function(torch.zeros(())).isnan()
    is_open |= low.isnan() & (start < 1) & (end > 1)
    is_open |= low.isinf() & start.isfinite() & (start.abs() > 2)
    return Real.between(
        (low - slack).masked_fill(is_open, -math.inf),
        (high + slack).masked_fill(is_open, math.inf),
        x.dtype,
    )


# The errors that CUDA documents, and half an ulp since it counts from the rounded result.
_ULPS = {
    "acos": 2.5,
    "acosh": 4.5,
    "asin": 2.5,
    "asinh": 3.5,
    "atan": 2.5,
    "atanh": 3.5,
    "erfc": 4.5,
    "erfinv": 2.5,
    "sinh": 3.5,
}
for _name, _ulps in _ULPS.items():
    rule(_name)(functools.partial(_monotone, function=getattr(torch, _name), ulps=_ulps))

rule("cosh")(lambda x: _monotone(abs(x), torch.cosh, 2.5))
rule("log10")(lambda x: x.log() * (1 / math.log(10)))
rule("tan")(lambda x: x.apply("sin") / x.apply("cos"))


@rule("atan2", operands=2)
def _atan2(y: Real, x: Real) -> Real:
    angle = _monotone(y / x, torch.atan, 3.5)
    turned = where(y.compare("lt", 0, opens_ties=True), angle - math.pi, angle + math.pi)
    return where(abs(x) < math.inf, where(x < 0, turned, angle), x.anything())


def x_log_y(x: Real, y: Real, logarithm: Real) -> Real:
    product = x * logarithm.held()
    return where(x.equals(0) & ~y.is_nan(), 0, product)


rule("xlogy", operands=2)(lambda x, y: x_log_y(x, y, y.log()))
rule("special_xlog1py", operands=2)(lambda x, y: x_log_y(x, y, y.apply("log1p")))


@rule("logit")
def _logit(x: Real, eps: float | None) -> Real:
    if eps is not None:
        x = x.minimum(x.lift(1 - eps).held()).maximum(x.lift(eps).held())
    return (x / (1 - x).held()).held().log()


@rule("logit_backward", operands=2)
def _logit_backward(gradient: Real, x: Real, eps: float | None) -> Real:
    slope = gradient / (x * (1 - x).held()).held()
    if eps is None:
        return where((x < 0) | (x > 1), math.nan, slope)
    is_clamped = (x < x.lift(eps).held()) | (x > x.lift(1 - eps).held())
    return open_for_nan(x, where(is_clamped, 0, slope))


@rule("logaddexp", operands=2)
def _logaddexp(a: Real, b: Real) -> Real:
    peak = a.maximum(b)
    rest = (-abs((a - b).held())).apply("softplus").held()
    return where(
        peak.equals(-math.inf) | peak.equals(math.inf), peak.either(peak + rest), peak + rest
    )
