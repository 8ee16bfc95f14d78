"""Puts the engine's results into Python's terms."""

import re
import traceback
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from warpcheck._environment import PACKAGE
from warpcheck._reference import REJECTED
from warpcheck._report import Data
from warpcheck._signature import HIDDEN_SCALARS, Signature

#: A kernel that declines this share of its cases has not been checked.
_NEARLY_ALL = 0.9
_ABOUT_VALUES = ("reference", "gradient")
_DECLINED = "declined, "


def settle_declines(result: Data) -> None:
    """A kernel may decline a whole kind of input, such as strided tensors, but not all input."""
    notes = result.get("not_checked", [])
    rejected = [note for note in notes if note.startswith(REJECTED)]
    result["not_checked"] = [note for note in notes if note not in rejected[1:]]
    declined, cases = result.get("declined", 0), result["cases"]
    if result["property"] == "limits" and declined + result.get("undecidable", 0) == cases:
        # Its cases may all be empty, and the mean of nothing is anything.
        result["status"] = "skipped" if cases else result["status"]
        return
    if result["status"] not in ("pass", "error") or not declined or declined < _NEARLY_ALL * cases:
        return
    first = next((note for note in notes if note.startswith(_DECLINED)), "").removeprefix(_DECLINED)
    if result["property"] in _ABOUT_VALUES:
        result["status"] = "error"
    elif declined == cases:
        result["status"] = "skipped"
    else:
        return
    result["reason"] = f"the kernel declined {declined} of {cases} cases, {first}"


def settle_looseness(result: Data) -> None:
    """Errors multiply through a long recurrence, until its bounds would pass nearly anything."""
    evidence = result.get("evidence", {})
    loose, elements = evidence.get("tightness", [0])[-1], evidence.get("elements", 0)
    if (
        result["status"] != "pass"
        or result["property"] not in _ABOUT_VALUES
        or 2 * loose <= elements
    ):
        return
    words = f"the bounds allow {loose / elements:.0%} of the results an error of a tenth or more"
    if result.get("vacuous", 0) + result.get("undecidable", 0) >= _NEARLY_ALL * result["cases"]:
        result |= {"status": "error", "reason": f"{words}; try smaller sizes"}
    else:
        result["not_checked"].append(f"small errors: {words}")


def _declaration(line: str, signature: Signature) -> str:
    """A line of C++ that would make a failure legal, as keywords of `check`."""
    precisions: list[str] = []
    parts: dict[str, dict[str, list[str]]] = {"sizes": {}, "inputs": {}, "outputs": {}}
    upstream: list[str] = []
    for name, method, value in re.findall(r"(\w+)\.(\w+)\((?:\w+::)?(\w*)\);", line):
        if method == "precision":
            precisions.append(value)
        elif method in ("at_least", "at_most", "multiple_of"):
            parts["sizes"].setdefault(name, []).append(f"{method}={value}")
        elif method in ("aligned", "finite") and name not in signature.inputs:
            upstream.append("contiguous" if method == "aligned" else method)
        elif method in ("aligned", "finite"):
            parts["inputs"].setdefault(name, []).append(f"{method}={value or True}")
        else:
            words = {"rounds": f'rounding="{value}"', "nondeterministic": "deterministic=False"}
            parts["outputs"].setdefault(name, []).append(words.get(method, f"{method}=True"))
    keywords = [f"precision={precisions}"] if precisions else []
    for keyword, start in (("sizes", "Size("), ("inputs", "Tensor(..., "), ("outputs", "Output(")):
        entries = [f'"{k}": warpcheck.{start}{", ".join(v)})' for k, v in parts[keyword].items()]
        keywords += [f"{keyword}={{{', '.join(entries)}}}"] if entries else []
    keywords += [f'upstream="{" ".join(dict.fromkeys(upstream))}"'] if upstream else []
    return ", ".join(keywords)


def _source_of(value: object, otherwise: str) -> str:
    """A name that the caller has for a function, or else a placeholder."""
    if not callable(value):
        return repr(value)
    for frame, _ in traceback.walk_stack(None):
        if not frame.f_code.co_filename.startswith(str(PACKAGE)):
            names = ChainMap(dict(frame.f_locals), frame.f_globals)
            return next(
                (name for name, one in names.items() if one is value and name.isidentifier()),
                otherwise,
            )
    return otherwise


def _hint(result: Data, signature: Signature) -> str | None:
    failure = result["counterexample"]

    def declared(tensor: str, word: str) -> str:
        return (
            "add the word to its type" if tensor in signature.inputs else f'say upstream="{word}"'
        )

    if written := re.search(r"(\w+)\S*, which is an input", failure["summary"]):
        return f"if {written[1]} may be overwritten, {declared(written[1], 'overwritten')}"
    if result["property"] == "layout":
        tensor = failure["case"].partition(" ")[0]
        return f"if {tensor} must be contiguous, {declared(tensor, 'contiguous')}"
    if result.get("variant") == "tuning":
        return (
            "an autotuner runs its kernel many times: does it lack restore_value or reset_to_zero?"
        )
    return None


def reword_failure(result: Data, signature: Signature, call: Mapping[str, Any], file: str) -> None:
    """`call` has the arguments of `check` that declare the contract."""
    failure = result["counterexample"]
    for name in HIDDEN_SCALARS:
        failure.get("scalars", {}).pop(name, None)
    notes = failure.setdefault("notes", [])
    for note in notes:
        if note["label"] == "declare":
            note["text"] = _declaration(note["text"], signature)
    notes[:] = [note for note in notes if "--device emu" not in note["text"]] + [
        {"label": "hint", "text": 'replay it with device="emu", which names the access'}
        for note in notes
        if "--device emu" in note["text"]
    ]
    if hint := _hint(result, signature):
        notes[:] = [note for note in notes if note["label"] not in ("legal", "declare")]
        notes.append({"label": "hint", "text": hint})
    if failure.get("file"):
        keywords = {key: value for key, value in call.items() if key not in ("kernel", "reference")}
        words = [_source_of(call["kernel"], "kernel"), _source_of(call["reference"], "reference")]
        words += [
            f"{key}={_source_of(value, key)}"
            for key, value in (keywords | {"replay": file}).items()
        ]
        failure["replay"] = f"warpcheck.check({', '.join(words)})"
    failure.pop("details", None)
