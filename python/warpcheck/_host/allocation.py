"""Tells a function of each CUDA tensor that `torch.empty` and its kin make."""

import functools
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch

from warpcheck._environment import PACKAGE

_NOT_THE_USERS = (os.path.dirname(torch.__file__) + os.sep, str(PACKAGE) + os.sep)
_library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]


class Poison:
    """The byte that new tensors are filled with. All ones is NaN in every real type."""

    byte = 0xFF


def override(name: str, kernel: Callable[..., Any], with_keyset: bool = False) -> None:
    """Puts a function in the place of one of ATen's CUDA kernels, for every thread."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _library.impl(name, kernel, "CUDA", with_keyset=with_keyset, allow_override=True)


def on_allocation(made: Callable[[torch.Tensor], None]) -> None:
    def allocate(native: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = native.call_boxed(keys, *args, **kwargs)
        if tensor.numel() != 0:
            made(tensor)
        return tensor

    for name in ("empty.memory_format", "empty_strided"):
        native = torch.library.get_kernel(f"aten::{name}", "CUDA")
        override(name, functools.partial(allocate, native), with_keyset=True)


def callers_line() -> str:
    """The innermost that is neither PyTorch's nor ours."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
