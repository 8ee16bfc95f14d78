"""`assert_conforms`."""

from collections.abc import Sequence
from typing import Any

import torch

from warpcheck._bounded import Bounds, Kind, admits, evaluate
from warpcheck._declare import precisions_of
from warpcheck._errors import CannotCheck
from warpcheck._outcome import conclude, name_for
from warpcheck._report import Report, of_one_result
from warpcheck._signature import DTYPES, Kernel
from warpcheck._trees import tensors_in


def _number(value: torch.Tensor) -> float | str:
    """As JSON can hold it."""
    return value.item() if value.isfinite() else str(value.item())


def _worst(name: str, bounds: Bounds, got: torch.Tensor, wrong: torch.Tensor) -> dict[str, Any]:
    excess = (got.double() - bounds.value).abs() / bounds.error.clamp(min=1e-300)
    excess = excess.nan_to_num(nan=torch.inf).masked_fill(~wrong, -1)
    index = tuple(int(at) for at in torch.unravel_index(excess.argmax(), got.shape))
    dtype = next((short for short, one in DTYPES.items() if one == got.dtype), "f64")
    mismatch: dict[str, Any] = {"tensor": name, "index": index or [0], "dtype": dtype}
    if bounds.low is not None and bounds.high is not None:
        ends = [int(bounds.low[index]), int(bounds.high[index])]
        return mismatch | {
            "got": int(got[index]),
            "expected": ends[0],
            "rule": "between",
            "range": ends,
        }
    value, error = bounds.value[index], bounds.error[index]
    mismatch |= {"got": _number(got[index].double()), "expected": _number(value)}
    if not value.isfinite():
        return mismatch | {"rule": "exactly"}
    mismatch |= {"rule": "within", "allowed": _number(error)}
    if got.itemsize < 4:
        mismatch["range"] = [
            _number(end.to(got.dtype).double()) for end in (value - error, value + error)
        ]
    return mismatch


def _is_telling(bounds: Bounds) -> bool:
    """Whether a tenth of its elements at least are known to better than their own size."""
    is_tight = (bounds.error <= bounds.value.abs()) | (bounds.kind != Kind.FINITE)
    return bounds.value.numel() != 0 and bool(is_tight.double().mean() >= 0.1)


def judge(tensors: list[torch.Tensor], outputs: list[Bounds]) -> dict[str, Any]:
    """The fields of a result in a report."""

    def failure(**fields: object) -> dict[str, Any]:
        return {"status": "fail", "counterexample": fields}

    tensors = [one.detach().cpu() for one in tensors]
    got_types = [f"{one.dtype}{list(one.shape)}" for one in tensors]
    due_types = [f"{one.dtype}{list(one.value.shape)}" for one in outputs]
    if got_types != due_types:
        summary = f"got {', '.join(got_types)}, where the reference gives {', '.join(due_types)}"
        return failure(kind="status", summary=summary.replace("torch.", ""))
    undecidable = sum(int((one.kind == Kind.UNDECIDABLE).sum()) for one in outputs)
    elements = sum(one.numel() for one in tensors) - undecidable
    if undecidable and not elements:
        raise CannotCheck("any result would be legal, as where the reference may overflow")
    evidence = {"evidence": {"elements": elements, "undecidable": undecidable}}
    count, worst = 0, []
    for number, (got, bounds) in enumerate(zip(tensors, outputs, strict=True)):
        wrong = ~admits(bounds, got)
        if wrong.any():
            count += int(wrong.sum())
            worst.append(_worst("out" if len(tensors) == 1 else f"out{number}", bounds, got, wrong))
    if not worst and elements and not any(_is_telling(one) for one in outputs):
        raise CannotCheck("the bounds are so loose that zeros would pass; try smaller sizes")
    if not worst:
        return {"status": "pass"} | evidence
    summary = f"{count} of {elements} outputs out of bounds"
    return failure(kind="value", summary=summary, worst=worst[0], others=worst[1:]) | evidence


def bounds_on(
    reference: Kernel, inputs: Sequence[object], precision: str | Sequence[str]
) -> list[Bounds]:
    found = evaluate(reference, inputs, precision=precisions_of(precision))
    if found.changed:
        raise CannotCheck("the reference changes an input in place; only `check` can judge that")
    if not found.decidable:
        raise CannotCheck("the reference branches on a near tie; torch.where covers both sides")
    return found.outputs


def assert_conforms(
    actual: object, reference: Kernel, *inputs: object, precision: str | Sequence[str] = ()
) -> Report:
    """In the place of `assert_close(actual, reference(*inputs))`, with no tolerance to pick."""
    __tracebackhide__ = True
    tensors = tensors_in(actual)
    if not tensors:
        raise TypeError("the first argument must be the kernel's result: a tensor, or some tensors")
    try:
        result = judge(tensors, bounds_on(reference, inputs, precision))
    except CannotCheck as error:
        result = {"status": "error", "reason": str(error)}
    return conclude(of_one_result(name_for(reference), str(tensors[0].device), cases=1, **result))
