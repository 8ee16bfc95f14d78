"""Runs a reference, and its backward pass, on traced tensors."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from warpcheck._errors import CannotCheck
from warpcheck._numbers import MOST_NUMBERS
from warpcheck._trees import in_key_order, with_numbers_as_tensors

from .calls import Calls
from .dispatch import Dispatch
from .integers import Whole
from .results import Bounds, Evaluation, Kind, interval
from .state import INT64_MAX, INT64_MIN, State, Untraced, current, running
from .tensor import Traced, copy_in, traced


def _bounds_of(tensor: Traced) -> Bounds:
    array = tensor.array()
    if not isinstance(array, Whole):
        current().work_in(array.dtype)
        # The judge rounds, so that truncation fails.
        return Bounds(array.dtype, *array.unrounded().parts())
    low, _, high = (end.clone(memory_format=torch.contiguous_format) for end in array.ends())
    is_open = (low == INT64_MIN) & (high == INT64_MAX)
    if array.dtype == torch.bool:
        is_open = low != high
        low[is_open], high[is_open] = INT64_MIN, INT64_MAX
    kind = is_open.to(torch.uint8) * Kind.UNDECIDABLE
    value = low.double()
    return Bounds(array.dtype, value, torch.zeros_like(value), kind, low, high)


def shallow_copy(module: torch.nn.Module, copies: dict[int, torch.nn.Module]) -> torch.nn.Module:
    """It shares the module's tensors, but takes any attribute that `forward` assigns."""
    if id(module) not in copies:
        twin = copies[id(module)] = object.__new__(type(module))
        for name, value in vars(module).items():
            vars(twin)[name] = copy.copy(value) if type(value) in (dict, list, set) else value
        vars(twin)["_modules"] = {
            name: None if child is None else shallow_copy(child, copies)
            for name, child in module._modules.items()
        }
    return copies[id(module)]


def apart_from_its_module(reference: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(reference, torch.nn.Module):
        return shallow_copy(reference, {})
    if isinstance(reference, MethodType) and isinstance(reference.__self__, torch.nn.Module):
        return MethodType(reference.__func__, shallow_copy(reference.__self__, {}))
    return reference


@contextmanager
def _plain_autograd() -> Iterator[None]:
    """Whatever the caller has in force: gradients on, on this thread, and no autocast."""
    autocasts = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autograd.set_multithreading_enabled(False),
    ):
        for device in autocasts:
            torch.set_autocast_enabled(device, False)
        try:
            yield
        finally:
            for device in autocasts:
                torch.set_autocast_enabled(device, True)


def _gradients(
    outputs: list[Traced], upstream: Sequence[torch.Tensor | None], leaves: list[Traced]
) -> list[Traced]:
    if len(upstream) != len(outputs):
        raise ValueError(f"{len(upstream)} upstream gradients for {len(outputs)} outputs")
    roots = [
        (output, copy_in(gradient))
        for output, gradient in zip(outputs, upstream, strict=True)
        if gradient is not None and output.requires_grad
    ]
    for output, gradient in roots:
        if gradient.shape != output.shape:
            raise ValueError(f"an upstream gradient of {gradient} for the output {output}")
    gradients: Sequence[torch.Tensor | None] = [None] * len(leaves)
    with Dispatch():
        if roots:
            # `torch.autograd.grad` would import SymPy, which takes a second.
            gradients = torch.autograd.Variable._execution_engine.run_backward(
                *zip(*roots, strict=True), False, False, tuple(leaves), True, False
            )
        return [
            traced(torch.zeros_like(leaf) if gradient is None else gradient)
            for leaf, gradient in zip(leaves, gradients, strict=True)
        ]


def _mark(tensor: Traced) -> tuple[int, torch.Tensor]:
    return tensor._version, tensor.handles.clone()


def _has_changed(tensor: Traced, version: int, handles: torch.Tensor) -> bool:
    # A write through `.data`, or to a batch norm's statistics, leaves the version as it was.
    return tensor._version != version or not tensor.handles.equal(handles)


def _run(
    reference: Callable[..., Any],
    args: Sequence[object],
    wrt: Sequence[int],
    upstream: Sequence[torch.Tensor | None],
    with_numbers: bool,
) -> tuple[Evaluation, Any]:
    reference = apart_from_its_module(reference)
    inputs: list[Any] = [copy_in(x) if isinstance(x, torch.Tensor) else x for x in args]
    leaves = [inputs[position].requires_grad_() for position in wrt]
    with Dispatch():
        # A leaf could not be changed in place.
        for position, leaf in zip(wrt, leaves, strict=True):
            inputs[position] = leaf.clone()
    with Untraced():
        before = {k: _mark(x) for k, x in enumerate(inputs) if isinstance(x, Traced)}
    with Dispatch(), Calls():
        result = in_key_order(reference(*inputs))
        judged = with_numbers_as_tensors(result) if with_numbers else result
    outputs = [traced(x) for x in pytree.tree_leaves(judged) if isinstance(x, torch.Tensor)]
    gradients = _gradients(outputs, upstream, leaves) if leaves else []
    with Untraced():
        changed = {k: inputs[k] for k, mark in before.items() if _has_changed(inputs[k], *mark)}
        evaluation = Evaluation(
            outputs=[_bounds_of(x) for x in outputs],
            changed={k: _bounds_of(x) for k, x in changed.items()},
            gradients=[_bounds_of(x) for x in gradients],
            decidable=current().decidable,
        )
    return evaluation, result


def _evaluate(
    reference: Callable[..., Any],
    args: Sequence[object],
    precision: Sequence[str],
    wrt: Sequence[int],
    upstream: Sequence[torch.Tensor | None],
    with_numbers: bool = False,
) -> tuple[Evaluation, Any]:
    if isinstance(precision, str):
        precision = [precision]

    def attempt(wide: bool) -> tuple[Evaluation, Any]:
        try:
            with running(State(precision, wide)), _plain_autograd():
                return _run(reference, args, wrt, upstream, with_numbers)
        except MemoryError as error:
            raise CannotCheck(
                f"the reference computes more numbers than fit, at most {MOST_NUMBERS:,}; "
                "use smaller sizes"
            ) from error

    if "float32" in precision:
        return attempt(wide=False)
    # The outputs decide whether float64 is held to float64. The inputs are a good guess.
    guess = any(isinstance(x, torch.Tensor) and x.dtype == torch.float64 for x in args)
    evaluation, result = attempt(guess)
    written = [*evaluation.outputs, *evaluation.changed.values(), *evaluation.gradients]
    wide = any(x.dtype == torch.float64 for x in written)
    return (evaluation, result) if wide == guess else attempt(wide)


def evaluate(
    reference: Callable[..., Any],
    args: Sequence[object],
    *,
    precision: Sequence[str] = (),
    wrt: Sequence[int] = (),
    upstream: Sequence[torch.Tensor | None] = (),
    with_numbers: bool = False,
) -> Evaluation:
    """Bounds what `reference(*args)` returns and changes, and the gradients of the arguments at
    the positions `wrt`. `upstream` has a gradient, or None, for each tensor in the result.
    `with_numbers` counts the result's Python numbers among those.

    Raises `CannotCheck` for an operator that has no rule.
    """
    return _evaluate(reference, args, precision, wrt, upstream, with_numbers)[0]


def bounds(reference: Callable[..., Any], *inputs: object, precision: Sequence[str] = ()) -> Any:
    """The least and the greatest legal value of each element of `reference(*inputs)`.

    The result has the reference's own structure, with a pair `(lower, upper)` for each tensor.
    They are float64 tensors on the CPU, or int64 for integers and bools. Both are NaN where NaN is
    due, and they are -inf and inf where anything is legal.
    """
    evaluation, result = _evaluate(reference, inputs, precision, (), ())
    intervals = [interval(output) for output in evaluation.outputs]
    if not evaluation.decidable:
        for lower, upper in intervals:
            lower.fill_(-math.inf if lower.is_floating_point() else INT64_MIN)
            upper.fill_(math.inf if upper.is_floating_point() else INT64_MAX)
    supply = iter(intervals)
    return pytree.tree_map_only(torch.Tensor, lambda _: next(supply), result)
