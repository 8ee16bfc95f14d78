"""Operators that round nothing, but whose results jump. They are known for exact operands only."""

from typing import Any

import torch

from warpcheck._errors import CannotCheck

from ..casts import convert, load, unknown_where
from ..integers import Whole
from ..registry import each, handler
from ..state import current


@handler(
    *("_local_scalar_dense", "equal", "bucketize", "searchsorted", "isin", "allclose"),
    *("_unique2", "unique_consecutive", "unique_dim"),
)
def _on_exact_values(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    named = {name: each(value, lambda x: x.decided()) for name, value in kwargs.items()}
    results = operator(*each(args, lambda x: x.decided()), **named)
    if isinstance(results, tuple):
        return tuple(map(load, results))
    return load(results) if isinstance(results, torch.Tensor) else results


@handler("is_same_size")
def _is_same_size(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    return bool(args[0].shape == args[1].shape)


@handler("nonzero")
def _nonzero(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return load(operator(convert(args[0], torch.bool).decided()))


@handler("_assert_async")
def _assert(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
    operator(convert(args[0], torch.bool).decided(), *args[1:])


@handler("view.dtype", "view_copy.dtype")
def _reinterpret(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    x, dtype = args
    if dtype == x.dtype:
        return type(x)(x.handles.view(x.shape), dtype)
    if not x.dtype.is_floating_point:
        if dtype.itemsize != x.dtype.itemsize:
            return load(x.decided().view(dtype))
        low, _, high = x.ends()
        return unknown_where(low != high, load(x.nominal().view(dtype)))
    if dtype.is_floating_point or dtype.itemsize != x.dtype.itemsize:
        raise CannotCheck(f"the reference uses {operator} to read {x.dtype} as {dtype}")
    current().work_in(x.dtype)
    ends = [end.to(x.dtype) for end in x.unrounded().ends()]
    first, last = (end.view(dtype).long() for end in ends)
    bits = Whole.between(first.minimum(last), first, first.maximum(last), dtype)
    # Bounds know neither the sign of a zero nor the payload of a NaN.
    return unknown_where(~(ends[0].double().sign() * ends[1].double().sign() > 0), bits)
