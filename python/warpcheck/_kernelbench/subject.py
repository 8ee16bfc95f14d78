"""A problem and an answer, declared as the arguments of `check`."""

import json
import multiprocessing
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from warpcheck._bounded import Kind, evaluate
from warpcheck._errors import CannotCheck, summary_of
from warpcheck._kernelbench.answer import AnswerModel, Loaded
from warpcheck._kernelbench.problem import Draw, Problem, Sizes
from warpcheck._kernelbench.reference import Call, ProblemModel, measure
from warpcheck._kernelbench.shapes import Family
from warpcheck._kernelbench.weights import Fingerprint, counterparts, fingerprints
from warpcheck._plain import OnHost
from warpcheck._signature import DTYPES
from warpcheck._spec import Int, Tensor
from warpcheck._trees import tensors_in

#: The cost of the shape that stands for the problem's own, and the most that is ever bounded.
BUDGET, LARGEST = 1 << 20, 1 << 24

#: Past 88, where `exp` overflows, and far short of where a product of a few would.
_MAGNITUDES = (2.0**-12, 2.0**8)
#: From so many layers on, the errors that each may add can multiply past any use.
_DEEP = 3
_NORMAL_RANGE = (-4, 4)
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def _probe(file: str, problem: Problem, sizes: Sizes, result: Path) -> None:
    torch.set_num_threads(1)  # A forked process would wait for OpenMP threads that it lacks.
    found: dict[str, Any]
    try:
        with OnHost():
            loaded = Loaded(file, problem)
        try:
            with OnHost():
                found = {"tensors": fingerprints(loaded.build(sizes))}
        except Exception:  # It may refuse these sizes, which the check will tell.
            traceback.print_exc()
            found = {"tensors": {}}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        lines = [line for line in str(error).splitlines() if "error" in line.lower()]
        is_a_build = len(lines) > 1 and lines[0].startswith("Error building")
        found = {"error": lines[1][-300:] if is_a_build else summary_of(error)}
    result.write_text(json.dumps(found))


def _tensors_in_answer(
    file: str, problem: Problem, sizes: Sizes, folder: Path
) -> dict[str, Fingerprint]:
    """Also builds its extensions, for the workers to find."""
    result = folder / "probe.json"
    process = multiprocessing.get_context("fork").Process(
        target=_probe, args=(file, problem, sizes, result)
    )
    process.start()
    process.join()
    if not result.exists():
        raise CannotCheck(f"the answer ended its process with status {process.exitcode}")
    found = json.loads(result.read_text())
    result.unlink()
    if "error" in found:
        raise CannotCheck(f"the answer does not load: {found['error']}")
    return {name: Fingerprint(*one) for name, one in found["tensors"].items()}


class Subject:
    def __init__(self, problem: Problem, answer: str, on_card: bool, folder: Path) -> None:
        self.family = family = Family(problem)
        self.sizes = family.scaled(BUDGET)
        self.left_out: list[str] = []
        draws = family.shapes.draws
        if not draws:
            raise CannotCheck("get_inputs draws nothing with torch.randn, rand or randint")
        theirs = _tensors_in_answer(answer, problem, self.sizes, folder)

        call = Call(problem, list(family.own), len(draws), [])
        self.reference = ProblemModel(call)
        ours = fingerprints(self.reference.model(self.sizes))  # A run changes running statistics.
        self._is_signed = self._is_finite(self._sample(signed=True)) or not self._is_finite(
            self._sample(signed=False)
        )
        why_measured = self._why_measured()
        self.is_measured = why_measured is not None
        self.evaluate = measure if self.is_measured else evaluate

        weights = list(family.shapes.weights)
        places = {} if self.is_measured else counterparts(weights, ours, theirs)
        call.weights = list(places)
        self.kernel = AnswerModel(answer, call, places, on_card)
        if why_measured:
            self.left_out.append(f"derived bounds, so they are measured: {why_measured}")
        if constant := [name for name in weights if name not in places]:
            which = ", ".join(constant) if places else "the weights"
            self.left_out.append(f"other values of {which} than the first")

    def _sample(self, signed: bool) -> list[Any]:
        """Arguments much as the problem draws them."""
        drawn: list[torch.Tensor] = []
        generator = torch.Generator().manual_seed(0)

        def supply(draw: Draw) -> torch.Tensor:
            tensor = torch.empty(draw.shape, dtype=draw.dtype, device="cpu")
            if draw.ends:
                tensor.random_(*draw.ends, generator=generator)
            elif draw.function == "rand" and not signed:
                tensor.uniform_(generator=generator)
            else:
                tensor.normal_(generator=generator)
            drawn.append(tensor.clone())
            return tensor

        self.family.problem.inputs(self.sizes, supply)
        return [*self.sizes.values(), *drawn]

    def _is_finite(self, arguments: Sequence[Any]) -> bool:
        """A reference that is no function of its inputs is refused here."""
        model, call = self.reference.model(self.sizes), self.reference.call
        state = torch.random.get_rng_state()
        runs = []
        for _ in range(2):
            copies = [x.clone() if isinstance(x, torch.Tensor) else x for x in arguments]
            with torch.no_grad(), OnHost():
                runs.append([one.clone() for one in tensors_in(model(*call.unpack(copies)[1]))])
        if not torch.equal(state, torch.random.get_rng_state()):
            raise CannotCheck(
                "the problem draws random numbers that cannot be given, as in dropout"
            )
        if not all(torch.allclose(a, b, 0, 0, equal_nan=True) for a, b in zip(*runs, strict=True)):
            raise CannotCheck("the problem's model keeps state from one call to the next")
        return all(bool(one.isfinite().all()) for one in runs[0])

    def _why_measured(self) -> str | None:
        if self.family.cost(self.sizes) > LARGEST // 4:
            return "the model is too large for them"
        try:
            outputs = evaluate(self.reference, self._sample(self._is_signed)).outputs
        except CannotCheck as error:
            return str(error)
        # A long sum is loose on dense values too, but the sparse ones make up for that.
        if sum(len(shape) > 1 for shape in self.family.shapes.weights.values()) < _DEEP:
            return None
        for one in outputs:
            is_tight = (one.error <= one.value.abs().max() / 10) & (one.kind != Kind.UNDECIDABLE)
            if is_tight.double().mean() < 0.5:
                return "they grow past a tenth of the model's results"
        return None

    def _type(self, key: int | str, dtype: torch.dtype, rank: int) -> str:
        axes = ", ".join(self.family.formulas[key, axis] for axis in range(rank))
        return f"{_DTYPE_NAMES[dtype]}[{axes}] contiguous"

    def _draw(self, number: int, draw: Draw) -> Tensor:
        text = self._type(number, draw.dtype, len(draw.shape))
        if draw.ends is None and (draw.function == "randn" or self._is_signed):
            return Tensor(text, finite=True, values=_NORMAL_RANGE, magnitudes=_MAGNITUDES)
        if draw.ends is None:
            return Tensor(text, within=(_MAGNITUDES[0], 1), magnitudes=(_MAGNITUDES[0], 1))
        if draw.dtype.is_floating_point:
            raise CannotCheck("get_inputs has torch.randint give a floating-point type")
        if draw.ends[0] == 0 and draw.dtype in (torch.int32, torch.int64):
            return Tensor(text, indexes=self.family.formulas[number, -1])
        return Tensor(text, within=(draw.ends[0], draw.ends[1] - 1))

    def inputs(self) -> Mapping[str, object]:
        shapes, model = self.family.shapes, self.reference.model(self.sizes)
        inputs: dict[str, object] = {f"size_{name}": Int(name) for name in self.family.own}
        inputs |= {f"input{k}": self._draw(k, draw) for k, draw in enumerate(shapes.draws)}
        for name in self.reference.call.weights:
            rank = len(shapes.weights[name])
            text = self._type(name, model.get_parameter(name).dtype, rank)
            rest = [f"({self.family.formulas[name, axis]})" for axis in range(1, rank)]
            fan_in = " * ".join(rest) or None
            spec = Tensor(text, finite=True, fan_in=fan_in, magnitudes=_MAGNITUDES)
            inputs[f"self_{name}".replace(".", "_")] = spec
        return inputs
