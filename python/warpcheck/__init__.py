"""Checks Triton and PyTorch kernels against a reference in plain PyTorch."""

import importlib
from typing import TYPE_CHECKING, Any

from warpcheck._errors import CannotCheck, DoesNotConform
from warpcheck._spec import Int, Output, Scalar, Size, Tensor, Tolerance

if TYPE_CHECKING:
    from warpcheck._bench import bench
    from warpcheck._bounded import bounds
    from warpcheck._check import check, mutate
    from warpcheck._compare import assert_conforms
    from warpcheck._report import Report

__all__ = [
    "CannotCheck",
    "DoesNotConform",
    "Int",
    "Output",
    "Report",
    "Scalar",
    "Size",
    "Tensor",
    "Tolerance",
    "assert_conforms",
    "bench",
    "bounds",
    "check",
    "mutate",
]

# These import PyTorch, which the command and the pytest plugin do without.
_HOMES = {
    "Report": "_report",
    "assert_conforms": "_compare",
    "bench": "_bench",
    "bounds": "_bounded",
    "check": "_check",
    "mutate": "_check",
}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'warpcheck' has no attribute {name!r}")
        return getattr(importlib.import_module(f"warpcheck.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
