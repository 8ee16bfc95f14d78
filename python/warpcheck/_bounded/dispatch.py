"""Takes each ATen operator that a reference reaches to its rule."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from warpcheck._errors import CannotCheck

from . import rules  # noqa: F401
from .casts import convert
from .decompositions import decomposition_of
from .ranges import on_integers
from .reals import Real
from .registry import HANDLERS, Handler, arrays_in, each, probe
from .rules.movement import RESHAPED_IN_PLACE
from .state import Untraced, current, random_numbers
from .tensor import Traced, arrays, traced


@dataclass(frozen=True)
class _Signature:
    positional: tuple[tuple[str, Any], ...]  # Names and defaults.
    handler: Handler | None
    functional: Any = None  # Of an operator that writes in place or to `out`.
    outs: tuple[str, ...] = ()


def _handler_of(operator: Any) -> Handler | None:
    if operator.namespace != "aten":
        return None
    return HANDLERS.get(operator.__name__) or HANDLERS.get(operator.overloadpacket.__name__)


def _inputs(operator: Any) -> list[str]:
    return [str(x.type) for x in operator._schema.arguments if not x.is_out]


def _functional_form(operator: Any) -> Any:
    name = operator.overloadpacket.__name__
    plain = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(torch.ops.aten, plain, None)
    changes_layout = torch.Tag.inplace_view in operator.tags
    if operator.namespace != "aten" or packet is None or changes_layout:
        return None
    candidates = [getattr(packet, overload) for overload in packet.overloads()]
    wanted = _inputs(operator)
    # A factory's form with `out` lacks the options, which come last.
    fitting = [
        x for x in candidates if not x._schema.is_mutable and _inputs(x)[: len(wanted)] == wanted
    ]
    return min(fitting, key=lambda x: len(_inputs(x)), default=None)


@functools.cache
def _signature_of(operator: Any) -> _Signature:
    arguments = operator._schema.arguments
    positional = tuple((x.name, x.default_value) for x in arguments if not x.kwarg_only)
    outs = tuple(x.name for x in arguments if x.is_out)
    if operator._schema.is_mutable and (outs or _handler_of(operator) is None):
        return _Signature(positional, None, _functional_form(operator), outs)
    return _Signature(positional, _handler_of(operator))


def _follow_handles(tensor: Traced) -> None:
    """Gives a traced tensor the shape and strides that its handles have come to have."""
    handles = tensor.handles
    reach = handles.untyped_storage().nbytes() // handles.itemsize * tensor.itemsize
    storage = torch.UntypedStorage(reach, device="cpu")  # type: ignore[no-untyped-call]
    layout = (handles.storage_offset(), handles.shape, handles.stride())
    with torch._C._AutoDispatchBelowADInplaceOrView():
        torch.ops.aten.set_.source_Storage_storage_offset(tensor, storage, *layout)


def _write(target: Traced, result: Traced, resizes: bool) -> None:
    if resizes and target.shape != result.shape:
        target.handles.resize_(result.shape)
        _follow_handles(target)
    if target.shape != result.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape "
            f"{list(result.shape)}"
        )
    if not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    target.handles.copy_(convert(result.array(), target.dtype).handles)


def _on_integers_alone(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Any operator that takes and gives only integers needs no rule. Others give None."""
    operands = list(arrays_in([*args, *kwargs.values()]))
    if not operands or any(isinstance(x, Real) for x in operands) or operator._schema.is_mutable:
        return None
    # Which of several equal elements these two point to is left open.
    is_ambiguous = operator.overloadpacket.__name__ in ("mode", "nanmedian")
    if operator.namespace != "aten" or operator.is_view or is_ambiguous:
        return None
    results = probe(operator, args, kwargs)
    tensors = results if isinstance(results, tuple | list) else [results]
    if not all(isinstance(x, torch.Tensor) and x.layout == torch.strided for x in tensors):
        return None
    if any(x.is_floating_point() or x.is_complex() for x in tensors):
        return None
    return on_integers(operator, args, kwargs, results)


class Dispatch(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or PyTorch imports its compiler, which takes seconds.

    # The base class also keeps flags for that compiler, which all threads share.
    def __enter__(self) -> None:
        torch._C._push_on_torch_dispatch_stack(self)

    def __exit__(self, *exception: object) -> None:
        torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if current().copying or func.namespace == "profiler":
            return func(*args, **(kwargs or {}))
        named = {name: traced(value) for name, value in kwargs.items()} if kwargs else {}
        return self._run(func, list(traced(args)), named)

    def _run(self, operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        signature = _signature_of(operator)
        given = len(args)
        args += [kwargs.pop(name, default) for name, default in signature.positional[given:]]
        if signature.handler is not None:
            with Untraced():
                results = signature.handler(operator, *_unwrapped(args, kwargs))
                if operator.overloadpacket.__name__ not in RESHAPED_IN_PLACE:
                    return each(results, Traced.of)
                _follow_handles(args[0])
                return args[0]
        if torch.Tag.nondeterministic_seeded in operator.tags:
            raise random_numbers(str(operator))
        if signature.functional is not None:
            return self._run_and_write(signature, args, kwargs)
        decomposition = decomposition_of(operator)
        if decomposition is not None:
            with self:
                return decomposition(*args, **kwargs)
        with Untraced():
            results = _on_integers_alone(operator, *_unwrapped(args, kwargs))
            if results is None:
                raise CannotCheck(f"the reference uses {operator}, which has no rule for bounds")
            return each(results, Traced.of)

    def _run_and_write(self, signature: _Signature, args: list[Any], kwargs: dict[str, Any]) -> Any:
        targets = [kwargs.pop(name) for name in signature.outs] or args[:1]
        functional = signature.functional
        if signature.outs and any(x.name == "layout" for x in functional._schema.arguments):
            kwargs["dtype"] = targets[0].dtype
        results = self._run(functional, args, kwargs)
        with Untraced():
            several = isinstance(results, tuple)
            for target, result in zip(targets, results if several else [results], strict=True):
                _write(target, result, resizes=bool(signature.outs))
        return tuple(targets) if several else targets[0]


def _unwrapped(args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    return arrays(args), {name: arrays(value) for name, value in kwargs.items()}
