"""Positions in tensors, and windows over their last axes for convolution and pooling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch


def positions(shape: Sequence[int], first: int = 0) -> torch.Tensor:
    """The flat position of each element of a tensor."""
    return torch.arange(first, first + math.prod(shape)).view(shape)


def with_an_axis(x: torch.Tensor) -> torch.Tensor:
    return x if x.ndim else x[None]


def per_axis(values: int | Sequence[int], rank: int) -> list[int]:
    """PyTorch lets one value stand for all the axes."""
    listed = [values] if isinstance(values, int) else list(values)
    return listed * rank if len(listed) == 1 else listed


@dataclass(frozen=True)
class Windows:
    """`places` is [windows, elements]: a flat position in the spatial axes, or -1 for padding."""

    places: torch.Tensor
    sizes: Sequence[int]  # Of the spatial axes.

    @staticmethod
    def of(coordinates: Sequence[torch.Tensor], sizes: Sequence[int]) -> "Windows":
        """From each axis's own [windows, elements], in which padding lies outside the axis."""
        places = torch.zeros(1, 1, dtype=torch.int64)
        for along, size in zip(coordinates, sizes, strict=True):
            outer, inner = places[:, None, :, None], along[None, :, None, :]
            is_inside = (outer >= 0) & (inner >= 0) & (inner < size)
            places = torch.where(is_inside, outer * size + inner, -1).flatten(2).flatten(0, 1)
        return Windows(places, sizes)

    @staticmethod
    def sliding(
        sizes: Sequence[int],
        counts: Sequence[int],
        kernel: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
    ) -> "Windows":
        options = (per_axis(x, len(sizes)) for x in (kernel, stride, padding, dilation))
        coordinates = [
            torch.arange(count)[:, None] * step + torch.arange(width) * gap - before
            for count, width, step, before, gap in zip(counts, *options, strict=True)
        ]
        return Windows.of(coordinates, sizes)

    def gather(self, handles: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        """[..., *sizes] to [..., windows, elements]."""
        flat = handles.flatten(-len(self.sizes))
        return torch.cat([flat, padding.expand(*flat.shape[:-1], 1)], -1)[..., self.places]

    def places_in(self, leading: Sequence[int]) -> torch.Tensor:
        """[*leading, windows, elements]: the flat positions in a tensor of [*leading, *sizes]."""
        starts = torch.arange(math.prod(leading)).view(*leading, 1, 1) * math.prod(self.sizes)
        return torch.where(self.places < 0, -1, starts + self.places)
