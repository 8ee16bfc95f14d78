"""The ways in which a tensor may be other than contiguous."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

#: Keeps a row's alignment, as where queries, keys and values share one tensor.
_GAP = 16


@dataclass(frozen=True)
class Layout:
    words: str  #: With {} for the tensor's name.
    least_rank: int
    storage: Callable[[list[int]], list[int]]  #: The dense shape in which a tensor lies.
    view: Callable[[torch.Tensor, Sequence[int]], torch.Tensor]
    repeats: bool = False  #: All its elements are one.


def _swapped(words: str, first: int, second: int) -> Layout:
    def storage(shape: list[int]) -> list[int]:
        swapped = list(shape)
        swapped[first], swapped[second] = shape[second], shape[first]
        return swapped

    return Layout(words, -first, storage, lambda whole, _: whole.transpose(first, second))


LAYOUTS = (
    Layout("{} is contiguous", 0, list, lambda whole, _: whole),
    _swapped("{} is a transposed view, as from .mT", -2, -1),
    _swapped("{} is a transposed view, as from .transpose(-3, -2)", -3, -2),
    Layout(
        "{} is a slice of wider rows, as from [..., :n]",
        2,
        lambda shape: [*shape[:-1], shape[-1] + _GAP],
        lambda whole, shape: whole[..., : shape[-1]],
    ),
    Layout(
        "{} is every other element, as from [..., ::2]",
        1,
        lambda shape: [*shape[:-1], 2 * shape[-1]],
        lambda whole, _: whole[..., ::2],
    ),
    Layout(
        "{} is one value expanded, as from .sum().backward()",
        1,
        lambda shape: [1] * len(shape),
        lambda whole, shape: whole.expand(tuple(shape)),
        repeats=True,
    ),
)


def code_of(tensor: int, layout: Layout) -> int:
    """The scalar `_layout`, for a position among a contract's tensors."""
    return tensor * len(LAYOUTS) + LAYOUTS.index(layout)


def layout_of(code: int, tensor: int) -> Layout:
    chosen, layout = divmod(code, len(LAYOUTS))
    return LAYOUTS[layout if chosen == tensor else 0]
