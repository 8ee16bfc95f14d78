"""Conversions between the types of tensors, and from plain tensors and Python numbers."""

import math

import torch

from warpcheck._errors import CannotCheck

from .integers import ANY_INTEGER, Whole
from .reals import Real
from .state import INT64_MAX, INT64_MIN, current

Array = Real | Whole

_FLOAT8 = {torch.float8_e4m3fn: "float8_e4m3fn", torch.float8_e5m2: "float8_e5m2"}
_REALS = {torch.float64, torch.float32, torch.float16, torch.bfloat16, *_FLOAT8}
_WHOLES = {
    *(torch.bool, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
}


def admit_type(dtype: torch.dtype) -> None:
    """Refuses a type that has no bounds, and notes a narrow one."""
    if dtype in _WHOLES:
        return
    if dtype not in _REALS:
        raise CannotCheck(f"the reference uses {dtype}, for which there are no bounds")
    if dtype.itemsize < 4:
        current().narrow_types.add(dtype)


def load(values: torch.Tensor) -> Array:
    """A contiguous copy of a plain CPU tensor."""
    admit_type(values.dtype)
    if not values.dtype.is_floating_point:
        whole = torch.empty(values.shape, dtype=torch.int64).copy_(values)
        return Whole(whole, values.dtype)
    numbers = current().numbers
    was_wide = numbers.wide
    current().work_in(values.dtype)
    real = Real.of(values, values.dtype)
    numbers.wide = was_wide
    return real


def as_real(x: Array | float, dtype: torch.dtype) -> Real:
    """`x` as an operand of an operator that works in `dtype`."""
    if isinstance(x, Real):
        return x if x.dtype == dtype else _between_reals(x, dtype)
    if isinstance(x, Whole):
        low, _, high = x.ends()
        if x.dtype == torch.uint64:
            low, high = low.to(x.dtype), high.to(x.dtype)
        return _narrowed(Real.between(low, high, dtype), dtype)
    constant = Real.constant(x, dtype)
    # A kernel that let a scalar overflow would be wrong: PyTorch keeps it in float32.
    if dtype.itemsize >= 4 or (math.isfinite(x) and abs(x) > torch.finfo(dtype).max):
        return constant
    return Real(_narrowed(constant, dtype).handles, dtype, x) if x else constant


def _narrowed(x: Real, dtype: torch.dtype) -> Real:
    if dtype in _FLOAT8:
        return Real(x.apply(_FLOAT8[dtype]).handles, dtype)
    return Real(x.held(dtype).handles, dtype)


def _between_reals(x: Real, dtype: torch.dtype) -> Real:
    state = current()
    if state.wide and torch.float64 in (x.dtype, dtype):
        # An open sum is charged when it is read, which must be by the rules that it was made in.
        was_wide = state.numbers.wide
        state.work_in(x.dtype)
        x = x.closed() if dtype == torch.float64 else x.apply("float32")
        state.numbers.wide = was_wide
    return _narrowed(x, dtype)


def _truncated(x: Real, dtype: torch.dtype) -> Whole:
    low, high = (end.trunc() for end in x.ends())
    info = torch.iinfo(dtype)
    # Out of range, the CPU wraps and a GPU saturates.
    fits = (low >= float(info.min)) & (high < float(min(info.max, INT64_MAX) + 1))
    nominal = torch.where(fits, x.parts().value, 0).long()
    return Whole.between(
        torch.where(fits, low.long(), INT64_MIN),
        nominal,
        torch.where(fits, high.long(), INT64_MAX),
        dtype,
    )


def convert(x: Array | float, dtype: torch.dtype) -> Array:
    admit_type(dtype)
    if dtype.is_floating_point:
        return as_real(x, dtype)
    if isinstance(x, Whole):
        return x.to(dtype)
    if not isinstance(x, Real):
        return Whole.of(torch.full((), x, dtype=dtype))
    state = current()
    state.work_in(x.dtype)
    return ~x.equals(0) if dtype == torch.bool else _truncated(x, dtype)


def unknown_where(is_unknown: torch.Tensor, x: Array) -> Array:
    """`x`, with anything legal at those elements."""
    if not is_unknown.any():
        return x
    current().has_ranges = True
    anything = x.anything().handles if isinstance(x, Real) else ANY_INTEGER
    return type(x)(torch.where(is_unknown, anything, x.handles), x.dtype)
