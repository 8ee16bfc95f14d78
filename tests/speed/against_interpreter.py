#!/usr/bin/env python3
"""The CPU time of Triton kernels under `warpcheck run`, and under Triton's interpreter.

Each side runs in a process of its own, and times only the launches. Compiling is left out.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def softmax(x, out, cols, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + col
    row = tl.load(x + at, col < cols, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), col < cols)


@triton.jit
def matmul(a, b, out, size: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):  # type: ignore[no-untyped-def]
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None] * size
    cols = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, size, DEPTH):
        k = first + tl.arange(0, DEPTH)
        sums = tl.dot(tl.load(a + rows + k[None, :]), tl.load(b + k[:, None] * size + cols), sums)
    tl.store(out + rows + cols, sums.to(tl.float16))


def best_seconds(
    launch: Callable[[torch.Tensor], object], expected: torch.Tensor, device: str, repeats: int
) -> float:
    times = []
    for _ in range(repeats):
        out = torch.empty_like(expected, device=device)
        start = time.process_time()
        launch(out)
        times.append(time.process_time() - start)
        torch.testing.assert_close(out.cpu(), expected, rtol=1e-2, atol=1e-2)
    return min(times)


def measure(device: str, repeats: int) -> dict[str, float]:
    torch.set_num_threads(1)
    on_host = [*torch.randn(2, 1 << 21), torch.randn(1024, 1000), *torch.randn(2, 512, 512).half()]
    x, y, logits, a, b = (one.to(device) for one in on_host)
    work = {
        "A sum of two vectors of 2²¹": (
            lambda out: add[(len(x) // 1024,)](x, y, out, len(x), 1024),
            on_host[0] + on_host[1],
        ),
        "Softmax, 1,024 × 1,000": (
            lambda out: softmax[(1024,)](logits, out, 1000, 1024),
            on_host[2].softmax(1),
        ),
        "An fp16 matmul of 512³ in 64 × 64 tiles": (
            lambda out: matmul[(8, 8)](a, b, out, 512, 64, 32),
            (on_host[3].float() @ on_host[4].float()).half(),
        ),
    }
    return {name: best_seconds(*one, device, repeats) for name, one in work.items()}


def side(command: list[str], device: str, repeats: int, **variables: str) -> dict[str, float]:
    command = [*command, sys.executable, __file__, "--on", device, "--repeats", str(repeats)]
    seconds: dict[str, float] = json.loads(
        subprocess.check_output(command, env=os.environ | variables)
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="emu")
    parser.add_argument("--on", help=argparse.SUPPRESS)
    parser.add_argument("--repeats", type=int, default=5)
    flags = parser.parse_args()
    if flags.on:
        print(json.dumps(measure(flags.on, flags.repeats)))
        return
    run = [sys.executable, "-m", "warpcheck", "run", "--device", flags.device, "--jobs", "1", "--"]
    ours = side(run, "cuda", flags.repeats)
    theirs = side([], "cpu", 2, TRITON_INTERPRET="1", OPENBLAS_NUM_THREADS="1")
    print("| Kernel | Interpreter, ms | `run`, ms | Ratio |\n|---|---|---|---|")
    for name, seconds in ours.items():
        slow = theirs[name]
        print(f"| {name} | {1e3 * slow:.0f} | {1e3 * seconds:.0f} | {slow / seconds:.1f}× |")


if __name__ == "__main__":
    main()
