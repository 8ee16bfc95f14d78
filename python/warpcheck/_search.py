"""Which properties a check runs, and in what order."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warpcheck._host.autotuning import TUNING
from warpcheck._report import Data


class Step(NamedTuple):
    op: str
    property: str
    configuration: int = 0


def _failure_in(part: Data) -> str | None:
    """Its kind."""
    for result in part["results"]:
        if result["status"] in ("fail", "error"):
            return str(result.get("counterexample", {}).get("kind", "error"))
    return None


def _skipped(step: Step) -> Data:
    result = {"operator": step.op, "property": step.property, "status": "skipped", "cases": 0}
    return result | {"reason": "the check had already ended"}


def configurations_in(scratch: Path) -> int:
    """The most that an autotuner has had so far, as the workers note it."""
    return max([1, *(int(file.stem) for file in scratch.glob("*.configurations"))])


def search(
    steps: Sequence[Step], run: Callable[[Step], Data], scratch: Path, is_thorough: bool
) -> Iterator[Data]:
    """It ends at the first problem: the other properties would mostly find the same."""
    of_values = [step for step in steps if step.property in ("reference", "gradient")]
    repeated = of_values + [step for step in steps if step.property == "memory"]
    queue, known = list(steps), 1
    while queue:
        step = queue.pop(0)
        part = run(step)
        if step.configuration == TUNING:
            part["environment"]["left_out"] = []  # Its few cases come on top of the others.
        yield part
        if failure := _failure_in(part):
            # A race or an uninitialised value often shows first as a wrong result.
            cause = Step(step.op, "memory")
            if (
                failure == "value"
                and cause in queue
                and part["environment"]["architecture"] == "emu"
            ):
                queue.remove(cause)
                yield run(cause)
            part["results"] += [_skipped(left) for left in queue if left.configuration == 0]
            return
        count = configurations_in(scratch)
        if known == 1 < count:
            queue += [one._replace(configuration=TUNING) for one in of_values]
        for number in range(known, count) if is_thorough else ():
            queue += [one._replace(configuration=number) for one in repeated]
        known = count
