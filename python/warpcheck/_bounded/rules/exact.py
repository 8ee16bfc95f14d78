"""Operators that round nothing, but whose results jump. They are known for exact operands only."""

from typing import Any

import torch

from warpcheck._errors import CannotCheck

from ..casts import convert, load
from ..registry import each, handler


@handler(
    *("_local_scalar_dense", "equal", "bucketize", "searchsorted", "isin"),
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
    if x.dtype.is_floating_point:
        # Bounds know neither the sign of a zero nor the payload of a NaN.
        raise CannotCheck(f"the reference uses {operator} to read the bits of {x.dtype}")
    return load(x.decided().view(dtype))
