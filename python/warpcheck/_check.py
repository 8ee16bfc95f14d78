"""`check` and `mutate`."""

import contextlib
import inspect
import json
import os
import shutil
import struct
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from warpcheck import _defaults, _engine
from warpcheck._buffers import FromTheStart, WithBuffers, buffers_of, updated_buffers
from warpcheck._cost import cost_of
from warpcheck._declare import LONGEST_ROW, Declaration, SizeSpec, precisions_of, sizes_data
from warpcheck._errors import CannotCheck
from warpcheck._method import Method
from warpcheck._outcome import conclude, name_for
from warpcheck._reference import Pass, Reference
from warpcheck._report import Data, Report, clear, joined, of_one_result
from warpcheck._search import Step, configurations_in, search
from warpcheck._session import BACKWARD, device_for, open_session, passes_of
from warpcheck._signature import Kernel, Signature, argument_of
from warpcheck._spec import Output
from warpcheck._wording import reword_failure, settle_declines, settle_looseness

PathLike = str | os.PathLike[str]

#: The keywords that are about the run, and not the contract.
_OF_THE_RUN = {
    *("device", "profile", "seed", "properties", "report", "name"),
    *("cases", "jobs", "waivers", "replay"),
}
#: Near these the reference is first tried. A window or a pool needs some room.
_FIRST_SIZES = (8, 32, 2, 128)


def check(
    kernel: Kernel,
    reference: Kernel,
    inputs: Mapping[str, object],
    *,
    sizes: Mapping[str, SizeSpec] | None = None,
    grad: Sequence[str] = (),
    upstream: str = "",
    precision: str | Sequence[str] = (),
    deterministic: bool = True,
    outputs: Output | Mapping[str, Output] | None = None,
    require: Callable[..., object] | None = None,
    shapes: Sequence[Mapping[str, int]] = (),
    device: str | torch.device | None = None,
    profile: str | None = None,
    seed: int | None = None,
    properties: Sequence[str] = (),
    report: PathLike | None = None,
    name: str | None = None,
    cases: int | None = None,
    jobs: int | None = None,
    waivers: PathLike | None = None,
    replay: PathLike | None = None,
) -> Report:
    """Holds a kernel to the error bounds of a reference, on generated cases.

    Raises `DoesNotConform` or `CannotCheck` unless it conforms. docs/python.md has the keywords.
    """
    given = dict(locals())
    __tracebackhide__ = True
    return _Check(given).run(None if replay else _defaults.current().mutants)


def mutate(
    kernel: Kernel,
    reference: Kernel,
    inputs: Mapping[str, object],
    *,
    mutants: int = 100,
    **more: Any,
) -> Report:
    """`check` on the emulator, and then how many faults planted in the kernel it would catch."""
    __tracebackhide__ = True
    given = inspect.signature(check).bind(kernel, reference, inputs, **{"device": "emu"} | more)
    given.apply_defaults()
    return _Check(given.arguments).run(mutants)


def report_of(
    kernel: Kernel, reference: Kernel, inputs: Mapping[str, object], method: Method, **more: Any
) -> Report:
    """As `check`, but the verdict is left in the report."""
    given = inspect.signature(check).bind(kernel, reference, inputs, **more)
    given.apply_defaults()
    return _Check(given.arguments, method).report(None)


def _signature_of(given: Mapping[str, Any]) -> Signature:
    for role in ("kernel", "reference"):
        if not callable(given[role]):
            raise TypeError(f"the {role} must be callable, and is {given[role]!r}")
    if hasattr(given["kernel"], "warmup"):
        raise TypeError("give the function that launches the Triton kernel, not the kernel itself")
    if not isinstance(given["inputs"], Mapping) or not given["inputs"]:
        raise TypeError('inputs must be like {"x": "f32[rows, cols]"}')
    inputs = {}
    for name, spec in given["inputs"].items():
        try:
            inputs[name] = argument_of(name, spec)
        except ValueError as error:
            raise ValueError(f"inputs[{name!r}]: {error}") from None
    grad = [given["grad"]] if isinstance(given["grad"], str) else list(dict.fromkeys(given["grad"]))
    signature = Signature(inputs, grad, given["upstream"])
    for name in grad:
        if name not in signature.tensors or not signature.tensors[name].dtype.is_floating_point:
            raise ValueError(f"grad names {name!r}, which is no floating-point tensor of inputs")
    for role in ("kernel", "reference"):
        with contextlib.suppress(ValueError):  # A built-in function may have no signature.
            parameters = inspect.signature(getattr(given[role], "forward", given[role]))
            try:
                parameters.bind(*inputs)
            except TypeError as error:
                raise TypeError(f"the {role} cannot take {list(inputs)}: {error}") from None
    return signature


def case_in(case_file: PathLike) -> Data:
    try:
        with open(case_file, "rb") as file:
            (length,) = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(min(length, 8 << 20)))
        case: Data = json.loads(header["__metadata__"]["warpcheck.case"])
        return case | {"operator": str(case["operator"]).removesuffix(BACKWARD)}
    except (ValueError, KeyError, TypeError, struct.error):
        raise ValueError(f"{case_file} is no case file that warpcheck has saved") from None


class _Check:
    def __init__(self, given: Mapping[str, Any], method: Method | None = None) -> None:
        self._given = given
        self._kernel = given["kernel"]
        self._left_out: list[str] = []
        method = method or Method()
        defaults = _defaults.current()
        self._options: dict[str, Any] = {
            key: getattr(defaults, key) if given[key] is None else given[key]
            for key in ("device", "profile", "seed", "jobs", "waivers")
        } | {"cases": given["cases"], "excuses": method.excuses, "shrinks": method.shrinks}
        self._options["cases_by_property"] = method.cases_by_property
        for key, least in (("seed", 0), ("jobs", 1), ("cases", 1)):
            value = self._options[key]
            if value is not None and not (isinstance(value, int) and least <= value < 2**64):
                raise ValueError(f"{key} must be an integer of {least} or more")
        wanted = given["properties"]
        self._properties = [wanted] if isinstance(wanted, str) else list(wanted)
        for name in self._properties:
            if name not in _engine.all_properties():
                raise ValueError(f"the property {name!r} is none of {_engine.all_properties()}")
        replay = given["replay"]
        self._name = (
            case_in(replay)["operator"] if replay else name_for(given["kernel"], given["name"])
        )
        self._signature = signature = _signature_of(given)
        signature.always_launches = method.always_launches
        self._reference = Reference(
            given["reference"], signature, given["require"], method.evaluate
        )
        ranges = {name: one for name, one in given["inputs"].items() if isinstance(one, range)}
        capped = signature.axes if self._options["profile"] == "quick" else signature.row_sizes()
        caps = {
            name: max([LONGEST_ROW, *(shape.get(name, 0) for shape in given["shapes"])])
            for name in ([] if replay else capped)
        }
        self._declaration = Declaration(
            signature,
            sizes_data(signature, ranges | dict(given["sizes"] or {}), caps),
            precisions_of(given["precision"]),
            given["outputs"] or Output(),
            given["deterministic"],
            given["shapes"],
            given["require"] is not None,
        )

    def run(self, mutants: int | None) -> Report:
        __tracebackhide__ = True
        return conclude(self.report(mutants))

    def report(self, mutants: int | None) -> Report:
        __tracebackhide__ = True
        folder = self._given["report"] or _defaults.current().folder
        if self._given["report"] and not self._given["replay"]:
            clear(self._given["report"], self._name)
        self._folder = Path(folder or tempfile.mkdtemp(prefix="warpcheck-")).absolute()
        try:
            report = joined(self._parts(mutants))
        except CannotCheck as error:
            device = str(self._options["device"])
            report = of_one_result(self._name, device, status="error", reason=str(error))
        finally:
            if not folder and not (self._folder / "failures").exists():
                shutil.rmtree(self._folder)
        if self._given["report"]:
            report.write(self._folder)
        return report

    def _add_buffers(self, sizes: Sequence[int]) -> None:
        reference, kernel = self._reference, self._kernel
        updated = updated_buffers(reference.function, reference.plain_arguments(sizes))
        shared = [name for name in updated if name in buffers_of(kernel)]
        self._left_out = [
            f"the reference's buffer {name}, which the kernel lacks"
            for name in updated
            if name not in shared
        ]
        if shared:
            reference.function = WithBuffers(self._given["reference"], shared)
            self._kernel = FromTheStart(kernel, shared)

    def _discover(self) -> None:
        """Runs the reference, to learn its results and its cost."""
        declaration, reference = self._declaration, self._reference
        constraints = json.dumps(declaration.data(backward=False))
        errors: list[Exception] = []
        for near in _FIRST_SIZES:
            sizes = _engine.valid_sizes(constraints, Pass(reference, False), near)
            if sizes is None:
                continue
            reference.function, self._kernel = self._given["reference"], self._given["kernel"]
            try:
                self._add_buffers(sizes)
                reference.discover(sizes, declaration.precisions)
            except CannotCheck:
                raise
            except Exception as error:
                errors.append(error)
                continue
            fixed = [one["name"] for one in declaration.sizes if len(one.get("one_of", ())) == 1]
            declaration.cost, declaration.work = cost_of(reference, sizes, fixed)
            return
        raise errors[0] if errors else ValueError("no sizes were found that meet the constraints")

    def _parts(self, mutants: int | None) -> list[Data]:
        options = self._options
        options["device"] = device_for(options["device"])
        if mutants and not options["device"].startswith("emu"):
            raise ValueError('mutants are planted on the emulator alone; use device="emu"')
        self._discover()
        signature = self._signature
        written = [*signature.changed, *signature.results(True)]
        outputs = self._declaration.outputs
        for name in () if isinstance(outputs, Output) else outputs:
            if name not in written:
                raise ValueError(f"outputs names {name!r}, which is none of {written}")
        signature.on_host = [name for name in written if self._declaration.output(name).on_host]
        paths = {
            "folder": str(self._folder),
            "waivers": options["waivers"] and os.fspath(options["waivers"]),
        }
        with open_session(
            self._name, self._kernel, self._reference, self._declaration, options | paths
        ) as (session, scratch):
            if self._given["replay"]:
                return [self._reworded(session.replay(os.fspath(self._given["replay"])))]
            parts = self._search(session, scratch)
            if mutants and joined(parts).exit_status == 0:
                scores = self._reworded(session.mutate(self._properties, mutants))
                scores["results"] = [
                    one for one in scores["results"] if one["property"] == "mutate"
                ]
                parts.append(scores)
            return parts

    def _search(self, session: _engine.Session, scratch: Path) -> list[Data]:
        ops = passes_of(self._name, self._signature)
        steps = [Step(op, one) for op in ops for one in session.properties_of(op)]
        for name in self._properties:
            if all(name != step.property for step in steps):
                raise ValueError(f"the property {name!r} does not apply to this kernel")
        steps = [step for step in steps if step.property in (self._properties or [step.property])]
        is_quick = self._options["profile"] == "quick"
        parts = list(
            search(steps, lambda step: self._reworded(session.check(*step)), scratch, not is_quick)
        )

        left_out = self._left_out + [
            "{name} past {at_most}, unless `sizes` gives it a range".format(**size)
            for size in self._declaration.sizes
            if size.get("is_capped")
        ]
        if is_quick and (count := configurations_in(scratch)) > 1:
            left_out.append(
                f"{count - 1} of the autotuner's {count} configurations, which standard tries"
            )
        left_out += (scratch / "differences").read_text().splitlines()
        lines = parts[0]["environment"].setdefault("left_out", [])
        lines += [f"{self._name}: {line}" for line in left_out]
        return parts

    def _call(self) -> dict[str, Any]:
        """The arguments of `check` that a replay must repeat."""
        defaults = inspect.signature(check).parameters
        return {
            key: value
            for key, value in self._given.items()
            if key not in _OF_THE_RUN and value != defaults[key].default
        } | {"device": self._options["device"]}

    def _reworded(self, text: str) -> Data:
        part: Data = json.loads(text)
        part["environment"] |= {"library": "", "library_hash": ""}
        for result in part["results"]:
            settle_declines(result)
            settle_looseness(result)
            if failure := result.get("counterexample"):
                file = str(self._folder / failure.get("file", ""))
                reword_failure(result, self._signature, self._call(), file)
        return part
