"""Padding, unfolding and interpolation, which repeat elements, and the sums that undo them."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..casts import Array
from ..integers import Whole
from ..reals import Real, roundoff, where
from ..registry import handler, rule
from .windows import positions

aten = torch.ops.aten


@rule("unfold_backward")
def _unfold_backward(upstream: Real, shape: list[int], dim: int, size: int, step: int) -> Real:
    return upstream.summed_into(positions(shape).unfold(dim, size, step), shape)


def _through_float64(operator: Any, handles: torch.Tensor, *args: Any) -> torch.Tensor:
    """For a copy that PyTorch does not have for int64. Padding gives -1."""
    moved: torch.Tensor = operator(positions(handles.shape, 1).double(), *args)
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
        places = _through_float64(forward, positions(shape), sizes, *scales)
        return upstream.summed_into(places, shape)

    rule(f"{name}_backward")(of_padding if "_pad" in name else of_upsampling)


for _name in _REPEATING:
    _register_gradient(_name)


@rule("col2im")
def _col2im(columns: Real, sizes: list[int], kernel: list[int], *options: list[int]) -> Real:
    shape = [*columns.shape[:-2], columns.shape[-2] // math.prod(kernel), *sizes]
    places = _through_float64(aten.im2col, positions(shape), kernel, *options)
    return columns.summed_into(places, shape)


def _linear_weights(model: Real, size: int, count: int, aligns: bool, scale: float | None) -> Real:
    """[size, count]: what each element gives to each point between."""
    points = Real.of(torch.arange(count), model.dtype)
    if aligns:
        source = points * Real.constant((size - 1) / max(count - 1, 1), model.dtype, units=5)
    else:
        step = Real.constant(1 / scale if scale else size / count, model.dtype, units=5)
        source = (points + 0.5) * step - 0.5
    if size == count:
        source = source.either(points)  # PyTorch copies, whatever the scale.
    source = source.maximum(0).minimum(size - 1)
    distance = abs(source - Real.of(torch.arange(size)[:, None], model.dtype))
    # One weight may be held in 16 bits, and the other be taken from it.
    weights = (1 - distance).maximum(0).widened(2 * roundoff(model.dtype))
    return where(Whole.of(distance.ends()[0] > 1), model.skipped(), weights)


def _interpolated(
    x: Real,
    sizes: Sequence[int],
    counts: Sequence[int],
    aligns: bool,
    scales: Sequence[float | None],
    backward: bool,
) -> Real:
    # Kernels differ on which neighbours they read with a weight of 0.
    x = where(abs(x) < math.inf, x, x.anything())
    for dim, (size, count, scale) in enumerate(zip(sizes, counts, scales, strict=True), 2):
        weights = _linear_weights(x, size, count, aligns, scale)
        lines = x.like(x.handles.movedim(dim, -1))
        flat = lines.reshape([math.prod(lines.shape[:-1]), lines.shape[-1]])
        result = flat @ (weights.transposed() if backward else weights)
        result = result.reshape([*lines.shape[:-1], result.shape[-1]]).held()
        x = x.like(result.handles.movedim(-1, dim))
    return x


@rule("upsample_linear1d.default", "upsample_bilinear2d.default", "upsample_trilinear3d.default")
def _linear(x: Real, counts: list[int], aligns: bool, *scales: float | None) -> Real:
    return _interpolated(x, x.shape[2:], counts, aligns, scales, backward=False)


@rule("upsample_linear1d_backward", "upsample_bilinear2d_backward", "upsample_trilinear3d_backward")
def _linear_backward(
    upstream: Real, counts: list[int], shape: list[int], aligns: bool, *scales: float | None
) -> Real:
    return _interpolated(upstream, shape[2:], counts, aligns, scales, backward=True)
