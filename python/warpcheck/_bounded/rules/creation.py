"""Tensors that a reference makes from nothing."""

from typing import Any

import torch

from ..casts import Array, as_real, convert, load
from ..integers import ANY_INTEGER, Whole
from ..reals import Real
from ..registry import handler, probe, stored
from ..state import current


def _model(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> torch.Tensor:
    model: torch.Tensor = probe(operator, args, {**kwargs, "device": "cpu", "pin_memory": False})
    current().work_in(model.dtype)
    return model


def _filled(model: torch.Tensor, handle: torch.Tensor) -> Array:
    memory = handle.repeat(model.untyped_storage().nbytes() // model.itemsize)
    handles = memory.as_strided(model.shape, model.stride())
    return (Real if model.is_floating_point() else Whole)(handles, model.dtype)


@handler(
    *("zeros", "zeros_like", "new_zeros", "_efficientzerotensor", "ones", "ones_like", "new_ones"),
    *("full", "full_like", "new_full", "scalar_tensor"),
)
def _constant(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    name = operator.overloadpacket.__name__
    model = _model(operator, args, kwargs)
    value = 0 if "zero" in name else 1 if "ones" in name else args[-1]
    return _filled(model, convert(value, model.dtype).handles)


@handler("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
def _empty(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    model = _model(operator, args, kwargs)
    zero = convert(0, model.dtype)
    if isinstance(zero, Real):
        return _filled(model, zero.anything().handles)
    current().has_ranges = True
    return _filled(model, zero.handles + ANY_INTEGER)


@handler("eye", "tril_indices", "triu_indices")
def _exact(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    return load(_model(operator, args, kwargs))


@handler("arange")
def _arange(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array | None:
    model = _model(operator, args, kwargs)
    if not model.is_floating_point():
        return load(model)
    start, step = args[0] if len(args) > 1 else 0, args[2] if len(args) > 2 else 1
    steps = Real.of(torch.arange(len(model)), model.dtype)
    # On the CPU, PyTorch counts on from a value that it has rounded.
    return stored((steps * step + start).held().closed(), model)


@handler("linspace.default")
def _linspace(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array | None:
    model = _model(operator, args, kwargs)
    dtype = model.dtype if model.is_floating_point() else torch.float32
    start, end = (as_real(x, dtype) for x in args[:2])
    if len(model) <= 1:
        return stored(start, model)
    steps = Real.of(torch.arange(len(model)), dtype)
    step = ((end - start).held() / (len(model) - 1)).held()
    # PyTorch counts the upper half down from the end.
    rising = start + (steps.held() * step).held()
    falling = end - ((len(model) - 1 - steps).held() * step).held()
    return stored(rising.either(falling), model)
