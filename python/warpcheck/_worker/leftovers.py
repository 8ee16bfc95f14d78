"""What a call must not leave behind: a result that the next one spoils, or work that goes on."""

import contextlib
import weakref
from collections.abc import Iterator

import torch

from warpcheck._worker.engine import Answer, Answered

#: Of the card's clock: some 20 ms, far longer than a launcher takes to return.
_DELAY = 40_000_000


class EarlierResults:
    """A kernel that keeps its output buffer writes over the result that its caller still has."""

    def __init__(self) -> None:
        self._results: list[tuple[str, weakref.ref[torch.UntypedStorage], slice]] = []

    def remember(self, name: str, result: torch.Tensor) -> None:
        storage = result.untyped_storage()
        # The case's own memory is not resizable. Gaps in a result may be another's to write.
        if storage.resizable() and result.is_contiguous():
            start = int(result.storage_offset()) * result.itemsize
            self._results.append((name, weakref.ref(storage), slice(start, start + result.nbytes)))

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Around a call. Most results are gone by then, and cost nothing."""
        alive = []
        for name, reference, span in self._results:
            if (storage := reference()) is not None:
                data = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)[span]
                alive.append((name, data, data.clone()))
        self._results = []
        yield
        for name, data, before in alive:
            if not torch.equal(data, before):
                raise Answered(
                    Answer.WRONG_RESULT,
                    f"it wrote over the {name} of an earlier call: it keeps its output buffer",
                )


class SlowedStreams:
    """On a card, holds up each stream that a call switches to, to see whether it then waits."""

    def __init__(self) -> None:
        self._used: list[torch.cuda.Stream] = []
        set_stream = torch.cuda.set_stream

        def set_slowed_stream(stream: torch.cuda.Stream) -> None:
            set_stream(stream)
            is_new = stream not in (None, torch.cuda.default_stream(), *self._used)
            if is_new and not torch.cuda.is_current_stream_capturing():
                self._used.append(stream)
                torch.cuda._sleep(_DELAY)  # type: ignore[no-untyped-call]

        torch.cuda.set_stream = set_slowed_stream

    def has_work_beside(self) -> bool:
        used, self._used = self._used, []
        if used:
            torch.cuda.current_stream().synchronize()
        return not all(one.query() for one in used)
