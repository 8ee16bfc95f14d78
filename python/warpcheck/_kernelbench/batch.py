"""Judges answers one by one, keeps each judgement, and joins them in a report."""

import contextlib
import dataclasses
import json
import os
import shlex
import shutil
import sys
import time
import traceback
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from warpcheck import _engine
from warpcheck._errors import CannotCheck, summary_of
from warpcheck._kernelbench.devices import Device
from warpcheck._kernelbench.judging import Judging
from warpcheck._kernelbench.problem import Problem
from warpcheck._kernelbench.processes import Limits, run_limited
from warpcheck._kernelbench.subject import Subject
from warpcheck._kernelbench.tasks import Task, parse_problem
from warpcheck._kernelbench.verdicts import SCHEMA_VERSION, Data, Judgement, Verdict
from warpcheck._report import Report, joined, of_one_result

_KEPT = "judgement.json"


@dataclass(frozen=True)
class Batch:
    folder: Path
    device: Device
    seed: int

    def judging(self, task: Task, folder: Path) -> Judging:
        torch.set_num_threads(1)
        problem = Problem(parse_problem(task.problem), str(task.problem))
        on_card = self.device.name.startswith("cuda")
        subject = Subject(problem, str(task.answer.absolute()), on_card, folder)
        return Judging(subject, task.name, folder, {"device": self.device.name, "seed": self.seed})

    def _folder_of(self, task: Task) -> Path:
        return self.folder / "answers" / task.name

    def _identity(self, task: Task) -> list[object]:
        """What a judgement holds for."""
        run = json.loads(_engine.empty_report())["environment"]
        tool = [run.get("version"), run.get("revision")]
        return [SCHEMA_VERSION, task.digest, *self.device, self.seed, *tool]

    def _keep(self, task: Task, judgement: Judgement) -> None:
        partial = self._folder_of(task) / "partial"
        kept = {"schema_version": SCHEMA_VERSION, "of": self._identity(task)}
        partial.write_text(json.dumps(kept | dataclasses.asdict(judgement)))
        partial.replace(partial.with_name(_KEPT))

    def _kept(self, task: Task) -> Judgement | None:
        try:
            kept = json.loads((self._folder_of(task) / _KEPT).read_text())
            found = Judgement(
                Verdict(kept["verdict"]), kept["reason"], kept["facts"], kept["reports"]
            )
            files = [self._folder_of(task) / one["file"] for one in _failures(found.reports)]
            return (
                found
                if kept["of"] == self._identity(task) and all(map(Path.exists, files))
                else None
            )
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _judge(self, task: Task) -> None:
        """In a process of its own."""
        start, folder = time.monotonic(), self._folder_of(task)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with (folder / "log.txt").open("w") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        try:
            judgement = self.judging(task, folder).judge()
        except Exception as error:
            traceback.print_exc()
            reason = str(error) if isinstance(error, CannotCheck) else summary_of(error)
            judgement = Judgement(Verdict.NOT_CHECKED, reason)
        judgement.facts["seconds"] = round(time.monotonic() - start, 1)
        self._keep(task, judgement)

    def judgements(
        self, tasks: Sequence[Task], jobs: int, limits: Limits
    ) -> Generator[tuple[Task, Judgement], None, None]:
        """Those of an earlier run come first. What it could not check is tried again."""
        left = []
        for task in tasks:
            kept = self._kept(task)
            if kept is None or kept.verdict is Verdict.NOT_CHECKED:
                left.append(task)
            else:
                yield task, kept
        with contextlib.closing(run_limited(self._judge, left, jobs, limits)) as ended:
            for task, trouble in ended:
                kept = None if trouble else self._kept(task)
                yield task, kept or Judgement(Verdict.NOT_CHECKED, trouble or "it left no verdict")

    def line(self, task: Task, judgement: Judgement) -> Data:
        for failure in _failures(judgement.reports):
            (self.folder / "failures").mkdir(exist_ok=True)
            shutil.copy(self._folder_of(task) / failure["file"], self.folder / failure["file"])
        return {
            "schema_version": SCHEMA_VERSION,
            "name": task.name,
            "problem": str(task.problem),
            "answer": str(task.answer),
            "device": self.device.name,
            "verdict": judgement.verdict.value,
            "reason": judgement.reason,
        } | judgement.facts

    def report(self, judged: Sequence[tuple[Task, Judgement]]) -> Report:
        parts = []
        for task, judgement in judged:
            fields = {"status": "error", "reason": judgement.reason}
            own = judgement.reports or [of_one_result(task.name, self.device.name, **fields).data]
            left_out = judgement.facts.get("not_checked", [])
            own[0]["environment"]["left_out"] = [f"{task.name}: {line}" for line in left_out]
            for failure in _failures(own):
                words = [
                    "warpcheck",
                    "kernelbench",
                    task.problem.absolute(),
                    task.answer.absolute(),
                ]
                words += ["--device", self.device.name, "--replay", self.folder / failure["file"]]
                failure["replay"] = shlex.join(map(str, words))
            parts += own
        report = joined(parts)
        # Shards must agree on these, also one in which no answer got as far as a worker.
        name, gpu, architecture, _ = self.device
        run = {"device": name, "gpu": gpu, "architecture": architecture}
        report.data["environment"] |= run | {"seed": str(self.seed), "profile": "quick"}
        return report


def _failures(reports: Sequence[Data]) -> list[Data]:
    """Those with a saved case."""
    failures = (result.get("counterexample", {}) for one in reports for result in one["results"])
    return [failure for failure in failures if failure.get("file")]
