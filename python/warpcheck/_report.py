"""The report of a check."""

import itertools
import json
import os
from collections.abc import Iterable
from typing import Any

import torch  # noqa: F401  # Before the engine, so that PyTorch loads its own CUDA runtime.

from warpcheck import _engine

Data = dict[str, Any]


class Report:
    """`data` is report.json, which docs/reports.md describes."""

    def __init__(self, data: Data) -> None:
        self.data = data

    @property
    def results(self) -> list[Data]:
        """One for each operator and property."""
        return list(self.data["results"])

    @property
    def exit_status(self) -> int:
        """As the command's: 0 conforms, 1 does not, and any other has no verdict."""
        return _engine.exit_status(json.dumps(self.data))

    def write(self, folder: str | os.PathLike[str]) -> None:
        """As JSON, JUnit, Markdown, HTML and SARIF."""
        _engine.write_report(json.dumps(self.data), os.fspath(folder))

    def problems(self) -> list[str]:
        lines = []
        for result, (name, cause, details, _) in self._described():
            if result["status"] in ("fail", "error", "waived"):
                lines.append(f"{result['status'].upper()} {name}: {cause}")
                lines += [f"  {line}" for line in details]
        return lines

    def caveats(self) -> list[str]:
        """What it did not check."""
        lines = [f"not checked: {one}" for one in self.data["environment"].get("left_out", [])]
        for result, (name, cause, _, caveats) in self._described():
            skipped = [f"skipped: {cause}"] if result["status"] == "skipped" else []
            lines += [f"{name}: {one}" for one in skipped + caveats]
        return lines

    def warnings(self) -> list[str]:
        """The caveats that a user may not expect. Most kernels decline empty tensors."""
        lines = [
            one
            for one in self.data["environment"].get("left_out", [])
            if "imports its module anew" in one
        ]
        for one in self.results:
            for note in one.get("not_checked", []) if one["property"] != "limits" else ():
                name = "{operator} {property}".format(**one)
                if note.startswith("declined"):
                    lines.append(f"{name}: {one['declined']} of {one['cases']} cases {note}")
                elif note.startswith("small errors"):
                    lines.append(f"{name}: {note}")
        return [f"not checked: {line}" for line in lines]

    def score(self) -> list[str]:
        operators = self.data.get("mutation", {}).get("operators", [])
        return [
            f"{one['operator']}: "
            + (one.get("not_scored") or f"{one['killed']} of {one['mutants']} mutants killed")
            for one in operators
        ]

    @property
    def benchmarks(self) -> list[Data]:
        return list(self.data.get("benchmarks", []))

    def times(self) -> list[str]:
        return [
            "{operator}: {microseconds:.2f} µs, spread {spread_microseconds:.2f}".format(**one)
            for one in self.benchmarks
        ]

    def headline(self) -> str:
        return _engine.headline(json.dumps(self.data))

    def _described(self) -> Iterable[tuple[Data, tuple[str, str, list[str], list[str]]]]:
        return zip(self.results, _engine.describe_results(json.dumps(self.data)), strict=True)

    def __str__(self) -> str:
        figures = self.score() + self.times()
        return "\n".join([self.headline(), *self.problems(), *figures, *self.caveats()])

    __repr__ = __str__


def clear(folder: str | os.PathLike[str], operators: str = "*") -> None:
    """Removes an old report, so that a run that dies leaves nothing for a gate to pass."""
    _engine.clear_report(os.fspath(folder), operators)


def _empty(device: str) -> Data:
    data: Data = json.loads(_engine.empty_report())
    data["environment"]["device"] = device
    return data


def of_one_result(op: str, device: str, **fields: object) -> Report:
    data = _empty(device)
    data["results"] = [{"operator": op, "property": "reference", "cases": 0} | fields]
    return Report(data)


def _identity(result: Data) -> tuple[str, str, str]:
    return result["operator"], result["property"], result.get("variant", "")


def joined(parts: Iterable[Data]) -> Report:
    """The facts of the run are those of the first part that has used a worker."""
    parts = sorted(parts, key=lambda part: not part["environment"].get("profile")) or [
        _empty("none")
    ]
    results = sorted((result for part in parts for result in part["results"]), key=_identity)
    # A replay, or a test that is run again, repeats a name.
    results = [
        result | {"variant": f"{variant} run {run}".strip()} if run > 1 else result
        for (_, _, variant), same in itertools.groupby(results, _identity)
        for run, result in enumerate(same, 1)
    ]
    left_out = [line for part in parts for line in part["environment"].get("left_out", [])]
    whole = parts[0] | {
        "environment": parts[0]["environment"] | {"left_out": list(dict.fromkeys(left_out))},
        "complete": all(part.get("complete", True) for part in parts),
        "results": results,
    }
    # A test that is run again keeps its last time.
    timed = {one["operator"]: one for part in parts for one in part.get("benchmarks", [])}
    if timed:
        whole["benchmarks"] = list(timed.values())
    scored = [json.dumps(part) for part in parts if "mutation" in part]
    return Report(json.loads(_engine.with_scores(json.dumps(whole), scored)))
