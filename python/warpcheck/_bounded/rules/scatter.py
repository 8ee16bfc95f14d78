"""Reads, writes and sums by index.

Each finds its places by doing the matching read on a tensor of flat positions.
"""

from typing import Any

import torch

from warpcheck._errors import CannotCheck

from ..casts import Array, convert, unknown_where
from ..integers import Whole, broadcast
from ..reals import Real
from ..registry import each, handler, on_reals, probe, rule, stored
from ..state import current
from .comparisons import chosen
from .windows import positions, with_an_axis


def _extremes(values: torch.Tensor, slots: torch.Tensor, count: int, which: str) -> torch.Tensor:
    return values.new_zeros(count).scatter_reduce(0, slots, values, which, include_self=False)


class _Updates:
    """Terms for some flat `places` of `base`. Its other elements stay as they are."""

    def __init__(self, base: Array, places: torch.Tensor, terms: Array) -> None:
        self.base = base
        self.places, handles = (x.flatten() for x in broadcast(places, terms.handles))
        self.terms: Any = type(terms)(handles, terms.dtype)
        self.touched, self.slots = torch.unique(self.places, return_inverse=True)

    def include_base(self) -> None:
        own = self.base.handles.flatten()[self.touched]
        self.terms = type(self.terms)(torch.cat([own, self.terms.handles]), self.terms.dtype)
        self.slots = torch.cat([torch.arange(len(own)), self.slots])

    def applied(self, results: Array) -> Array:
        flat = self.base.handles.flatten().clone()
        flat[self.touched] = results.handles
        return type(self.base)(flat.view(self.base.shape), self.base.dtype)

    def _between(self, lowest: str, highest: str) -> Array:
        slots, count, terms = self.slots, len(self.touched), self.terms
        if isinstance(terms, Whole):
            low, nominal, high = (
                _extremes(end, slots, count, which)
                for end, which in zip(terms.ends(), (lowest, lowest, highest), strict=True)
            )
            return Whole.between(low, nominal, high, terms.dtype)
        low, high = terms.unrounded().ends()
        # It may be NaN, or a NaN that another term overwrites.
        is_open = ((high - low) == torch.inf) | (low.isnan() & (lowest != highest))
        ends = _extremes(low, slots, count, lowest), _extremes(high, slots, count, highest)
        results = Real.between(*ends, terms.dtype).held()
        return unknown_where(_extremes(is_open.long(), slots, count, "amax") != 0, results)

    def written(self) -> Array:
        """Of several writes to one place, any may be the last."""
        handles = _extremes(self.terms.handles, self.slots, len(self.touched), "amax")
        is_contested = handles != _extremes(self.terms.handles, self.slots, len(handles), "amin")
        if is_contested.any():
            handles = torch.where(is_contested, self._between("amin", "amax").handles, handles)
        return self.applied(type(self.terms)(handles, self.terms.dtype))

    def reduced(self, reduction: str = "sum", includes_base: bool = True) -> Array:
        if includes_base:
            self.include_base()
        if reduction in ("amax", "amin"):
            return self.applied(self._between(reduction, reduction))
        if reduction not in ("sum", "mean"):
            raise CannotCheck(f"the reference scatters with '{reduction}', which has no rule")
        sums = self.terms.summed_into(self.slots, self.touched.shape)
        if reduction == "mean":
            sums = sums.held() / Real.of(self.slots.bincount(), sums.dtype).held()
        return self.applied(sums)


def _along(x: Array, dim: int, index: Whole, source: Array) -> tuple[_Updates, torch.Tensor]:
    """The updates of a scatter, and the lines in which a near tie leaves an index open."""
    low, indices, high = map(with_an_axis, index.ends())
    places = with_an_axis(positions(x.shape))
    is_open = torch.zeros(places.shape, dtype=torch.int64)
    if indices.numel() == 0:
        nothing = indices.flatten()
        return _Updates(x, nothing, type(source)(nothing, source.dtype)), torch.tensor(False)
    is_open = is_open.scatter_add(dim, indices, (low != high).long()).any(dim, keepdim=True)
    handles = source.handles
    if handles.ndim != 0:
        handles = handles[tuple(slice(size) for size in indices.shape)]
    updates = _Updates(x, places.gather(dim, indices), type(source)(handles, source.dtype))
    return updates, is_open.expand(places.shape).reshape(x.shape)


@handler("gather")
def _gather(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    x, dim, index = args
    low, indices, high = index.ends()
    return unknown_where(low != high, type(x)(operator(x.handles, dim, indices), x.dtype))


@handler("scatter.src", "scatter.value")
def _scatter(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    x, dim, index, source = args
    current().work_in(probe(operator, args, kwargs).dtype)
    updates, is_open = _along(x, dim, index, convert(source, x.dtype))
    return unknown_where(is_open, updates.written())


@rule("scatter_reduce")
def _scatter_reduce(
    x: Real, dim: int, index: Whole, source: Real, reduction: str, include_self: bool = True
) -> Array:
    updates, is_open = _along(x, dim, index, source)
    return unknown_where(is_open, updates.reduced(reduction, include_self))


rule("scatter_add")(lambda x, dim, index, source: _scatter_reduce(x, dim, index, source, "sum"))


def _selected(x: Array, dim: int, index: Whole, source: Array) -> _Updates:
    places = with_an_axis(positions(x.shape)).index_select(dim, index.decided())
    return _Updates(x, places, type(source)(source.handles.reshape(places.shape), source.dtype))


@rule("index_add")
def _index_add(x: Real, dim: int, index: Whole, source: Real, alpha: float = 1) -> Array:
    terms = source if alpha == 1 else (source * x.lift(alpha).held()).held()
    return _selected(x, dim, index, terms).reduced()


@rule("index_reduce")
def _index_reduce(
    x: Real, dim: int, index: Whole, source: Real, reduction: str, include_self: bool = True
) -> Array:
    return _selected(x, dim, index, source).reduced(reduction, include_self)


@handler("index_copy")
def _index_copy(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    current().work_in(probe(operator, args, kwargs).dtype)
    return _selected(*args).written()


def _indexed(x: Array, indices: Any, values: Array) -> _Updates:
    if isinstance(indices, Whole):  # As `put` has them.
        places = positions(x.shape).take(indices.decided())
        return _Updates(x, places, type(values)(values.handles.reshape(places.shape), x.dtype))
    places = torch.ops.aten.index(positions(x.shape), each(indices, lambda x: x.decided()))
    handles = values.handles.reshape(values.shape[max(len(values.shape) - places.ndim, 0) :])
    return _Updates(x, places, type(values)(handles, x.dtype))


_accumulate = on_reals(lambda x, indices, values, *_: _indexed(x, indices, values).reduced())


@handler("index_put", "_index_put_impl", "_unsafe_index_put", "put")
def _index_put(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    x, indices, values, accumulates = args[:4]
    if accumulates:
        return _accumulate(operator, args, kwargs)
    model = probe(operator, args, kwargs)
    current().work_in(x.dtype)
    mask = indices[0] if isinstance(indices, list) and len(indices) == 1 else None
    if mask is not None and mask.dtype == torch.bool and not values.shape:
        # x[x < 0] = 0, which can cover both sides of a near tie.
        shape = [*mask.shape] + [1] * (len(x.shape) - len(mask.shape))
        return chosen(Whole(mask.handles.reshape(shape), torch.bool), values, x, model)
    return stored(_indexed(x, indices, values).written(), model)


@rule("embedding_dense_backward")
def _embedding_backward(
    upstream: Real, index: Whole, rows: int, padding: int, scales_by_count: bool
) -> Real:
    indices = index.decided().long()
    shape = [rows, upstream.shape[-1]]
    if scales_by_count:
        counts = indices.flatten().bincount(minlength=rows)[indices][..., None]
        upstream = (upstream * Real.of(counts, upstream.dtype).reciprocal().held()).held()
    places = positions(shape)[indices].masked_fill((indices == padding)[..., None], -1)
    return upstream.summed_into(places, shape)
