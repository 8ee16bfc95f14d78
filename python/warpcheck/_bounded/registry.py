"""The table of rules, and what the kinds of rule have in common.

A rule is found by an operator's name, such as "max.dim", or else by "max". It takes the operator's
arguments with their defaults filled in, and a `Real` or a `Whole` for each tensor.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from .casts import Array, admit_type, as_real, convert
from .integers import Whole
from .ranges import on_integers
from .reals import Real
from .state import current

Operator = Callable[..., Any]
Handler = Callable[[Any, list[Any], dict[str, Any]], Any]
Rule = TypeVar("Rule", bound=Callable[..., Any])

HANDLERS: dict[str, Handler] = {}


def each(value: Any, function: Callable[[Array], Any]) -> Any:
    """`value`, with `function` of each array in it."""
    if isinstance(value, Real | Whole):
        return function(value)
    kind = type(value)
    return kind(each(x, function) for x in value) if kind is list or kind is tuple else value


def arrays_in(values: Any) -> Iterator[Array]:
    for value in values:
        if isinstance(value, Real | Whole):
            yield value
        elif isinstance(value, list | tuple):
            yield from arrays_in(value)


def probe(operator: Operator, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Runs PyTorch's own operator on stand-ins. That gives the shapes, strides and types of its
    results, and raises what PyTorch would."""

    def run(widens: bool) -> Any:
        def stand_in(x: Array) -> torch.Tensor:
            if isinstance(x, Whole):
                return x.nominal()
            narrow = widens and x.dtype.itemsize < 4
            return torch.ones_like(x.handles, dtype=torch.float32 if narrow else x.dtype)

        named = {name: each(value, stand_in) for name, value in kwargs.items()}
        return operator(*each(args, stand_in), **named)

    try:
        return run(False)
    except NotImplementedError:
        # The CPU lacks some operators in 16 bits, which a GPU has.
        types = [x.dtype for x in arrays_in(args) if isinstance(x, Real) and x.dtype.itemsize == 2]
        if not types:
            raise
    results = run(True)
    if isinstance(results, torch.Tensor):
        return results.to(types[0])
    return tuple(x.to(types[0]) if x is not None and x.is_floating_point() else x for x in results)


def stored(result: Array | None, model: torch.Tensor | None) -> Array | None:
    """A rule's result in new memory, with the shape, strides and type of PyTorch's own."""
    if result is None or model is None:
        return None
    admit_type(model.dtype)
    if isinstance(result, Real) and model.is_floating_point():
        result = Real(result.held(model.dtype).handles, model.dtype)
    else:
        result = convert(result, model.dtype)
    handles = result.handles
    if handles.shape != model.shape and handles.numel() == model.numel():
        handles = handles.reshape(model.shape)
    return type(result)(torch.empty_like(model, dtype=torch.int64).copy_(handles), model.dtype)


def on_reals(body: Callable[..., Any], operands: int = 1) -> Handler:
    """The handler for a rule; see `rule`."""

    def handle(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        models = probe(operator, args, kwargs)
        several = not isinstance(models, torch.Tensor)
        first = next((x for x in models if x is not None), None) if several else models
        reals = [x for x in arrays_in(args) if isinstance(x, Real)]
        if first is not None and first.is_floating_point():
            dtype = first.dtype
        elif not reals:
            return on_integers(operator, args, kwargs, models)
        else:
            # Beside a tensor that has axes, one that has none counts as a scalar.
            dtype = max(reals, key=lambda x: (x.ndim > 0, x.dtype.itemsize)).dtype
        current().work_in(dtype)
        args = [
            as_real(x, dtype) if k < operands and x is not None else x for k, x in enumerate(args)
        ]
        results = body(*args, **kwargs)
        if several:
            return tuple(stored(x, model) for x, model in zip(results, models, strict=True))
        return stored(results, models)

    return handle


def rule(*names: str, operands: int = 1) -> Callable[[Rule], Rule]:
    """A rule for arithmetic. The first `operands` arguments arrive as `Real`s of the type that the
    operator works in. Its results are reshaped or broadcast to PyTorch's, and held in its types.
    On integers alone PyTorch's own operator is used."""

    def register(body: Rule) -> Rule:
        for name in names:
            HANDLERS[name] = on_reals(body, operands)
        return body

    return register


def handler(*names: str) -> Callable[[Handler], Handler]:
    """A rule that is given (operator, args, kwargs) and does all of that by itself."""

    def register(body: Handler) -> Handler:
        for name in names:
            HANDLERS[name] = body
        return body

    return register
