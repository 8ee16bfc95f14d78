"""The command line of `warpcheck kernelbench`."""

import argparse
import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpcheck._errors import CannotCheck
from warpcheck._kernelbench.processes import Limits
from warpcheck._kernelbench.verdicts import Judgement, Verdict

# The rest imports PyTorch, which --help and a mistake in the flags do without.
if TYPE_CHECKING:
    from warpcheck._kernelbench.batch import Batch
    from warpcheck._kernelbench.tasks import Task

_BAD_INPUT, _NOT_CHECKED = 2, 3
_LINES = "verdicts.jsonl"


def _between(kind: Callable[[str], Any], least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"it must be from {least} to {most}")
        return kind(text)

    return number


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("it must be like 2/8, and counts from 1")
    return int(match[1]), int(match[2])


def _path(text: str) -> Path:
    if not text:  # An unset shell variable must not name the working folder.
        raise argparse.ArgumentTypeError("it needs a value")
    return Path(text)


def _flags(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "warpcheck kernelbench",
        usage="%(prog)s (PROBLEM.py ANSWER.py... | --batch FILE) [options]",
        description="Judge answers to a problem in KernelBench's format. It prints a JSON line for "
        "each. Answers run with all your rights: this is no sandbox.",
        epilog="Exit status: 0 all conform, 1 one does not, 2 bad usage or input, 3 no verdict.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", nargs="*", type=_path, metavar="FILE", help="the problem, and then its answers")
    add("--batch", type=_path, metavar="FILE", help="a CSV file with the columns problem, answer")
    add("--device", default="auto", help="auto, cuda, cuda:N, emu or emu:TARGET")
    add("--report", type=_path, metavar="DIR", help="write reports there, and resume from there")
    add("--shard", type=_shard, metavar="I/N", help="judge part I of N, counted from 1")
    add("--jobs", type=_between(int, 1, 1024), default=1, metavar="N", help="answers at a time")
    add("--seed", type=_between(int, 0, 2**64 - 1), default=1, metavar="N", help="1 by default")
    add("--timeout", type=_between(float, 1, 10**6), default=900, metavar="SECONDS",
        help="for one answer, with its build; 900 by default")  # fmt: skip
    add("--memory", type=_between(float, 0.1, 10**6), default=12, metavar="GIB",
        help="for all the processes of one answer; 12 by default")  # fmt: skip
    add("--replay", type=_path, metavar="CASE", help="run one answer on a saved case")
    flags = parser.parse_intermixed_args(words)
    if len(flags.files) == 1 or bool(flags.files) == bool(flags.batch):
        parser.error("give a problem and its answers, or else --batch")
    if flags.replay and (len(flags.files) != 2 or flags.report or flags.shard):
        parser.error("--replay takes one problem and one answer, and no --report or --shard")
    return flags


def _say(text: str) -> None:
    """What an answer prints must not steer the terminal."""
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text), file=sys.stderr, flush=True)


def _replay(batch: "Batch", task: "Task", file: Path) -> int:
    from warpcheck._check import case_in

    try:
        sizes = [step for step in case_in(file)["steps"] if "calls" in step][-1]["calls"][0][
            "sizes"
        ]
    except (KeyError, IndexError, TypeError):
        raise ValueError(f"{file} is no case file that warpcheck has saved") from None
    report = batch.judging(task, batch.folder).replay(file, sizes)
    _say("\n".join([report.headline(), *report.problems()]))
    return report.exit_status


def _judge(batch: "Batch", tasks: "list[Task]", flags: argparse.Namespace, command: str) -> int:
    from warpcheck._report import clear

    batch.folder.mkdir(parents=True, exist_ok=True)
    claim = os.open(batch.folder / _LINES, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.lockf(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise ValueError(f"{batch.folder}: another run is writing there") from None
    os.truncate(claim, 0)
    clear(batch.folder)
    index, count = flags.shard or (1, 1)
    own = tasks[index - 1 :: count]
    judged: list[tuple[Task, Judgement]] = []
    results = batch.judgements(own, flags.jobs, Limits(flags.timeout, flags.memory))
    _say(f"judging {len(own)} of {len(tasks)} on {batch.device.name}")
    with open(claim, "w") as lines, contextlib.closing(results):
        with contextlib.suppress(KeyboardInterrupt):
            for task, judgement in results:
                judged.append((task, judgement))
                for stream in (lines, sys.stdout):
                    print(json.dumps(batch.line(task, judgement)), file=stream, flush=True)
                reason = f": {judgement.reason.splitlines()[0]}" if judgement.reason else ""
                _say(f"[{len(judged)}/{len(own)}] {task.name} {judgement.verdict.value}{reason}")
        results.close()
        report = batch.report(judged)
        report.data["complete"] = len(judged) == len(own)
        report.data["environment"]["command"] = command
        if flags.shard:
            plan = hashlib.sha256(repr([(x.name, x.digest) for x in tasks]).encode()).hexdigest()
            report.data["shard"] = {"index": index, "count": count, "plan": plan[:16]}
        report.write(batch.folder)
    counts = Counter(judgement.verdict for _, judgement in judged)
    totals = ", ".join(f"{counts[one]} {one.value}" for one in Verdict if counts[one])
    _say("\n".join([*(report.problems() if len(tasks) == 1 else []), totals or "none judged"]))
    if len(judged) < len(own):
        _say(f"interrupted; to go on, run it again with --report {shlex.quote(str(batch.folder))}")
    return report.exit_status


def _run(flags: argparse.Namespace, command: str) -> int:
    from warpcheck._kernelbench.batch import Batch
    from warpcheck._kernelbench.devices import choose_device
    from warpcheck._kernelbench.tasks import pairs_in, tasks_of

    given = [(flags.files[0], answer) for answer in flags.files[1:]]
    tasks = tasks_of(given or list(pairs_in(flags.batch)))
    if not tasks:
        raise ValueError(f"{flags.batch}: it lists no answer")
    device = choose_device(flags.device)
    if flags.replay:
        with tempfile.TemporaryDirectory(prefix="warpcheck-") as scratch:
            return _replay(Batch(Path(scratch), device, flags.seed), tasks[0], flags.replay)
    folder = Path(flags.report or tempfile.mkdtemp(prefix="warpcheck-")).absolute()
    status = _judge(Batch(folder, device, flags.seed), tasks, flags, command)
    _say(f"report: {folder / 'report.html'}")
    return status


def run(words: Sequence[str]) -> int:
    """Returns the exit status."""
    flags = _flags(words)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(flags, shlex.join(["warpcheck", "kernelbench", *words]))
    except (ValueError, OSError) as error:
        _say(f"warpcheck: {error}")
        return _BAD_INPUT
    except (CannotCheck, KeyboardInterrupt) as error:
        _say(f"warpcheck: {str(error) or 'interrupted'}")
        return _NOT_CHECKED
    except Exception:  # Python's own status, 1, would read as "does not conform".
        sys.excepthook(*sys.exc_info())
        return _NOT_CHECKED
