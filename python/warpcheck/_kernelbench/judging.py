"""The checks that an answer gets, and the verdict that follows from them."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warpcheck._check import report_of
from warpcheck._declare import SizeSpec
from warpcheck._errors import CannotCheck
from warpcheck._kernelbench.answer import NO_KERNEL
from warpcheck._kernelbench.problem import Sizes
from warpcheck._kernelbench.subject import BUDGET, LARGEST, Subject
from warpcheck._kernelbench.verdicts import Data, Judgement, Verdict
from warpcheck._method import Method
from warpcheck._report import Report
from warpcheck._spec import Output, Tolerance

#: What parts an answer that is imprecise from one that is wrong.
_LOOSE: dict[str, Any] = {
    "precision": ["bf16_products", "fast_math", "one_pass_variance"],
    "outputs": Output(
        tolerance=Tolerance(relative=1e-2, absolute=1e-3, reason="to tell imprecise from wrong")
    ),
}
_UNSAFE = ("memory", "race", "uninitialised", "barrier", "stream")
#: By property. Nine cases of `reference` are one of each turn of its values.
_AT_ONE_SHAPE = {"reference": 18, "memory": 2}
_AT_MANY_SHAPES = {"reference": 60, "memory": 20}
_OF_A_LARGE_MODEL = {"reference": 4, "memory": 1}


@dataclass
class _Finding:
    verdict: Verdict
    reason: str
    result: Data  #: The one that shows it.

    def data(self) -> Data:
        failure = self.result.get("counterexample", {})
        facts = {key: failure[key] for key in ("kind", "sizes", "worst", "file") if key in failure}
        return {"verdict": self.verdict.value, "reason": self.reason} | facts


def _verdict_of(failure: Data) -> Verdict:
    """A result that is only not written is wrong, as a card would see it."""
    is_unwritten = "were never written" in failure["summary"] and not failure.get("sites")
    return Verdict.UNSAFE if failure["kind"] in _UNSAFE and not is_unwritten else Verdict.WRONG


def _first(findings: list[_Finding]) -> _Finding | None:
    return min(findings, key=lambda one: list(Verdict).index(one.verdict), default=None)


def _finding_in(report: Report) -> _Finding | None:
    findings = []
    for result in report.results:
        if failure := result.get("counterexample"):
            findings.append(_Finding(_verdict_of(failure), failure["summary"], result))
        elif result["status"] == "error":
            verdict = Verdict.NO_KERNEL if NO_KERNEL in result["reason"] else Verdict.NOT_CHECKED
            reason = NO_KERNEL if verdict is Verdict.NO_KERNEL else result["reason"]
            findings.append(_Finding(verdict, reason, result))
    return _first(findings)


class Judging:
    def __init__(self, subject: Subject, name: str, folder: Path, options: Data) -> None:
        """`options` are the keywords of `check` that are about the run."""
        self._subject, self._name, self._folder, self._options = subject, name, folder, options
        self._reports: list[Report] = []
        self._left_out = list(subject.left_out)

    def _check(self, method: Method, **more: Any) -> Report:
        subject = self._subject
        more |= {"name": self._name, "deterministic": False, "profile": "quick", "jobs": 1}
        return report_of(
            subject.kernel, subject.reference, subject.inputs(), method, **more, **self._options
        )

    def _run(
        self, stage: str, sizes: Mapping[str, SizeSpec], cases: Mapping[str, int], loose: bool
    ) -> _Finding | None:
        variant = stage + "-loose" * loose
        # At one shape only the values could shrink, and each try is dear.
        shrinks = not all(isinstance(size, int) for size in sizes.values())
        method = Method(self._subject.evaluate, cases, False, shrinks, always_launches=False)
        scratch = self._folder / variant
        more = _LOOSE if loose else {}
        report = self._check(method, sizes=sizes, properties=list(cases), report=scratch, **more)
        # What the stage leaves out, others cover.
        report.data["environment"]["left_out"] = []
        report.data["results"] = [
            one for one in report.results if one["cases"] or one["status"] != "skipped"
        ]
        for result in report.results:
            result["variant"] = variant
            notes = result.get("not_checked", [])
            result["not_checked"] = [note for note in notes if "--cases" not in note]
            if file := (failure := result.get("counterexample", {})).get("file"):
                failure["file"] = f"failures/{Path(file).stem}-{variant}.safetensors"
                (self._folder / "failures").mkdir(exist_ok=True)
                (scratch / file).replace(self._folder / failure["file"])
        shutil.rmtree(scratch)
        self._reports.append(report)
        return _finding_in(report)

    def _examine(
        self, stage: str, sizes: Mapping[str, SizeSpec], cases: Mapping[str, int]
    ) -> _Finding | None:
        """Under the bounds of its types, and if its values miss those, under loose ones."""
        strict = self._run(stage, sizes, cases, loose=False)
        if strict is None or strict.result.get("counterexample", {}).get("kind") != "value":
            return strict
        loose = self._run(stage, sizes, cases, loose=True)
        if loose is not None and "counterexample" in loose.result:
            return loose
        if loose is not None:
            self._left_out.append(f"whether it is worse than imprecise: {loose.reason}")
        return _Finding(Verdict.IMPRECISE, strict.reason, strict.result)

    def _cases(self, usual: Mapping[str, int], sizes: Sizes) -> Mapping[str, int]:
        return usual if self._subject.family.cost(sizes) <= 4 * BUDGET else _OF_A_LARGE_MODEL

    def _elsewhere(self, finding: _Finding) -> list[_Finding]:
        """What a finding means at a shape that is not the problem's."""
        if finding.verdict in (Verdict.NO_KERNEL, Verdict.NOT_CHECKED):
            self._left_out.append(f"other shapes: {finding.reason}")
            finding.result["status"] = "skipped"
            return []
        if finding.verdict is not Verdict.IMPRECISE:
            finding.verdict = Verdict.WRONG_AT_OTHER_SHAPES
        return [finding]

    def _at_own_shape(self) -> tuple[Sizes, list[_Finding]]:
        subject, family = self._subject, self._subject.family
        sizes, findings = subject.sizes, []
        stage = "own-shape" if sizes == family.own else "scaled-shape"
        found = self._examine(stage, sizes, self._cases(_AT_ONE_SHAPE, sizes))
        nearer = family.scaled(LARGEST)
        if found and found.verdict is not Verdict.IMPRECISE and nearer != sizes:
            # The fault may be of the scaling's making. The same values get a second try.
            cases = dict(_OF_A_LARGE_MODEL)
            if "counterexample" in found.result:
                cases[found.result["property"]] = max(found.result["cases"], 2)
            stage = "own-shape" if nearer == family.own else "nearer-shape"
            is_loose = found.result["variant"].endswith("loose")
            again = self._run(stage, nearer, cases, is_loose)
            is_of_values = again and again.result.get("counterexample", {}).get("kind") == "value"
            if again and is_of_values and not is_loose:
                again = self._examine(stage, nearer, cases)
            if again is None or again.verdict is Verdict.IMPRECISE:
                findings += self._elsewhere(found)
            sizes, found = nearer, again
        declined = [one for one in self._reports[-1].results if one.get("declined")]
        if found is None and declined:
            reason = f"it raised for some values: {declined[0]['not_checked'][0]}"
            declined[0] |= {"status": "error", "reason": reason}
            found = _Finding(Verdict.NOT_CHECKED, reason, declined[0])
        return sizes, ([found] if found else []) + findings

    def _at_other_shapes(self, is_imprecise: bool) -> list[_Finding]:
        subject = self._subject
        ranges, cases = (
            subject.family.ranges(subject.sizes),
            self._cases(_AT_MANY_SHAPES, subject.sizes),
        )
        try:
            if is_imprecise:
                found = self._run("other-shapes", ranges, cases, loose=True)
            else:
                found = self._examine("other-shapes", ranges, cases)
        except (CannotCheck, ValueError, RuntimeError) as error:  # No sizes may be found.
            self._left_out.append(f"other shapes: {error}")
            return []
        return self._elsewhere(found) if found else []

    def judge(self) -> Judgement:
        family = self._subject.family
        sizes, findings = self._at_own_shape()
        if sizes != family.own:
            self._left_out.append("the problem's own shape, which ran only scaled down")
        unjudged = (Verdict.NO_KERNEL, Verdict.NOT_CHECKED)
        # After a failure too: there it shrinks to its smallest case.
        if family.own and not any(one.verdict in unjudged for one in findings):
            is_imprecise = any(one.result["variant"].endswith("loose") for one in findings) or any(
                one.verdict is Verdict.IMPRECISE for one in findings
            )
            findings += self._at_other_shapes(is_imprecise)
        return self._judgement(findings, sizes)

    def replay(self, file: Path, sizes: Sizes) -> Report:
        return self._check(Method(self._subject.evaluate), sizes=sizes, replay=file)

    def _judgement(self, findings: list[_Finding], sizes: Sizes) -> Judgement:
        first = _first(findings)
        results = [result for report in self._reports for result in report.results]
        caveats = [
            f"{result['variant']}: {note}"
            for result in results
            for note in result["not_checked"]
            if result["status"] == "pass" and note.startswith(("declined", "small errors"))
        ]
        facts = {
            "own_sizes": self._subject.family.own,
            "sizes": sizes,
            "bounds": "measured" if self._subject.is_measured else "derived",
            "weights": list(self._subject.reference.call.weights),
            "cases": sum(one["cases"] for one in results),
            "findings": [one.data() for one in findings if "counterexample" in one.result],
            "not_checked": list(dict.fromkeys(self._left_out + caveats)),
        }
        reports = [report.data for report in self._reports]
        if first is None:
            return Judgement(Verdict.CONFORMS, "", facts, reports)
        return Judgement(first.verdict, first.reason, facts, reports)
