"""Copies that repeat elements, and the sums that undo them.

Each sum is found by doing the matching copy on the positions of its result.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..casts import Array
from ..integers import Whole
from ..reals import Real
from ..registry import HANDLERS, each, handler, rule
from .movement import move

aten = torch.ops.aten


def _positions(shape: Sequence[int], first: int = 0) -> torch.Tensor:
    return torch.arange(first, first + math.prod(shape)).view(shape)


def _added(base: Real, places: torch.Tensor, terms: Real) -> Real:
    """`base`, with each term added at its flat position. Other elements stay as they are."""
    places, handles = torch.broadcast_tensors(places, terms.handles)
    places, handles = places.flatten(), handles.flatten()
    touched, slots = places.unique(return_inverse=True)
    flat = base.handles.flatten().clone()
    everything = base.like(torch.cat([flat[touched], handles]))
    sums = everything.summed_into(torch.cat([torch.arange(len(touched)), slots]), touched.shape)
    flat[touched] = sums.handles
    return base.like(flat.view(base.shape))


@rule("scatter_add")
def _scatter_add(x: Real, dim: int, index: Whole, source: Real) -> Real:
    indices, handles = torch.atleast_1d(index.decided().long(), source.handles)
    if indices.numel() == 0:
        return x
    terms = source.like(handles[tuple(slice(size) for size in indices.shape)])
    return _added(x, torch.atleast_1d(_positions(x.shape)).gather(dim, indices), terms)


@rule("index_add")
def _index_add(x: Real, dim: int, index: Whole, source: Real, alpha: float = 1) -> Real:
    places = torch.atleast_1d(_positions(x.shape)).index_select(dim, index.decided())
    terms = source if alpha == 1 else (source * x.lift(alpha).held()).held()
    return _added(x, places, terms.reshape(places.shape))


@rule("_accumulating_index_put")
def _accumulate(x: Real, indices: list[Whole | None], values: Real, *flags: bool) -> Real:
    places = aten.index(_positions(x.shape), each(indices, lambda index: index.decided()))
    extra = max(values.ndim - places.ndim, 0)
    return _added(x, places, values.reshape(values.shape[extra:]))


_accumulating = HANDLERS.pop("_accumulating_index_put")


@handler("index_put", "_index_put_impl", "_unsafe_index_put")
def _index_put(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    accumulates = args[3]
    return (_accumulating if accumulates else move)(operator, args, kwargs)


@rule("embedding_dense_backward")
def _embedding_backward(
    upstream: Real, index: Whole, rows: int, padding: int, scales_by_count: bool
) -> Real:
    indices = index.decided().long()
    shape = [rows, upstream.shape[-1]]
    if scales_by_count:
        counts = indices.flatten().bincount(minlength=rows)[indices][..., None]
        upstream = (upstream * Real.of(counts, upstream.dtype).reciprocal().held()).held()
    places = _positions(shape)[indices].masked_fill((indices == padding)[..., None], -1)
    return upstream.summed_into(places, shape)


@rule("unfold_backward")
def _unfold_backward(upstream: Real, shape: list[int], dim: int, size: int, step: int) -> Real:
    return upstream.summed_into(_positions(shape).unfold(dim, size, step), shape)


def _through_float64(operator: Any, handles: torch.Tensor, *args: Any) -> torch.Tensor:
    """For a copy that PyTorch does not have for int64. Padding gives -1."""
    moved: torch.Tensor = operator(_positions(handles.shape, 1).double(), *args)
    return moved.long() - 1


_REPEATING = [
    *(f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)),
    *(
        f"{kind}{rank}d"
        for kind in ("upsample_nearest", "_upsample_nearest_exact")
        for rank in (1, 2, 3)
    ),
]


@handler("im2col", *(f"{name}.default" for name in _REPEATING))
def _repeat(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    x: Array = args[0]
    places = _through_float64(operator, x.handles, *args[1:])
    return type(x)(torch.cat([x.handles.flatten(), x.handles.new_zeros(1)])[places], x.dtype)


def _register_gradient(name: str) -> None:
    forward = getattr(aten, name).default

    def of_padding(upstream: Real, x: Real, padding: list[int]) -> Real:
        return upstream.summed_into(_through_float64(forward, x.handles, padding), x.shape)

    def of_upsampling(upstream: Real, sizes: list[int], shape: list[int], *scales: float) -> Real:
        places = _through_float64(forward, _positions(shape), sizes, *scales)
        return upstream.summed_into(places, shape)

    rule(f"{name}_backward")(of_padding if "_pad" in name else of_upsampling)


for _name in _REPEATING:
    _register_gradient(_name)


@rule("col2im")
def _col2im(columns: Real, sizes: list[int], kernel: list[int], *options: list[int]) -> Real:
    shape = [*columns.shape[:-2], columns.shape[-2] // math.prod(kernel), *sizes]
    places = _through_float64(aten.im2col, _positions(shape), kernel, *options)
    return columns.summed_into(places, shape)
