"""Elementwise sums, products, quotients and powers, and rounding to integers."""

import math
from collections.abc import Callable

import torch

from ..casts import as_real
from ..integers import Whole
from ..reals import Real, where
from ..registry import rule
from ..state import INT64_MAX, INT64_MIN

rule("neg")(lambda x: -x.unrounded())
rule("abs")(lambda x: abs(x.unrounded()))
rule("mul", operands=2)(Real.__mul__)
rule("sqrt")(Real.sqrt)
rule("rsqrt")(lambda x: x.sqrt().held().reciprocal())
rule("reciprocal")(Real.reciprocal)


def _scaled(x: Real, alpha: float) -> Real:
    return x if alpha == 1 else (x * as_real(alpha, x.dtype)).held()


@rule("add", operands=2)
def _add(a: Real, b: Real, alpha: float = 1) -> Real:
    return a + _scaled(b, alpha)


@rule("sub", operands=2)
def _sub(a: Real, b: Real, alpha: float = 1) -> Real:
    return a - _scaled(b, alpha)


@rule("rsub", operands=2)
def _rsub(a: Real, b: Real, alpha: float = 1) -> Real:
    return b - _scaled(a, alpha)


@rule("addcmul", operands=3)
def _addcmul(x: Real, a: Real, b: Real, value: float = 1) -> Real:
    return x + _scaled((a * b).held(), value)


@rule("addcdiv", operands=3)
def _addcdiv(x: Real, a: Real, b: Real, value: float = 1) -> Real:
    return x + _scaled((a / b).held(), value)


@rule("lerp", operands=3)
def _lerp(start: Real, end: Real, weight: Real) -> Real:
    difference, rest = (end - start).held(), (1 - weight).held()
    forwards = start + (weight * difference).held()
    backwards = end - (rest * difference).held()
    return forwards.either(backwards).either((rest * start).held() + (weight * end).held())


_STEPS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "floor": torch.floor,
    "ceil": torch.ceil,
    "trunc": torch.trunc,
    "round.default": torch.round,
}
for _name, _step in _STEPS.items():
    rule(_name)(lambda x, step=_step: x.stepped(step))


@rule("round.decimals")
def _round_to_decimals(x: Real, decimals: int) -> Real:
    scale = as_real(10.0**decimals, x.dtype)
    return (x * scale).held().stepped(torch.round) / scale


@rule("frac")
def _frac(x: Real) -> Real:
    return x - x.stepped(torch.trunc)


@rule("div", operands=2)
def _div(a: Real, b: Real, rounding_mode: str | None = None) -> Real:
    quotient = a / b
    if rounding_mode is None:
        return quotient
    if rounding_mode == "floor":
        # PyTorch divides a - fmod(a, b), which rounds too.
        quotient = quotient.held().widened(quotient, units=1)
    whole = quotient.held().stepped(_STEPS[rounding_mode])
    # By way of fmod, an infinite operand gives NaN or -1.
    is_plain = (abs(a) < math.inf) & (abs(b) < math.inf)
    return where(is_plain, whole, a.anything())


@rule("floor_divide", operands=2)
def _floor_divide(a: Real, b: Real) -> Real:
    return _div(a, b, "floor")


def _rest(a: Real, b: Real, step: Callable[[torch.Tensor], torch.Tensor]) -> Real:
    # For an infinite divisor this formula gives NaN, and fmod does not.
    return where(abs(b) < math.inf, a - (a / b).stepped(step) * b, a.anything())


@rule("remainder", operands=2)
def _remainder(a: Real, b: Real) -> Real:
    return _rest(a, b, torch.floor)


@rule("fmod", operands=2)
def _fmod(a: Real, b: Real) -> Real:
    return _rest(a, b, torch.trunc)


def power(base: Real, exponent: Real) -> Real:
    # What PyTorch itself computes without `pow`.
    match exponent.scalar:
        case 0:
            return base.lift(1)
        case 1:
            return base
        case 2:
            return base.square()
        case 3:
            return base.square().held() * base
        case 0.5:
            return where(base.equals(-math.inf), base.anything(), base.sqrt())
        case -0.5:
            return where(base.equals(-math.inf), base.anything(), base.sqrt().held().reciprocal())
        case -1:
            return base.reciprocal()
        case -2:
            return base.square().held().reciprocal()
    size = abs(base).apply("pow", exponent)
    if base.scalar is not None and base.scalar > 0:
        # Triton has no pow, so rotary tables are made by exp(exponent·log(base)).
        return size.either((exponent * base.log()).exp())
    low, high = exponent.ends()
    is_exact = (low == high) & low.isfinite()
    is_even, is_odd = (Whole.of(is_exact & (low % 2 == rest)) for rest in (0, 1))
    is_fraction = Whole.of((low.floor() == high.floor()) & (low != low.floor()))
    negative = where(is_fraction & (base > -math.inf), math.nan, base.anything())
    return where(base < 0, where(is_even, size, where(is_odd, -size, negative)), size)


rule("pow", operands=2)(power)


@rule("hypot", operands=2)
def _hypot(a: Real, b: Real) -> Real:
    has_infinity = abs(a).equals(math.inf) | abs(b).equals(math.inf)
    root = (a.square() + b.square()).sqrt()
    return where(has_infinity, root.either(math.inf), root)


@rule("copysign", operands=2)
def _copysign(x: Real, sign: Real) -> Real:
    size = abs(x.unrounded())
    return where(sign.compare("lt", 0, opens_ties=True), -size, size)


rule("deg2rad")(lambda x: x * as_real(math.pi / 180, x.dtype))
rule("rad2deg")(lambda x: x * as_real(180 / math.pi, x.dtype))


rule("ldexp", operands=2)(lambda x, exponent: x * exponent.apply("exp2").held())


@rule("frexp")
def _frexp(x: Real) -> tuple[Real, Whole]:
    size = abs(x)
    low, high = size.ends()
    first, last = low.frexp().exponent, high.frexp().exponent
    is_known = high.isfinite() & ((low > 0) | (high == 0))
    fraction = x * Real.of(torch.exp2(-first.double()), x.dtype)
    exponents = Whole.between(
        torch.where(is_known, first.long(), INT64_MIN),
        first,
        torch.where(is_known, last.long(), INT64_MAX),
        torch.int32,
    )
    return where(Whole.of(is_known & (first == last)), fraction, x.anything()), exponents
