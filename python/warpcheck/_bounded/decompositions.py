"""Operators that are bounded as PyTorch's own formula for them."""

from collections.abc import Callable
from typing import Any

import torch

# Each is kept to by tools/opinfo_bounds.py. Any other of PyTorch's decompositions may use algebra
# that kernels do not, so it is not trusted.
DECOMPOSED = frozenset(
    """
    _euclidean_dist _weight_norm_interface addcdiv addcmul deg2rad frac heaviside logit
    logit_backward nan_to_num rad2deg renorm sinc trace
    """.split()
)


def decomposition_of(operator: Any) -> Callable[..., Any] | None:
    if operator.namespace != "aten":
        return None
    if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CompositeImplicitAutograd"):
        key = torch._C.DispatchKey.CompositeImplicitAutograd
        return lambda *args, **kwargs: operator._op_dk(key, *args, **kwargs)
    if operator.overloadpacket.__name__ not in DECOMPOSED:
        return None
    from torch._decomp import decomposition_table

    return decomposition_table.get(operator)
