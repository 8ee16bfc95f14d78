"""The tensors in what a function returns."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.dlpack import from_dlpack


def in_key_order(result: Any) -> Any:
    """Two dictionaries with the same keys then list their values alike."""

    def ordered(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: in_key_order(value[key]) for key in sorted(value, key=str)}

    return tree_map(ordered, result, is_leaf=lambda value: isinstance(value, dict))


def with_numbers_as_tensors(result: Any) -> Any:
    """So that they are judged too. A float is held to float32, as arguments are."""

    def converted(leaf: Any) -> Any:
        if not isinstance(leaf, bool | int | float | torch.Size):
            return leaf
        dtype = torch.float32 if isinstance(leaf, float) else torch.int64
        tensor = torch.tensor(leaf, dtype=dtype, device="cpu")
        tensor.is_number = True  # type: ignore[attr-defined]
        return tensor

    return tree_map(converted, result, is_leaf=lambda value: isinstance(value, torch.Size))


def tensors_in(result: object) -> list[torch.Tensor]:
    """Those of other libraries too, by DLPack."""
    return [
        leaf if isinstance(leaf, torch.Tensor) else from_dlpack(leaf)
        for leaf in tree_leaves(in_key_order(result))
        if hasattr(leaf, "__dlpack__")
    ]
