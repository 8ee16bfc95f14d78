"""Common operators that PyTorch has for CUDA alone, for the host."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

aten = torch.ops.aten


def _rms_norm_backward(
    upstream: torch.Tensor,
    x: torch.Tensor,
    shape: Sequence[int],
    rstd: torch.Tensor,
    weight: torch.Tensor | None,
    wanted: Sequence[bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    axes = list(range(-len(shape), 0))
    normal = x * rstd
    weighted = upstream.to(normal.dtype) * (1 if weight is None else weight)
    d_x = rstd * (weighted - normal * (weighted * normal).mean(axes, keepdim=True))
    d_weight = None if weight is None else (upstream * normal).sum_to_size(shape).to(weight.dtype)
    return d_x.to(x.dtype) if wanted[0] else None, d_weight if wanted[1] else None


def _product_to(a: torch.Tensor, b: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return (a.float() @ b.float()).to(dtype)


def _softmax_with(op: Any) -> Callable[[torch.Tensor, int, bool], Any]:
    return lambda x, axis, to_float: op(x.float() if to_float else x, axis, False)


def _softmax_backward_with(op: Any) -> Callable[..., Any]:
    return lambda upstream, y, axis, dtype: op(upstream, y, axis, y.dtype).to(dtype)


RULES: dict[Any, Callable[..., Any]] = {
    aten._fused_rms_norm_backward.default: _rms_norm_backward,
    aten.mm.dtype: _product_to,
    aten.bmm.dtype: _product_to,
    # Only on CUDA do these go from float16 to float32.
    **{op: _softmax_with(op) for op in (aten._softmax.default, aten._log_softmax.default)},
    **{
        op: _softmax_backward_with(op)
        for op in (aten._softmax_backward_data.default, aten._log_softmax_backward_data.default)
    },
}
