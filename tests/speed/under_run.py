#!/usr/bin/env python3
"""How one launch under `warpcheck run` scales with threads, and what memory a program needs."""

import argparse
import subprocess
from pathlib import Path

MIB = 1 << 20


def run(build: Path, jobs: int, kernel: str, side: int, launches: int = 1) -> list[float]:
    """Seconds, bytes allocated, and bytes of memory at the peak."""
    command = [build / "bin/warpcheck", "run", "--jobs", jobs, "--", build / "bin/run_workload"]
    words = [str(word) for word in (*command, kernel, side, launches)]
    return [float(word) for word in subprocess.check_output(words, text=True).split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build"))
    parser.add_argument("--jobs", type=int, default=2)
    flags = parser.parse_args()
    build, jobs = flags.build, flags.jobs
    print(f"| Kernel | One thread, s | {jobs} threads, s | Ratio |\n|---|---|---|---|")
    for kernel, side in (("product", 640), ("stream", 4096)):
        alone, shared = (min(run(build, n, kernel, side)[0] for _ in range(3)) for n in (1, jobs))
        print(f"| `{kernel}` | {alone:.2f} | {shared:.2f} | {alone / shared:.2f}× |")

    print("\n| Kernel | Threads | Constant, MiB | For each byte | 20 launches over 2 |")
    print("|---|---|---|---|---|")
    for kernel in ("stream", "stencil"):
        for threads in (1, jobs):
            (_, few, low), (_, many, high) = (
                run(build, threads, kernel, n, 2) for n in (2048, 4096)
            )
            slope = (high - low) / (many - few)
            longer = run(build, threads, kernel, 2048, 20)[2] / low
            constant = (low - slope * few) / MIB
            print(f"| `{kernel}` | {threads} | {constant:.0f} | {slope:.1f} | {longer:.2f}× |")


if __name__ == "__main__":
    main()
