"""Average and max pooling, plain and adaptive, and their gradients."""

import math
from collections.abc import Sequence

import torch

from ..integers import Whole
from ..reals import Real
from ..registry import rule
from .ordering import index_of_greatest, share_of_extreme
from .windows import Windows, per_axis


def _sliding(
    sizes: Sequence[int],
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    rounds_up: bool,
) -> tuple[Windows, torch.Tensor]:
    """The windows, and how many elements each has if padding is counted."""
    options = [per_axis(x, len(sizes)) for x in (kernel, stride or kernel, padding, dilation)]
    counts, padded = [], torch.ones(1, dtype=torch.int64)
    for size, width, step, before, gap in zip(sizes, *options, strict=True):
        room = size + 2 * before - gap * (width - 1) - 1
        count = (room + (step - 1 if rounds_up else 0)) // step + 1
        # The last window must start before the padding at the end.
        counts.append(count - 1 if rounds_up and (count - 1) * step >= size + before else count)
        lengths = (size + 2 * before - torch.arange(counts[-1]) * step).clamp(max=width)
        padded = torch.outer(padded, lengths).flatten()
    return Windows.sliding(sizes, counts, *options), padded[:, None]


def _adaptive(sizes: Sequence[int], counts: Sequence[int]) -> Windows:
    coordinates = []
    for size, count in zip(sizes, counts, strict=True):
        index = torch.arange(count)[:, None]
        start, end = index * size // max(count, 1), -(-(index + 1) * size // max(count, 1))
        along = start + torch.arange(int((end - start).max()) if count else 1)
        coordinates.append(torch.where(along < end, along, -1))
    return Windows.of(coordinates, sizes)


def _elements(x: Real, windows: Windows, padding: float) -> Real:
    return x.like(windows.gather(x.handles, x.lift(padding).handles))


def _by_window(upstream: Real, windows: Windows) -> Real:
    return upstream.like(upstream.handles.flatten(-len(windows.sizes))[..., None])


def _returned(shares: Real, windows: Windows, x: Real) -> Real:
    """Adds each window's shares into the elements that it was made of."""
    return shares.summed_into(windows.places_in(x.shape[: -len(windows.sizes)]), x.shape)


def _averaged(x: Real, windows: Windows, divisors: torch.Tensor) -> Real:
    return _elements(x, windows, 0).sum(-1) / Real.of(divisors, x.dtype)


def _divided_by_axes(x: Real, windows: Windows) -> Real:
    """PyTorch may divide by the size of each axis in turn, and hold each quotient."""
    for _ in windows.sizes[1:]:
        x = x.held().widened(x, units=5)
    return x.held()


def _adaptive_average(x: Real, windows: Windows) -> Real:
    return _divided_by_axes(_averaged(x, windows, _inside(windows)), windows).closed()


def _average_gradient(upstream: Real, x: Real, windows: Windows, divisors: torch.Tensor) -> Real:
    shares = _by_window(upstream, windows) / Real.of(divisors, x.dtype)
    return _returned(_divided_by_axes(shares, windows), windows, x)


def _inside(windows: Windows) -> torch.Tensor:
    return (windows.places >= 0).sum(-1, keepdim=True)


def _averaging(
    sizes: Sequence[int],
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    rounds_up: bool,
    counts_padding: bool,
    divisor: int | None,
) -> tuple[Windows, torch.Tensor]:
    windows, padded = _sliding(sizes, kernel, stride, padding, [1], rounds_up)
    if divisor is not None:
        return windows, torch.tensor(divisor)
    return windows, padded if counts_padding else _inside(windows)


def _greatest(x: Real, windows: Windows) -> tuple[Real, Whole]:
    elements = _elements(x, windows, -math.inf)
    peak = elements.unrounded().fold("max", -1)
    low, nominal, high = index_of_greatest(elements, -1, windows.places).ends()
    # Of several NaNs PyTorch takes the last, and padding never wins.
    is_odd = (peak.parts().value > -math.inf).logical_not()
    low = low.masked_fill(is_odd, 0)
    high = high.masked_fill(is_odd, math.prod(windows.sizes) - 1)
    return peak, Whole.between(low, nominal.clamp(min=0), high, torch.int64)


def _greatest_gradient(upstream: Real, x: Real, windows: Windows) -> Real:
    shares = share_of_extreme(_elements(x, windows, -math.inf), -1, _by_window(upstream, windows))
    return _returned(shares.held(), windows, x)


def _register(rank: int) -> None:
    def sizes(x: Real) -> Sequence[int]:
        return x.shape[-rank:]

    def adaptive_mean(x: Real, counts: Sequence[int]) -> tuple[Windows, torch.Tensor]:
        windows = _adaptive(sizes(x), counts)
        return windows, _inside(windows)

    rule(f"avg_pool{rank}d")(lambda x, *options: _averaged(x, *_averaging(sizes(x), *options)))
    rule(f"avg_pool{rank}d_backward", operands=2)(
        lambda upstream, x, *options: _average_gradient(
            upstream, x, *_averaging(sizes(x), *options)
        )
    )
    rule(f"_adaptive_avg_pool{rank}d")(
        lambda x, counts: _adaptive_average(x, _adaptive(sizes(x), counts))
    )
    rule(f"_adaptive_avg_pool{rank}d_backward", operands=2)(
        lambda upstream, x: _average_gradient(upstream, x, *adaptive_mean(x, sizes(upstream)))
    )
    rule(f"max_pool{rank}d_with_indices")(
        lambda x, *options: _greatest(x, _sliding(sizes(x), *options)[0])
    )
    rule(f"max_pool{rank}d_with_indices_backward", operands=2)(
        lambda upstream, x, *options: _greatest_gradient(
            upstream, x, _sliding(sizes(x), *options[:-1])[0]
        )
    )
    rule(f"adaptive_max_pool{rank}d")(lambda x, counts: _greatest(x, _adaptive(sizes(x), counts)))
    rule(f"adaptive_max_pool{rank}d_backward", operands=2)(
        lambda upstream, x, _: _greatest_gradient(upstream, x, _adaptive(sizes(x), sizes(upstream)))
    )


_register(2)
_register(3)
