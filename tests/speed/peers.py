#!/usr/bin/env python3
"""Times each shipped operator beside its peers in PyTorch, at the production shapes.

Needs a GPU, and the package on PYTHONPATH. Processes compile side by side, and then time in turn.
"""

import argparse
import ctypes
import fnmatch
import functools
import math
import multiprocessing
import os
import struct
from collections.abc import Callable, Sequence
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import torch
from peer_table import ROWS, Peer, Row
from torch import Tensor
from warpcheck._timing import Replay

Call = Callable[[], object]


def shipped(library: ctypes.CDLL, row: Row, tensors: list[Tensor]) -> Call:
    words = [tensor.data_ptr() for tensor in tensors] + list(row.sizes)
    arguments = struct.pack(f"{len(words)}q{len(row.scalars)}f4x", *words, *row.scalars)
    measure = getattr(library, f"wc_{row.name}_workspace")
    measure.restype = ctypes.c_size_t
    workspace = torch.empty(measure(arguments), dtype=torch.uint8, device="cuda")

    def call() -> list[Tensor]:
        handles = workspace.data_ptr(), torch.cuda.current_stream().cuda_stream
        if status := getattr(library, f"wc_{row.name}")(arguments, *map(ctypes.c_void_p, handles)):
            raise RuntimeError(f"wc_{row.name} returned {status}")
        return tensors

    return call


def difference(got: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The greatest relative distance. It shows only that a peer does the same work."""
    return max(
        float(torch.dist(one.float(), other.float()) / other.float().norm().clamp(min=1e-30))
        for one, other in zip(got, expected, strict=True)
    )


class Contest:
    """One row's contenders, compiled and compared."""

    def __init__(self, library: ctypes.CDLL, row: Row) -> None:
        self.library, self.row = library, row
        self.peers: dict[str, Peer] = {
            "eager": row.peer,
            "torch.compile": torch.compile(row.peer, fullgraph=True, dynamic=False),
            **row.libraries,
        }
        inputs = row.inputs()
        self.outputs = row.peer(*[one.clone() for one in inputs])
        expected = self.shipped([one.clone() for one in inputs])()
        assert isinstance(expected, list)
        self.differences = {}
        for name, peer in self.peers.items():
            copies = [one.clone() for one in inputs]
            self.differences[name] = difference([*copies, *peer(*copies)], expected)

    def shipped(self, inputs: list[Tensor]) -> Call:
        outputs = [
            inputs[self.row.in_place[k]] if k in self.row.in_place else one.new_empty(one.shape)
            for k, one in enumerate(self.outputs)
        ]
        return shipped(self.library, self.row, inputs + outputs)

    def line(self) -> str:
        sets = [self.row.inputs()]
        if self.row.cold:
            # A call in place may touch only two of its eight slots.
            cache = torch.cuda.get_device_properties(0).L2_cache_size
            touched = sum(one.nbytes for one in sets[0]) / (4 if self.row.in_place else 1)
            sets += [self.row.inputs() for _ in range(min(math.ceil(3 * cache / touched), 48) - 1)]
        own = Replay([self.shipped(inputs) for inputs in sets]).time()[0]
        cells = [f"{self.row.name:18} {self.row.sizes[:1]!s:12} {own:8.2f}"]
        for name, peer in self.peers.items():
            time = Replay([functools.partial(peer, *inputs) for inputs in sets]).time()[0]
            cells.append(f"{name} {time:8.2f} (differs by {self.differences[name]:.0e})")
        return "   ".join(cells)


def work(library: Path, numbers: list[int], compiled: Barrier, turn: Lock) -> None:
    torch.set_num_threads(1)
    contests = []
    for number in numbers:
        try:
            contests.append(Contest(ctypes.CDLL(str(library)), ROWS[number]))
        except Exception as error:  # The others wait at the barrier.
            print(f"{ROWS[number].name}: {error!r:.300}", flush=True)
    torch.cuda.synchronize()
    compiled.wait()
    for contest in contests:
        with turn:
            print(contest.line(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="?", default="*", help="a glob")
    parser.add_argument("--library", type=Path, default=Path("build/lib/libwarpcheck_kernels.so"))
    flags = parser.parse_args()
    numbers = [k for k, row in enumerate(ROWS) if fnmatch.fnmatch(row.name, flags.operators)]
    count = min(len(numbers), os.cpu_count() or 1)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    meeting = context.Barrier(count), context.Lock()
    print(
        f"Microseconds on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True
    )
    workers = [
        context.Process(target=work, args=(flags.library.resolve(), numbers[k::count], *meeting))
        for k in range(count)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
