#!/usr/bin/env python3
"""Cases a second of a PyTorch and Hypothesis test, and of warpcheck on the very same sizes.

Needs a GPU, torch and hypothesis. For each case Hypothesis draws the sizes and a seed. PyTorch then
makes normal inputs, the shipped kernel runs on them, and its outputs are compared with a float64
reference under a fixed tolerance. That is tried with PyTorch's work on the host and on the GPU, and
the faster of the two counts.
"""

import argparse
import ctypes
import struct
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from torch import Tensor

Sizes = tuple[int, ...]


class Kernels:
    """The C interface of warpcheck/kernels.h."""

    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.workspace = torch.empty(1 << 26, dtype=torch.uint8, device="cuda")

    def call(self, name: str, tensors: list[Tensor], sizes: Sizes, scale: float = 0) -> None:
        words = [tensor.data_ptr() for tensor in tensors] + list(sizes)
        arguments = struct.pack(f"{len(words)}qf4x", *words, scale)
        workspace = ctypes.c_void_p(self.workspace.data_ptr())
        status = getattr(self.library, f"wc_{name}")(arguments, workspace, None)
        if status != 0:
            raise RuntimeError(f"wc_{name} returned {status} at {sizes}")


def require_close(got: Tensor, expected: Tensor) -> None:
    if not torch.allclose(got.to(expected.device).double(), expected, rtol=1e-3, atol=1e-3):
        raise AssertionError("the kernel and the reference disagree")


def scan_seq_fwd(kernels: Kernels, sizes: Sizes, random: torch.Generator) -> None:
    n, steps, hidden, state = sizes
    shapes = [(n, steps, state), (n, steps, state), (hidden, state), (n, hidden)]
    inputs = [torch.randn(shape, generator=random, device=random.device) for shape in shapes]
    y = torch.empty(n, steps, hidden, device="cuda")
    kernels.call("scan_seq_fwd", [*(tensor.cuda() for tensor in inputs), y], sizes)

    a, b, w, residual = (tensor.double() for tensor in inputs)
    states = [torch.zeros_like(b[:, 0])]
    for gate, drive in zip(a.sigmoid().unbind(1), b.unbind(1), strict=True):
        states.append(torch.addcmul(drive, gate, states[-1]))
    require_close(y, torch.stack(states[1:], 1) @ w.T + residual[:, None])


def moe_route(kernels: Kernels, sizes: Sizes, random: torch.Generator) -> None:
    rows, width, experts, topk = sizes
    scale = 2.5
    x = torch.randn(rows, width, generator=random, device=random.device).bfloat16()
    w = (
        torch.randn(experts, width, generator=random, device=random.device) / width**0.5
    ).bfloat16()
    bias = torch.randn(experts, generator=random, device=random.device) / 4
    indices = torch.empty(rows, topk, dtype=torch.int32, device="cuda")
    weights = torch.empty(rows, topk, device="cuda")
    scores = torch.empty(rows, experts, device="cuda")
    tensors = [x.cuda(), w.cuda(), bias.cuda(), indices, weights, scores]
    kernels.call("moe_route", tensors, sizes, scale)

    expected = (x.double() @ w.double().T).sigmoid()
    keys, chosen = expected + bias, indices.to(random.device).long()
    require_close(scores, expected)
    # By their keys, since a near tie may fall either way.
    require_close(keys.gather(1, chosen), keys.topk(topk).values)
    picked = expected.gather(1, chosen)
    require_close(weights, scale * picked / picked.sum(1, keepdim=True))


Test = Callable[[Kernels, Sizes, torch.Generator], None]
TESTS: dict[Test, st.SearchStrategy[Sizes]] = {
    scan_seq_fwd: st.tuples(
        st.integers(1, 8), st.integers(1, 96), st.integers(1, 64), st.integers(1, 32)
    ),
    moe_route: st.tuples(
        st.integers(1, 8),
        st.sampled_from([256, 512, 768, 1024]),
        st.integers(32, 512),
        st.integers(1, 32),
    ),
}


def only_generating(cases: int) -> settings:
    return settings(
        max_examples=cases,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def run_test(test: Test, kernels: Kernels, device: str, cases: int) -> tuple[float, list[Sizes]]:
    """Cases a second, and the sizes that Hypothesis drew."""
    random = torch.Generator(device)
    drawn: list[Sizes] = []

    @seed(1)
    @only_generating(cases)
    @given(TESTS[test], st.integers(0, 2**31))
    def one_case(sizes: Sizes, data_seed: int) -> None:
        drawn.append(sizes)
        test(kernels, sizes, random.manual_seed(data_seed))

    start = time.perf_counter()
    one_case()
    return len(drawn) / (time.perf_counter() - start), drawn


def run_warpcheck(build: Path, name: str, sizes: list[Sizes], jobs: int) -> float:
    command = [str(build / "bin/throughput_benchmark"), "cuda", name, str(jobs)]
    lines = "".join(" ".join(map(str, one)) + "\n" for one in sizes)
    return float(subprocess.check_output(command, input=lines, text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build"))
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 16])
    flags = parser.parse_args()
    torch.set_num_threads(1)
    kernels = Kernels(flags.build.resolve() / "lib/libwarpcheck_kernels.so")

    print(f"Cases a second on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for test in TESTS:
        runs = []
        for device in ("cpu", "cuda"):
            run_test(test, kernels, device, 50)  # Loads the kernels.
            runs.append(run_test(test, kernels, device, flags.cases))
            print(f"{test.__name__:14}script, PyTorch on {device:6}{runs[-1][0]:8.0f}")
        best, sizes = max(runs)
        for jobs in flags.jobs:
            rate = run_warpcheck(flags.build, test.__name__, sizes, jobs)
            print(f"{test.__name__:14}warpcheck, --jobs {jobs:<7}{rate:8.0f}{rate / best:7.1f}×")


if __name__ == "__main__":
    main()
