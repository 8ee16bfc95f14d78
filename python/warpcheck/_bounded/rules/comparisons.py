"""Comparisons, and the operators that choose by one. A near tie covers both sides."""

import math
from typing import Any

import torch

from ..casts import Array, as_real, convert
from ..integers import Whole
from ..reals import Real, where
from ..registry import handler, probe, rule, stored
from ..state import current

_KINKED = ("Abs", "Clamp", "Fmax", "Fmin", "Maximum", "Minimum")


def _at_kink() -> bool:
    """Whether autograd is asking which side of a kink it is on. Both slopes are legal there."""
    node = torch._C._current_autograd_node()
    return node is not None and node.name().startswith(_KINKED)


rule("lt", operands=2)(lambda a, b: a.compare("lt", b, _at_kink()))
rule("le", operands=2)(lambda a, b: a.compare("le", b, _at_kink()))
rule("gt", operands=2)(lambda a, b: b.compare("lt", a, _at_kink()))
rule("ge", operands=2)(lambda a, b: b.compare("le", a, _at_kink()))
rule("eq", operands=2)(lambda a, b: a.compare("eq", b, _at_kink()))
rule("ne", operands=2)(lambda a, b: a.is_nan() if _are_one(a, b) else ~a.equals(b))
rule("isnan")(Real.is_nan)
rule("isinf")(lambda x: abs(x).equals(math.inf))
rule("isposinf")(lambda x: x.equals(math.inf))
rule("isneginf")(lambda x: x.equals(-math.inf))
rule("signbit")(lambda x: x.compare("lt", 0, opens_ties=True))


def _are_one(a: Real, b: Real) -> bool:
    return a.handles is b.handles


@rule("eq.Tensor", operands=2)
def _equal(a: Real, b: Real) -> Whole:
    # `isfinite` asks x == x.
    return ~a.is_nan() if _are_one(a, b) else a.compare("eq", b, _at_kink())


def truth_of(x: Array) -> Whole:
    return x.to(torch.bool) if isinstance(x, Whole) else ~x.equals(0)


rule("logical_not", operands=0)(lambda x: ~truth_of(x))
rule("logical_and", operands=0)(lambda a, b: truth_of(a) & truth_of(b))
rule("logical_or", operands=0)(lambda a, b: truth_of(a) | truth_of(b))


@rule("logical_xor", operands=0)
def _logical_xor(a: Array, b: Array) -> Whole:
    left, right = truth_of(a), truth_of(b)
    return (left | right) & ~(left & right)


@handler("any", "all")
def _any_or_all(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Whole:
    current().work_in(args[0].dtype)
    ends = truth_of(args[0]).ends()
    low, nominal, high = (operator(end, *args[1:], **kwargs) for end in ends)
    return Whole.between(low, nominal, high, probe(operator, args, kwargs).dtype)


def chosen(truth: Whole, yes: Any, no: Any, model: torch.Tensor) -> Array | None:
    current().work_in(model.dtype)
    truth, yes, no = truth.to(torch.bool), convert(yes, model.dtype), convert(no, model.dtype)
    if isinstance(yes, Real):
        return stored(where(truth, yes.unrounded(), no.unrounded()), model)
    certain, nominal, possible = (end.bool() for end in truth.ends())
    a, b = yes.ends(), no.ends()
    low = torch.where(certain, a.low, torch.where(possible, a.low.minimum(b.low), b.low))
    high = torch.where(certain, a.high, torch.where(possible, a.high.maximum(b.high), b.high))
    middle = torch.where(nominal, a.nominal, b.nominal)
    return stored(Whole.between(low, middle, high, model.dtype), model)


@handler("where.self")
def _where(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array | None:
    return chosen(args[0], args[1], args[2], probe(operator, args, kwargs))


@handler("masked_fill")
def _masked_fill(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array | None:
    return chosen(args[1], args[2], args[0], probe(operator, args, kwargs))


def open_for_nan(x: Real, result: Real) -> Real:
    """For a function that is usually written with `fmaxf` or a comparison, which drop a NaN,
    where PyTorch keeps it."""
    return where(x.is_nan(), x.anything(), result)


@rule("sign", "sgn")
def _sign(x: Real) -> Real:
    sign = x.stepped(torch.sign)
    if _at_kink():
        sign = where(x.equals(0), x.lift(-1).either(1), sign)
    return open_for_nan(x, sign)


rule("maximum", operands=2)(lambda a, b: a.unrounded().maximum(b.unrounded()))
rule("minimum", operands=2)(lambda a, b: a.unrounded().minimum(b.unrounded()))
rule("fmax", operands=2)(lambda a, b: where(a.is_nan(), b, where(b.is_nan(), a, a.maximum(b))))
rule("fmin", operands=2)(lambda a, b: where(a.is_nan(), b, where(b.is_nan(), a, a.minimum(b))))


@rule("clamp", "clamp_min", "hardtanh", operands=3)
def clamp(x: Real, low: Real | None, high: Real | None = None) -> Real:
    result = x.unrounded()
    if low is not None:
        result = result.maximum(low.unrounded())
    if high is not None:
        result = result.minimum(high.unrounded())
    return result


rule("clamp_max", operands=2)(lambda x, high: clamp(x, None, high))


@rule("heaviside", operands=2)
def _heaviside(x: Real, at_zero: Real) -> Real:
    return where(x.equals(0), at_zero, where(x > 0, x.lift(1), 0))


@rule("nan_to_num")
def _nan_to_num(x: Real, nan: float | None, high: float | None, low: float | None) -> Real:
    largest = torch.finfo(x.dtype).max
    high, low = largest if high is None else high, -largest if low is None else low
    result = where(x.equals(math.inf), as_real(high, x.dtype), x)
    result = where(x.equals(-math.inf), as_real(low, x.dtype), result)
    return where(x.is_nan(), as_real(nan or 0, x.dtype), result)
