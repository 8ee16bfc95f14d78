"""The worker's side of the engine. python/native/engine/worker.cpp serves this."""

import contextlib
import ctypes
import enum
import traceback
from collections.abc import Callable, Iterator
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p


class Answer(enum.IntEnum):
    DONE = 1
    DECLINED = 2
    REFUSED = 3
    WRONG_RESULT = 4
    WRONG_MEMORY = 5
    UNINITIALISED = 6
    WRONG_STREAM = 7


class Answered(Exception):
    """Ends a call with something other than its results."""

    def __init__(self, answer: Answer, text: str) -> None:
        super().__init__(text)
        self.answer = answer


class Engine:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._library.warpcheck_answer.argtypes = [c_int, c_char_p]
        self._library.warpcheck_trace.argtypes = [c_uint64, c_size_t]
        self._library.warpcheck_allocate.argtypes = [c_char_p, c_size_t, c_size_t]
        self._library.warpcheck_allocate.restype = c_void_p
        self._library.warpcheck_pause.argtypes = [c_bool]
        self._library.warpcheck_instructions.restype = c_uint64
        self._library.warpcheck_has_work_beside.restype = c_bool

    def serve(self, load: Callable[[], str], call: Callable[[bytes], None]) -> None:
        """The process ends in here."""

        def answer(action: Callable[[], str | None]) -> None:
            try:
                kind, text = Answer.DONE, action() or ""
            except Answered as answered:
                kind, text = answered.answer, str(answered)
            except BaseException:
                kind, text = Answer.REFUSED, f"in a worker:\n{traceback.format_exc()}"
            self._library.warpcheck_answer(kind, text.encode(errors="replace"))

        self._library.warpcheck_serve(
            ctypes.CFUNCTYPE(None)(lambda: answer(load)),
            ctypes.CFUNCTYPE(None, c_char_p)(lambda request: answer(lambda: call(request))),
        )

    def allocate(self, name: str, size: int, alignment: int) -> int:
        """Beside a guard page, until the case ends."""
        address: int | None = self._library.warpcheck_allocate(name.encode(), size, alignment)
        if address is None:
            raise Answered(Answer.REFUSED, f"too little device memory for {name}")
        return address

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Time in here does not count toward a hang."""
        self._library.warpcheck_pause(True)
        try:
            yield
        finally:
            self._library.warpcheck_pause(False)

    def instructions(self) -> int:
        """That the emulator has run."""
        return int(self._library.warpcheck_instructions())

    def has_work_beside(self) -> bool:
        """On the emulator: whether work is left that the default stream does not wait for."""
        return bool(self._library.warpcheck_has_work_beside())

    def trace(self, address: int, size: int) -> None:
        """Has the answer name the lines that computed those bytes from uninitialised memory."""
        self._library.warpcheck_trace(address, size)
