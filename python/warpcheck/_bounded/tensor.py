"""The tensor that a reference is given: it has a shape and a type, and handles for elements."""

from __future__ import annotations

from typing import Any

import torch

from warpcheck._errors import CannotCheck

from . import state
from .casts import Array, load
from .integers import Whole
from .reals import Real


class Traced(torch.Tensor):
    """It has the strides of its handles, and its views share them."""

    handles: torch.Tensor
    owner: object

    @staticmethod
    def of(array: Array) -> Traced:
        handles = array.handles
        traced: Traced = torch.Tensor._make_wrapper_subclass(
            Traced,
            handles.shape,
            strides=handles.stride(),
            storage_offset=handles.storage_offset(),
            dtype=array.dtype,
            device=handles.device,
        )
        traced.handles = handles
        traced.owner = state.token()
        return traced

    def array(self) -> Array:
        if self.owner is not state.token():
            raise state.stale_tensor()
        dtype = self.dtype
        return Real(self.handles, dtype) if dtype.is_floating_point else Whole(self.handles, dtype)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"<bounded {self.dtype} tensor of shape {list(self.shape)}>"

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> Any:
        # While an evaluation runs, its mode comes first.
        raise state.stale_tensor()


def copy_in(tensor: torch.Tensor) -> Traced:
    """A contiguous copy of one of the caller's tensors, from any device."""
    running = state.current()
    with torch._C.DisableTorchFunction():
        if tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested:
            raise CannotCheck("the reference uses a sparse, nested or meta tensor")
        if not tensor.is_cpu:
            # Any mode of the caller's stays in force: it may be what serves that device.
            running.copying = True
            try:
                tensor = tensor.detach().cpu()
            finally:
                running.copying = False
    with state.Untraced():
        return Traced.of(load(tensor.detach()))


def captured(tensor: torch.Tensor) -> torch.Tensor:
    """What stands for a parameter, a buffer or any other tensor that was not passed in."""
    known = state.current().captured
    if id(tensor) not in known:
        known[id(tensor)] = (tensor, copy_in(tensor))
    return known[id(tensor)][1]


def traced(value: Any) -> Any:
    """`value`, with each plain tensor in it replaced."""
    if isinstance(value, torch.Tensor):
        return value if isinstance(value, Traced) else captured(value)
    kind = type(value)
    return kind(map(traced, value)) if kind is list or kind is tuple else value


def arrays(value: Any) -> Any:
    """`value`, with each traced tensor in it as a `Real` or a `Whole`."""
    if isinstance(value, Traced):
        return value.array()
    kind = type(value)
    return kind(map(arrays, value)) if kind is list or kind is tuple else value
