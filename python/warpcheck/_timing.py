"""Times calls on a GPU by replaying them in a graph, as the command `bench` does."""

import statistics
from collections.abc import Callable, Sequence

import torch

_REPLAYS, _MOST_CALLS, _MICROSECONDS_IN_GRAPH = 11, 48, 1000


def _elapsed(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    start.record()
    work()
    end.record()
    end.synchronize()
    return 1000 * float(start.elapsed_time(end))


class Replay:
    """A graph of the calls, each repeated equally often. `result` is that of the last."""

    def __init__(self, calls: Sequence[Callable[[], object]]) -> None:
        for call in calls:
            call()  # Compiling and tuning cannot be captured.
        rounds = _MICROSECONDS_IN_GRAPH / _elapsed(calls[0]) / len(calls)
        self._count = len(calls) * max(min(int(rounds), _MOST_CALLS // len(calls)), 1)
        self._graph = torch.cuda.CUDAGraph()
        self.result: object = None
        with torch.cuda.graph(self._graph):
            for number in range(self._count):
                self.result = None  # So that each call gets the memory of the one before.
                self.result = calls[number % len(calls)]()

    def run(self) -> None:
        self._graph.replay()

    def time(self) -> tuple[float, float]:
        """The median microseconds of one call, and their interquartile range."""
        self.run()
        samples = [_elapsed(self.run) / self._count for _ in range(_REPLAYS)]
        low, median, high = statistics.quantiles(samples, method="inclusive")
        return median, high - low
