"""Runs functions, each in a session of processes of its own, under limits of time and memory."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import tempfile
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Limits:
    seconds: float
    gibibytes: float


def _members(session: int) -> dict[int, int]:
    """Its processes, with the bytes that each has in memory and in no file."""
    members = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if os.getsid(int(folder.name)) == session:
                _, resident, shared, *_ = map(int, (folder / "statm").read_text().split())
                members[int(folder.name)] = (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return members


def _lead(function: Callable[[T], None], item: T, scratch: str) -> None:
    os.setsid()
    tempfile.tempdir = os.environ["TMPDIR"] = scratch
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    function(item)


class _Session(Generic[T]):
    def __init__(self, function: Callable[[T], None], item: T) -> None:
        self.item, self._start = item, time.monotonic()
        self._scratch = tempfile.TemporaryDirectory(prefix="warpcheck-")
        self.process = multiprocessing.get_context("fork").Process(
            target=_lead, args=(function, item, self._scratch.name)
        )
        self.process.start()
        self._id = self.process.pid or 0

    def ending(self, limits: Limits) -> str | None:
        """None while it may go on, and else why it has ended; empty if all is well."""
        if (status := self.process.exitcode) is not None:
            return f"its process ended with status {status}" if status else ""
        if time.monotonic() - self._start > limits.seconds:
            return f"it took more than {limits.seconds:g} s; see --timeout"
        if sum(_members(self._id).values()) > limits.gibibytes * 2**30:
            return f"it took more than {limits.gibibytes:g} GiB of memory; see --memory"
        return None

    def kill(self) -> None:
        self.process.kill()
        killed: set[int] = set()
        while fresh := _members(self._id).keys() - killed:
            for member in fresh:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(member, signal.SIGKILL)
            killed |= fresh
        self.process.join()
        self._scratch.cleanup()


def run_limited(
    function: Callable[[T], None], items: Iterable[T], jobs: int, limits: Limits
) -> Generator[tuple[T, str], None, None]:
    """Gives each item as it ends, with what went wrong. Closing this ends those that are left."""
    waiting = list(items)[::-1]
    running: list[_Session[T]] = []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                running.append(_Session(function, waiting.pop()))
            multiprocessing.connection.wait([x.process.sentinel for x in running], _POLL_SECONDS)
            for session in list(running):
                if (ending := session.ending(limits)) is not None:
                    session.kill()
                    running.remove(session)
                    yield session.item, ending
    finally:
        for session in running:
            session.kill()
