"""Extremes and sorting. Where keys may change places, an index is known only by its range."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ..integers import Whole
from ..reals import Real, where
from ..registry import Rule, handler, on_reals, probe, rule, stored
from ..results import Kind
from .reductions import Dims
from .windows import with_an_axis


def _greatest(x: Real, dims: Dims = None, keepdim: bool = False) -> Real:
    return x.unrounded().fold("max", dims)


def _least(x: Real, dims: Dims = None, keepdim: bool = False) -> Real:
    return -(-x.unrounded()).fold("max", dims)


rule("amax", "max.default")(_greatest)
rule("amin", "min.default")(_least)
rule("aminmax")(lambda x, dim=None, keepdim=False: (_least(x, dim), _greatest(x, dim)))


def contenders(keys: Real, dims: Dims) -> torch.Tensor:
    """Which elements may be the greatest of their line. NaN is greater than any number."""
    if keys.handles.numel() == 0:
        return torch.zeros(keys.shape, dtype=torch.bool)
    axes = keys.axes(dims)
    low, high = keys.ends()
    is_nan = low.isnan()
    # An unknown key has no lower end, and may be NaN.
    may_win = high >= low.masked_fill(is_nan, math.inf).amax(axes, keepdim=True)
    may_be_nan = is_nan | ((low == -math.inf) & (high == math.inf))
    return torch.where(is_nan.any(axes, keepdim=True), may_be_nan, may_win)


def share_of_extreme(keys: Real, dims: Dims, gradient: Real) -> Real:
    """The gradient of the greatest key. Keys that tie may share it in any way."""
    may_win = contenders(keys, dims)
    rivals = may_win.sum(keys.axes(dims), keepdim=True)
    gradient = gradient.reshape(rivals.shape).unrounded()
    share = where(Whole.of(rivals > 1), gradient.either(0), gradient)
    # A product with a mask spreads a gradient that is not finite, and a NaN equals nothing.
    result = where(Whole.of(may_win), share, (gradient * 0).either(0))
    return where(keys.fold("max", dims).is_nan(), keys.anything(), result)


def index_of_greatest(keys: Real, dim: int | None, places: torch.Tensor | None = None) -> Whole:
    """The first of equal keys wins, as PyTorch promises. `places` rise along the axis."""
    if dim is None or keys.ndim == 0:
        keys, dim = keys.reshape([-1]), 0
    if keys.handles.numel() == 0:
        return Whole.of(keys.handles.sum(dim, keepdim=True))
    value, error, _ = keys.parts()
    may_win = contenders(keys, dim)
    first = may_win.byte().argmax(dim, keepdim=True)
    last = keys.shape[dim] - 1 - may_win.flip(dim).byte().argmax(dim, keepdim=True)
    is_exact = ~(may_win & (error != 0)).any(dim, keepdim=True)
    last = torch.where(is_exact, first, last)
    ends = [first, value.argmax(dim, keepdim=True).clamp(first, last), last]
    if places is not None:
        ends = [places.expand(keys.shape).gather(dim, end) for end in ends]
    return Whole.between(ends[0], ends[1], ends[2], torch.int64)


rule("argmax")(lambda x, dim, keepdim: index_of_greatest(x, dim))
rule("argmin")(lambda x, dim, keepdim: index_of_greatest(-x, dim))
rule("max.dim")(lambda x, dim, keepdim: (_greatest(x, dim), index_of_greatest(x, dim)))
rule("min.dim")(lambda x, dim, keepdim: (_least(x, dim), index_of_greatest(-x, dim)))


def _keys(x: Real, descending: bool) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Low, nominal and high, as numbers that rise in the order wanted. NaN is the greatest."""
    value, error, kind = x.parts()
    huge = torch.finfo(torch.float64).max
    low, nominal, high = (
        end.nan_to_num(math.inf, huge, -huge) for end in (value - error, value, value + error)
    )
    unknown = kind >= Kind.NON_FINITE
    low, high = low.masked_fill(unknown, -math.inf), high.masked_fill(unknown, math.inf)
    return (-high, -nominal, -low) if descending else (low, nominal, high)


def _sorted_values(x: Real, descending: bool) -> Real:
    """The k-th value lies between the k-th of the lower ends and the k-th of the upper ones."""
    low, high = x.unrounded().ends()
    has_unknown = ((high - low) == math.inf).any(-1, keepdim=True)
    low, high = (end.sort(-1, descending).values for end in (low, high))
    return where(Whole.of(has_unknown), x.anything(), Real.between(low, high, x.dtype))


def _sorted_indices(x: Real, descending: bool, stable: bool) -> Whole:
    """Keys whose ranges overlap, directly or through others, may take each other's places."""
    low, nominal, high = _keys(x, descending)
    low, order = low.sort(dim=-1, stable=True)
    high = high.gather(-1, order)
    begins = torch.ones(low.shape, dtype=torch.bool)
    begins[..., 1:] = low[..., 1:] > high.cummax(-1).values[..., :-1]
    groups = begins.cumsum(-1) - 1

    def over_group(values: torch.Tensor, reduction: str) -> torch.Tensor:
        extremes = values.scatter_reduce(-1, groups, values, reduction, include_self=False)
        return extremes.gather(-1, groups)

    first, last = over_group(order, "amin"), over_group(order, "amax")
    if stable:
        is_exact = over_group((low != high).long(), "amax") == 0
        first, last = torch.where(is_exact, order, first), torch.where(is_exact, order, last)
    return Whole.between(first, nominal.argsort(dim=-1, stable=True), last, torch.int64)


def _part_of_sorted(
    x: Real, dim: int, descending: bool, part: slice, stable: bool = False
) -> tuple[Real, Whole]:
    lines = x.like(with_an_axis(x.handles).movedim(dim, -1))
    values, indices = _sorted_values(lines, descending), _sorted_indices(lines, descending, stable)
    return (
        x.like(values.handles[..., part].movedim(-1, dim)),
        Whole(indices.handles[..., part].movedim(-1, dim), torch.int64),
    )


def _ranking(name: str) -> Callable[[Rule], Rule]:
    """A rule that gives values and indices, for integer keys too: their ties are just as open."""

    def register(body: Rule) -> Rule:
        of_reals = on_reals(body)

        @handler(name)
        def handle(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
            if isinstance(args[0], Real) or args[0].handles.numel() == 0:
                return of_reals(operator, args, kwargs)
            models = probe(operator, args, kwargs)
            distinct, ranks = args[0].decided().long().unique(return_inverse=True)
            values, indices = body(Real.of(ranks, torch.float32), *args[1:], **kwargs)
            low, high = (distinct[end.long()] for end in values.ends())
            keys = Whole.between(low, low, high, args[0].dtype)
            return stored(keys, models[0]), stored(indices, models[1])

        return body

    return register


@_ranking("sort")
def _sort(x: Real, dim: int = -1, descending: bool = False, stable: bool | None = False) -> object:
    return _part_of_sorted(x, dim, descending, slice(None), bool(stable))


@_ranking("topk")
def _topk(x: Real, count: int, dim: int, largest: bool, is_sorted: bool) -> tuple[Real, Whole]:
    values, indices = _part_of_sorted(x, dim, largest, slice(count))
    if is_sorted or count <= 1 or x.handles.numel() == 0:
        return values, indices
    # They may come in any order.
    low, nominal, high = indices.ends()
    low, high = low.amin(dim, keepdim=True), high.amax(dim, keepdim=True)
    any_value = _least(values, dim).either(_greatest(values, dim))
    return any_value.expand(values.shape), Whole.between(low, nominal, high, torch.int64)


@_ranking("kthvalue")
def _kthvalue(x: Real, rank: int, dim: int, keepdim: bool) -> tuple[Real, Whole]:
    return _part_of_sorted(x, dim, False, slice(rank - 1, rank))


@rule("median.default")
@_ranking("median.dim")
def _median(x: Real, dim: int | None = None, keepdim: bool = False) -> object:
    line, axis = (x.reshape([-1]), 0) if dim is None else (x, dim)
    if line.count(axis) == 0:
        return x.lift(math.nan)
    value, index = _kthvalue(line, (line.count(axis) + 1) // 2, axis, keepdim)
    has_nan = _greatest(line, axis).is_nan()
    value = where(has_nan, math.nan, value)
    low, nominal, high = index.ends()
    is_open = has_nan.ends().high != 0
    low, high = low.masked_fill(is_open, 0), high.masked_fill(is_open, line.count(axis) - 1)
    return value if dim is None else (value, Whole.between(low, nominal, high, torch.int64))


@rule("cummax")
def _cummax(x: Real, dim: int) -> tuple[Real, Whole]:
    """Once a key is not exact, an index may be any so far."""
    value, error, _ = x.parts()
    nominal, is_open = value.cummax(dim).indices, (error != 0).cumsum(dim) != 0
    last = torch.ones_like(nominal).cumsum(dim) - 1
    low, high = nominal.masked_fill(is_open, 0), torch.where(is_open, last, nominal)
    return x.unrounded().scan("max", dim), Whole.between(low, nominal, high, torch.int64)


@rule("cummin")
def _cummin(x: Real, dim: int) -> tuple[Real, Whole]:
    values, indices = _cummax(-x, dim)
    return -values, indices
