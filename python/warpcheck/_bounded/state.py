"""The state of the evaluation that is running on this thread."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from warpcheck._errors import CannotCheck
from warpcheck._numbers import Numbers

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

# Low, nominal and high of: anything, and the two near ties.
_FIRST_RANGES = torch.tensor([[INT64_MIN, 0, INT64_MAX], [0, 0, 1], [0, 1, 1]], device="cpu")


class State:
    def __init__(self, precision: Sequence[str], wide: bool) -> None:
        self.numbers = Numbers(list(precision))
        self.precision = precision
        self.wide = wide  # Whether float64 tensors are held to float64.
        self.decidable = True
        self.ranges = _FIRST_RANGES  # Of the integers that are not known exactly.
        self.has_ranges = False
        self.narrow_types: set[torch.dtype] = set()  # Those that some tensor has had.
        self.captured: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self.copying = False  # While a tensor of the caller's is fetched.

    def work_in(self, dtype: torch.dtype) -> None:
        """Puts in force the arithmetic of an operator whose result has that type."""
        self.numbers.wide = self.wide and dtype == torch.float64


class _Running(threading.local):
    state: State | None = None
    token: object = None


_running = _Running()


def current() -> State:
    if _running.state is None:
        raise stale_tensor()
    return _running.state


def token() -> object:
    """Stands for the running evaluation, and keeps none of its memory alive."""
    return _running.token


def stale_tensor() -> CannotCheck:
    return CannotCheck(
        "the reference keeps a tensor from one call to the next, or hands it to another thread; "
        "compute it anew in each call, or once outside the reference"
    )


def random_numbers(source: str) -> CannotCheck:
    return CannotCheck(
        f"the reference draws random numbers with {source}; pass them in as an input, or call "
        "eval() on a module that has dropout"
    )


@contextmanager
def running(state: State) -> Iterator[None]:
    previous = _running.state, _running.token
    _running.state, _running.token = state, object()
    try:
        yield
    finally:
        _running.state, _running.token = previous


class Untraced:
    """Inside it, PyTorch's operators run as they are: no mode and no subclass sees them."""

    def __enter__(self) -> None:
        self._functions = torch._C.DisableTorchFunction()
        self._functions.__enter__()
        self._dispatch = torch._C._DisableTorchDispatch()
        self._dispatch.__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *exception: object) -> None:
        self._dispatch.__exit__(None, None, None)
        self._functions.__exit__(None, None, None)
