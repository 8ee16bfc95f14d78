"""A reference in PyTorch, as the engine calls it."""

import inspect
import math
from collections.abc import Callable, Sequence

import torch

from warpcheck._bounded import Bounds, Evaluation, evaluate
from warpcheck._buffers import WithBuffers
from warpcheck._errors import CannotCheck, summary_of
from warpcheck._formula import parse, value_of
from warpcheck._numbers import PRECISIONS
from warpcheck._plain import run_plainly
from warpcheck._signature import Kernel, Signature, TensorArgument
from warpcheck._spec import Scalar, Tensor
from warpcheck._trees import tensors_in, with_numbers_as_tensors


def _parts_of(bounds: Bounds) -> tuple[torch.Tensor, ...]:
    if bounds.low is not None and bounds.high is not None:
        return bounds.low.reshape(-1), bounds.high.reshape(-1)
    return bounds.value.reshape(-1), bounds.error.reshape(-1), bounds.kind.reshape(-1)


def _plain_tensor(
    argument: TensorArgument, shape: list[int], sizes: dict[str, int]
) -> torch.Tensor:
    """Valid values that say nothing, for a run that is about shapes."""
    spec, length = argument.spec, shape[-1] if shape else 1
    if argument.dtype.is_floating_point:
        return torch.ones(shape, dtype=argument.dtype)
    line = torch.zeros(length, dtype=torch.int64)
    if spec.permutation:
        line = torch.arange(length)
    elif spec.offsets is not None:
        line = torch.arange(length) * value_of(parse(spec.offsets), sizes) // max(length - 1, 1)
    elif spec.parts_of is not None:
        line = torch.arange(length + 1) * value_of(parse(spec.parts_of), sizes) // max(length, 1)
        line = line.diff()
    elif spec.lengths is not None:
        line += value_of(parse(spec.lengths), sizes)
    elif spec.within is not None:
        line += int(min(max(0, spec.within[0]), spec.within[1]))
    return (line if shape else line[0]).to(argument.dtype).expand(shape).contiguous()


class Reference:
    def __init__(
        self,
        function: Kernel,
        signature: Signature,
        require: Callable[..., object] | None,
        evaluate: Callable[..., Evaluation],
    ) -> None:
        self.function = function
        self._evaluate = evaluate
        self.signature = signature
        self._require = require
        self._required = list(inspect.signature(require).parameters) if require else []
        for name in self._required:
            if name not in signature.sizes and name not in signature.scalars:
                raise ValueError(f"require takes {name!r}, which is no size or scalar")
        self._shapes: dict[tuple[int, ...], dict[str, torch.Size] | str] = {}

    def evaluate(self, arguments: Sequence[object], **more: object) -> Evaluation:
        return self._evaluate(self.function, arguments, with_numbers=True, **more)

    def accepts(self, sizes: Sequence[int], scalars: Sequence[float]) -> bool:
        signature = self.signature
        values = dict(zip(signature.inputs, signature.arguments(sizes, scalars, {}), strict=True))
        named = dict(zip(signature.sizes, sizes, strict=True))
        values = named | {
            name: value for name, value in values.items() if name not in signature.tensors
        }
        assert self._require is not None
        return bool(self._require(**{name: values[name] for name in self._required}))

    def plain_arguments(self, sizes: Sequence[int]) -> list[object]:
        signature = self.signature
        named = dict(zip(signature.sizes, sizes, strict=True))
        tensors = {
            name: _plain_tensor(argument, signature.shape_of(name, sizes), named)
            for name, argument in signature.tensors.items()
        }
        scalars = [
            (one.favour or [one.high])[0]
            for one in signature.inputs.values()
            if isinstance(one, Scalar)
        ]
        return signature.arguments(sizes, scalars, tensors)

    def discover(self, sizes: Sequence[int], precisions: Sequence[str]) -> None:
        """Fills in the signature's results. An operator with no rule is refused here."""
        signature = self.signature
        arguments = self.plain_arguments(sizes)
        found = self.evaluate(arguments, precision=precisions)
        buffers = self.function.names if isinstance(self.function, WithBuffers) else []
        names = [f"out{k}" for k in range(len(found.outputs) - len(buffers))]
        names = ["out"] if len(names) == 1 else names
        names += [f"self_{name}".replace(".", "_") for name in buffers]
        signature.outputs = {
            name: TensorArgument(Tensor(""), output.dtype, [None] * output.value.dim())
            for name, output in zip(names, found.outputs, strict=True)
        }
        signature.changed = [list(signature.inputs)[k] for k in sorted(found.changed)]
        if not signature.outputs and not signature.changed:
            raise ValueError("the reference returns no tensor, and changes no input")
        if not signature.grad:
            return
        if not signature.upstreams():
            raise ValueError("grad needs a reference that returns a floating-point tensor")
        upstream = [
            torch.ones(one.value.shape, dtype=one.dtype) if one.dtype.is_floating_point else None
            for one in found.outputs
        ]
        self.differentiate(arguments, upstream, precisions)

    def differentiate(
        self,
        arguments: Sequence[object],
        upstream: Sequence[torch.Tensor | None],
        precisions: Sequence[str],
    ) -> Evaluation:
        positions = [list(self.signature.inputs).index(name) for name in self.signature.grad]
        wrt = [position for position in positions if arguments[position] is not None]
        return self.evaluate(arguments, precision=precisions, wrt=wrt, upstream=upstream)

    def output_shapes(self, sizes: Sequence[int]) -> dict[str, torch.Size] | str:
        """Or else why there are none."""
        key = tuple(sizes)
        if key not in self._shapes:
            self._shapes[key] = self._find_shapes(sizes)
        return self._shapes[key]

    def _shapes_of_results(self, sizes: Sequence[int]) -> list[torch.Size]:
        try:
            result = run_plainly(self.function, self.plain_arguments(sizes))
        except Exception:  # The bounds cover types for which PyTorch has no code on the CPU.
            return [one.value.shape for one in self.evaluate(self.plain_arguments(sizes)).outputs]
        return [one.shape for one in tensors_in(with_numbers_as_tensors(result))]

    def _find_shapes(self, sizes: Sequence[int]) -> dict[str, torch.Size] | str:
        try:
            shapes = self._shapes_of_results(sizes)
        except CannotCheck:
            raise
        except Exception as error:
            at = ",".join(
                f"{n}={size}" for n, size in zip(self.signature.sizes, sizes, strict=True)
            )
            return f"{REJECTED} {at}: {summary_of(error)}"
        declared = self.signature.outputs
        if [len(one) for one in shapes] != [len(one.shape) for one in declared.values()]:
            raise ValueError("the number or rank of its outputs changes with the sizes")
        return dict(zip(declared, shapes, strict=True))

    def output_axis(self, tensor: str, axis: int, sizes: Sequence[int]) -> int | str:
        shapes = self.output_shapes(sizes)
        return shapes if isinstance(shapes, str) else shapes[tensor.removeprefix("d_")][axis]


#: How the note on a case that the reference rejects begins.
REJECTED = "sizes at which the reference raises, such as"


class Pass:
    """The forward or the backward contract of a reference."""

    def __init__(self, reference: Reference, backward: bool) -> None:
        self.accepts = reference.accepts
        self.output_axis = reference.output_axis
        self._reference = reference
        self._backward = backward

    def evaluate(
        self,
        sizes: Sequence[int],
        scalars: Sequence[float],
        inputs: Sequence[bytearray | None],
        precision_numbers: Sequence[int],
    ) -> list[tuple[torch.Tensor, ...] | None]:
        """For each tensor that the contract writes. None leaves one open."""
        reference, signature = self._reference, self._reference.signature
        given = signature.given(self._backward)
        tensors = {
            name: None if data is None else self._tensor(name, argument.dtype, data, sizes)
            for (name, argument), data in zip(given.items(), inputs, strict=True)
        }
        arguments = signature.arguments(sizes, scalars, tensors)
        precisions = [name for name, number in PRECISIONS.items() if number in precision_numbers]
        results: list[Bounds | None]
        if self._backward:
            upstream = [tensors.get(f"d_{name}") for name in signature.outputs]
            found = reference.differentiate(arguments, upstream, precisions)
            gradients = iter(found.gradients)
            results = [None if tensors[one] is None else next(gradients) for one in signature.grad]
            results[:0] = found.outputs
        else:
            found = reference.evaluate(arguments, precision=precisions)
            results = [*self._changed(found, arguments), *found.outputs]
        return [_parts_of(one) if one and found.decidable else None for one in results]

    def _changed(self, found: Evaluation, arguments: Sequence[object]) -> list[Bounds | None]:
        signature = self._reference.signature
        positions = [list(signature.inputs).index(name) for name in signature.changed]
        if not found.changed.keys() <= set(positions):
            raise ValueError("which inputs it changes depends on their values")
        return [
            found.changed.get(k)
            or (None if arguments[k] is None else evaluate(torch.clone, [arguments[k]]).outputs[0])
            for k in positions
        ]

    def _tensor(
        self, name: str, dtype: torch.dtype, data: bytearray, sizes: Sequence[int]
    ) -> torch.Tensor:
        signature = self._reference.signature
        if name in signature.tensors:
            shape = signature.shape_of(name, sizes)
        else:
            shapes = self._reference.output_shapes(sizes)
            assert not isinstance(shapes, str)
            shape = list(shapes[name.removeprefix("d_")])
        if math.prod(shape) == 0:
            return torch.empty(shape, dtype=dtype)
        wide = torch.float64 if dtype.is_floating_point else torch.int64
        return torch.frombuffer(data, dtype=wide).to(dtype).reshape(shape)
