"""What an evaluation gives, and which results it admits."""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch


class Kind(enum.IntEnum):
    """The C++ `Bounded::Kind`."""

    FINITE = 0
    INFINITY = 1
    NAN = 2
    NON_FINITE = 3  # Legal evaluations disagree on which.
    UNDECIDABLE = 4  # Anything is legal.


@dataclass(frozen=True)
class Bounds:
    """The legal values of one tensor, as contiguous CPU tensors of its shape."""

    dtype: torch.dtype
    value: torch.Tensor  # float64
    error: torch.Tensor  # float64, before the final rounding to `dtype`
    kind: torch.Tensor  # uint8
    # For integers and bools: int64, both ends included. The whole of int64 stands for anything.
    low: torch.Tensor | None = None
    high: torch.Tensor | None = None


@dataclass(frozen=True)
class Evaluation:
    outputs: list[Bounds]  # The tensors in the result, in pytree order.
    changed: dict[int, Bounds]  # The inputs that were changed in place, by position.
    gradients: list[Bounds]  # One for each of `wrt`.
    decidable: bool  # False if one side of a near tie had to be followed.


class Interval(NamedTuple):
    """The least and the greatest legal value of each element."""

    lower: torch.Tensor
    upper: torch.Tensor


def _rounded(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """To the nearest of a narrow type. PyTorch's cast rounds twice, by way of float32."""
    if dtype.itemsize >= 4:
        return values
    info = torch.finfo(dtype)
    exponent = torch.frexp(values.abs().clamp(info.tiny, info.max)).exponent
    step = torch.exp2(exponent.double() - 1) * info.eps
    nearest = torch.round(values / step) * step
    return torch.where(nearest.abs() > info.max, nearest * math.inf, nearest)


def interval(bounds: Bounds) -> Interval:
    """The ends after rounding to the tensor's type: float64, or int64 for integers and bools."""
    if bounds.low is not None and bounds.high is not None:
        return Interval(bounds.low, bounds.high)
    is_open = bounds.kind >= Kind.NON_FINITE
    lower = _rounded(bounds.value - bounds.error, bounds.dtype).masked_fill(is_open, -math.inf)
    upper = _rounded(bounds.value + bounds.error, bounds.dtype).masked_fill(is_open, math.inf)
    return Interval(lower, upper)


def admits(bounds: Bounds, got: torch.Tensor) -> torch.Tensor:
    """Whether each element of `got` is legal."""
    if got.shape != bounds.value.shape:
        raise ValueError(f"the shape is {list(got.shape)}, not {list(bounds.value.shape)}")
    lower, upper = interval(bounds)
    got = got.detach().cpu().to(lower.dtype)
    legal = (got >= lower) & (got <= upper)
    if bounds.low is not None:
        return legal
    legal = torch.where(bounds.kind == Kind.NAN, got.isnan(), legal)
    legal = torch.where(bounds.kind == Kind.NON_FINITE, ~got.isfinite(), legal)
    return legal | (bounds.kind == Kind.UNDECIDABLE)
