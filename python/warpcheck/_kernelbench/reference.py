"""The problem's model as a function of sizes, draws and weights, and what bounds it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from warpcheck._bounded import Bounds, Evaluation, Kind
from warpcheck._bounded.evaluation import shallow_copy
from warpcheck._bounded.state import Untraced
from warpcheck._kernelbench.problem import Problem, Sizes, seeded
from warpcheck._plain import OnHost
from warpcheck._trees import tensors_in, with_numbers_as_tensors

#: A measured bound is so many times the worst error of PyTorch's own run in the tensor,
_MARGIN = 32
#: which counts as at least this share of the largest element: PyTorch sums pairwise, and a kernel
#: need not.
_LEAST_ERROR = 2.0**-19


@dataclass
class Call:
    """Both sides are called with the sizes, then the draws, and then these weights."""

    problem: Problem
    sizes: Sequence[str]
    draws: int
    weights: Sequence[str]

    def unpack(self, arguments: Sequence[Any]) -> tuple[Sizes, list[Any], dict[str, torch.Tensor]]:
        """The sizes, the model's inputs, and the weights."""
        sizes = dict(zip(self.sizes, arguments, strict=False))
        tensors = arguments[len(sizes) :]
        weights = dict(zip(self.weights, tensors[self.draws :], strict=True))
        return sizes, self.problem.inputs_from(sizes, tensors[: self.draws]), weights


@dataclass
class ProblemModel:
    call: Call
    _models: dict[tuple[str, bool], torch.nn.Module] = field(default_factory=dict)

    def model(self, sizes: Sizes, wide: bool = False) -> torch.nn.Module:
        problem = self.call.problem
        arguments = problem.init_inputs(sizes)
        key = repr(arguments), wide
        if key not in self._models:
            # Only those of the latest sizes are kept: one may take gigabytes.
            self._models = {old: one for old, one in self._models.items() if old[0] == key[0]}
            with Untraced(), seeded():
                self._models[key] = (
                    copy.deepcopy(self.model(sizes)).double()
                    if wide
                    else problem.member("Model", sizes)(*arguments).requires_grad_(False)
                )
        return self._models[key]

    def __call__(self, *arguments: Any, wide: bool = False) -> Any:
        sizes, inputs, weights = self.call.unpack(arguments)
        model = self.model(sizes, wide)
        with Untraced():
            shapes = {name: one.shape for name, one in model.named_parameters()}
        if any(shapes[name] != weight.shape for name, weight in weights.items()):
            raise ValueError("the model has other weights at these sizes")
        if wide:
            inputs = [_widened(one) for one in inputs]
        with torch.no_grad():
            return torch.func.functional_call(shallow_copy(model, {}), weights, tuple(inputs))


def _widened(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.to(torch.float64 if value.is_floating_point() else value.dtype, copy=True)


def _around(exact: torch.Tensor, plain: torch.Tensor) -> Bounds:
    value = exact.double().contiguous()
    if not plain.is_floating_point():
        low, high = (
            end(exact, plain).long().contiguous() for end in (torch.minimum, torch.maximum)
        )
        kind = torch.zeros(value.shape, dtype=torch.uint8)
        return Bounds(plain.dtype, value, torch.zeros_like(value), kind, low, high)
    worst = torch.maximum((plain - value).abs(), value.abs() * _LEAST_ERROR).max().item()
    error = torch.full_like(value, _MARGIN * worst)
    kind = (~error.isfinite()).to(torch.uint8) * Kind.UNDECIDABLE
    return Bounds(plain.dtype, value, error, kind)


def measure(function: ProblemModel, arguments: Sequence[object], **_: object) -> Evaluation:
    """For a network through which derived bounds grow useless. These are no proof."""
    given = [x.clone() if isinstance(x, torch.Tensor) else x for x in arguments]
    with OnHost():
        plain = tensors_in(with_numbers_as_tensors(function(*given)))
        exact = tensors_in(with_numbers_as_tensors(function(*map(_widened, arguments), wide=True)))
    changed = {
        k: Bounds(
            new.dtype,
            new.double(),
            new.double(),
            torch.full_like(new, Kind.UNDECIDABLE, dtype=torch.uint8),
        )
        for k, (old, new) in enumerate(zip(arguments, given, strict=True))
        if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor) and new._version
    }
    return Evaluation(list(map(_around, exact, plain)), changed, [], True)
