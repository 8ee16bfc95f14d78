#!/usr/bin/env python3
"""Cases a second of `warpcheck.check` with one job, and of PyTorch with Hypothesis.

Both draw from the same ranges, for the same callable and reference. Hypothesis favours small sizes,
so the mean elements of a case are printed too. The start of the worker is left out.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import warpcheck
from baseline import only_generating
from hypothesis import given, seed
from hypothesis import strategies as st
from torch import Tensor
from torch.nn import functional as F

Function = Callable[..., Tensor]
WARM_UP = 50
SIZES = {"rows": range(1, 65), "cols": range(1, 1025), "outputs": range(1, 65)}


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def dense(x: Tensor, weight: Tensor) -> Tensor:
    return F.linear(x, weight).relu()


AXES: dict[Function, list[list[str]]] = {
    rms_norm: [["rows", "cols"], ["cols"]],
    softmax: [["rows", "cols"]],
    dense: [["rows", "cols"], ["outputs", "cols"]],
}


def ranges_of(function: Function) -> dict[str, range]:
    return {name: SIZES[name] for axes in AXES[function] for name in axes}


def with_hypothesis(function: Function, device: str, cases: int) -> tuple[float, float]:
    """The float64 reference runs on the card, beside the callable."""
    random = torch.Generator(device)
    elements: list[int] = []
    drawn = {name: st.integers(one[0], one[-1]) for name, one in ranges_of(function).items()}

    @seed(1)
    @only_generating(cases)
    @given(st.fixed_dictionaries(drawn), st.integers(0, 2**31))
    def one_case(sizes: dict[str, int], data_seed: int) -> None:
        random.manual_seed(data_seed)
        shapes = [[sizes[name] for name in axes] for axes in AXES[function]]
        inputs = [torch.randn(shape, generator=random, device=device) for shape in shapes]
        expected = function(*(one.double() for one in inputs))
        if not torch.allclose(function(*inputs).double(), expected, rtol=1e-3, atol=1e-3):
            raise AssertionError("the callable and the reference disagree")
        elements.append(sum(map(math.prod, shapes)) + expected.numel())

    start = time.perf_counter()
    one_case()
    return len(elements) / (time.perf_counter() - start), sum(elements) / len(elements)


def with_warpcheck(function: Function, device: str, cases: int) -> tuple[float, float]:
    inputs = {
        f"x{k}": f"f32[{', '.join(axes)}] contiguous" for k, axes in enumerate(AXES[function])
    }
    with tempfile.NamedTemporaryFile("r") as log:
        path = log.name

        def kernel(*tensors: Tensor) -> Tensor:
            result = function(*tensors)
            with open(path, "a") as file:
                print(time.monotonic(), sum(one.numel() for one in (*tensors, result)), file=file)
            return result

        options: dict[str, Any] = {"properties": ["reference"], "cases": cases, "jobs": 1}
        warpcheck.check(
            kernel, function, inputs, sizes=ranges_of(function), device=device, **options
        )
        calls = [[float(word) for word in line.split()] for line in log][WARM_UP:]
    return (len(calls) - 1) / (calls[-1][0] - calls[0][0]), sum(one[1] for one in calls) / len(
        calls
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=600)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    print(f"Cases a second on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for function in AXES:
        with_hypothesis(function, "cuda", WARM_UP)
        theirs, elements = with_hypothesis(function, "cuda", flags.cases)
        ours, our_elements = with_warpcheck(function, "cuda", WARM_UP + flags.cases)
        print(
            f"{function.__name__:10} Hypothesis {theirs:6.0f} ({elements:.0f} elements)"
            f"  warpcheck {ours:6.0f} ({our_elements:.0f})  {ours / theirs:.2f}×",
            flush=True,
        )


if __name__ == "__main__":
    main()
