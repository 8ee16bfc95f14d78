"""Operators that are bounded as PyTorch's own formula for them."""

from collections.abc import Callable
from typing import Any

import torch

# Only those that tools/opinfo_bounds.py holds to PyTorch's results. Any other may use algebra that
# kernels do not.
_DECOMPOSED = frozenset(
    "_chunk_cat _euclidean_dist _unsafe_masked_index native_dropout_backward".split()
)


def decomposition_of(operator: Any) -> Callable[..., Any] | None:
    if operator.namespace != "aten":
        return None
    if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CompositeImplicitAutograd"):
        key = torch._C.DispatchKey.CompositeImplicitAutograd
        return lambda *args, **kwargs: operator._op_dk(key, *args, **kwargs)
    if operator.overloadpacket.__name__ not in _DECOMPOSED:
        return None
    from torch._decomp import decomposition_table

    return decomposition_table.get(operator)
