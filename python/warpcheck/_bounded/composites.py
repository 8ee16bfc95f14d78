"""Functions that are bounded as a whole, with a gradient of their own.

PyTorch would take each apart into steps that are not a kernel's, or that compare a result with the
operands that it came from, which is a near tie whenever they are not exact.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from warpcheck._errors import CannotCheck

from .reals import Real
from .registry import probe, stored
from .rules.attention import Attention
from .rules.norms import RootMeanSquare
from .rules.ordering import share_of_extreme
from .rules.reductions import product_gradient, running_product_gradient
from .state import Untraced, current, random_numbers
from .tensor import Traced, arrays

Pullback = Callable[[Real], Sequence[Real | None]]


class _WithGradient(torch.autograd.Function):
    """Gives `result` the gradient `pullback`, with respect to `inputs`."""

    @staticmethod
    def forward(ctx: Any, result: Real, pullback: Pullback, *inputs: Traced | None) -> Traced:
        ctx.pullback = pullback
        with Untraced():
            ctx.types = [None if x is None else (x.shape, x.dtype) for x in inputs]
            return Traced.of(result)

    @staticmethod
    def backward(ctx: Any, *upstream: Traced) -> tuple[Traced | None, ...]:
        if torch.is_grad_enabled():
            raise CannotCheck("the reference takes a second derivative, which has no rule here")
        with Untraced():
            gradient = arrays(upstream[0])
            current().work_in(gradient.dtype)
            gradients: list[Traced | None] = []
            for result, wanted in zip(ctx.pullback(gradient), ctx.types, strict=True):
                model = None if wanted is None else torch.empty(wanted[0], dtype=wanted[1])
                array = stored(result, model)
                gradients.append(None if array is None else Traced.of(array))
        return None, None, *gradients


def _attached(result: Any, pullback: Pullback, *inputs: Traced | None) -> Any:
    return _WithGradient.apply(result, pullback, *inputs)  # type: ignore[no-untyped-call]


def _snapshot(tensor: Traced | None) -> Any:
    """A pullback must not see what is later written in place."""
    if tensor is None:
        return None
    array = tensor.array()
    return type(array)(array.handles.clone(), array.dtype)


def _rms_norm(
    function: Any,
    input: Traced,
    normalized_shape: Sequence[int],
    weight: Traced | None = None,
    eps: float | None = None,
) -> Any:
    with Untraced():
        x, scale = _snapshot(input), _snapshot(weight)
        model = probe(torch.rms_norm, [x, normalized_shape, scale, eps], {})
        current().work_in(model.dtype)
        if eps is None:
            eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
        norm = RootMeanSquare(x, range(-len(normalized_shape), 0), scale, eps)
        result = stored(norm.output(), model)
    return _attached(result, norm.gradients, input, weight)


def _attention(
    function: Any,
    query: Traced,
    key: Traced,
    value: Traced,
    attn_mask: Traced | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if dropout_p:
        raise random_numbers("the dropout of scaled_dot_product_attention")
    with Untraced():
        q, k, v, mask = map(_snapshot, (query, key, value, attn_mask))
        options = {"is_causal": is_causal, "scale": scale, "enable_gqa": enable_gqa}
        model = probe(function, [q, k, v, mask], options)
        current().work_in(model.dtype)
        attention = Attention(q, k, v, mask, is_causal, scale, enable_gqa)
        result = stored(attention.output, model)
    return _attached(result, attention.gradients, query, key, value, attn_mask)


def _with_gradient(gradient_of: Callable[[Real, Any, Real], Real]) -> Callable[..., Any]:
    """For a function of (input, dim, ...), with `gradient_of(input, dim, upstream)`."""

    def call(function: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
        dims = args[0] if args else kwargs.get("dim", kwargs.get("axis"))
        is_reduction = not isinstance(dims, torch.Tensor) and not {"other", "out"} & kwargs.keys()
        if not (is_reduction and input.requires_grad and torch.is_grad_enabled()):
            return function(input, *args, **kwargs)
        if kwargs.get("dtype") is not None:
            input = input.to(kwargs["dtype"])
        results = function(input.detach(), *args, **kwargs)
        has_indices = isinstance(results, tuple)
        with Untraced():
            x, values = _snapshot(input), _snapshot(results[0] if has_indices else results)
        attached = _attached(values, lambda upstream: [gradient_of(x, dims, upstream)], input)
        return type(results)((attached, results[1])) if has_indices else attached

    return call


_GRADIENTS: dict[str, Callable[[Real, Any, Real], Real]] = {
    "max": share_of_extreme,
    "amax": share_of_extreme,
    "min": lambda x, dims, upstream: share_of_extreme(-x, dims, upstream),
    "amin": lambda x, dims, upstream: share_of_extreme(-x, dims, upstream),
    "prod": product_gradient,
    "cumprod": running_product_gradient,
}

COMPOSITES: dict[Any, Callable[..., Any]] = {
    F.rms_norm: _rms_norm,
    torch.rms_norm: _rms_norm,
    F.scaled_dot_product_attention: _attention,
    **{
        getattr(home, name): _with_gradient(gradient_of)
        for home in (torch, torch.Tensor)
        for name, gradient_of in _GRADIENTS.items()
    },
}
