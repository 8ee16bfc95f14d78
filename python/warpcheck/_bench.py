"""`bench`."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import torch

from warpcheck._compare import bounds_on, judge
from warpcheck._environment import RUN_VARIABLE
from warpcheck._errors import CannotCheck
from warpcheck._outcome import conclude, name_for
from warpcheck._report import Data, Report, of_one_result
from warpcheck._signature import Kernel
from warpcheck._timing import Replay
from warpcheck._trees import tensors_in


def _captured(kernel: Kernel, inputs: Sequence[object], device: torch.device) -> Replay:
    if device.type != "cuda" or os.environ.get(RUN_VARIABLE):
        raise CannotCheck("timing needs tensors on a CUDA GPU, and emu models no timing")
    try:
        return Replay([functools.partial(kernel, *inputs)])
    except RuntimeError as error:
        raise CannotCheck(f"the kernel cannot be captured in a graph: {error}") from error


def _replayed_result(replay: Replay, inputs: Sequence[object]) -> list[torch.Tensor]:
    """What the graph computes, and nothing that an earlier call left there."""
    tensors = tensors_in(replay.result)
    given = {one.untyped_storage().data_ptr() for one in tensors_in(inputs)}
    storages: list[Any] = [one.untyped_storage() for one in tensors]
    saved = [(one, one.clone()) for one in storages if one.data_ptr() not in given]
    for storage, _ in saved:
        storage.fill_(0xFF)
    replay.run()
    result = [one.to("cpu", copy=True) for one in tensors]
    for storage, contents in saved:  # It may be the caller's own.
        storage.copy_(contents)
    return result


def bench(
    kernel: Kernel,
    reference: Kernel,
    *inputs: object,
    precision: str | Sequence[str] = (),
    name: str | None = None,
) -> Report:
    """Times `kernel(*inputs)` on a GPU, if it conforms both before and while it is timed."""
    __tracebackhide__ = True
    tensors = tensors_in(inputs)
    if not tensors:
        raise TypeError("bench takes the kernel, its reference, and then their arguments")
    first = max(tensors, key=lambda one: one.is_cuda)
    device = first.device
    name = name_for(kernel, name)
    benchmarks: list[Data] = []
    try:
        outputs = bounds_on(reference, inputs, precision)
        result = judge(tensors_in(kernel(*inputs)), outputs)
        if result["status"] == "pass":
            with torch.cuda.device_of(first):  # type: ignore[no-untyped-call]
                replay = _captured(kernel, inputs, device)
                median, spread = replay.time()
                result = judge(_replayed_result(replay, inputs), outputs)
            if result["status"] == "pass":
                timed = {"microseconds": median, "spread_microseconds": spread}
                benchmarks = [{"operator": name, "implementation": "python", "sizes": {}} | timed]
            else:
                result["counterexample"]["summary"] += ", when a graph replays the call"
    except CannotCheck as error:
        result = {"status": "error", "reason": str(error)}
    report = of_one_result(name, str(device), cases=1, **result)
    if benchmarks:
        report.data["benchmarks"] = benchmarks
        report.data["environment"]["gpu"] = torch.cuda.get_device_name(device)
    return conclude(report)
