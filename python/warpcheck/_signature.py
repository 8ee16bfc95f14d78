"""The arguments and results of a kernel, as the caller's process and the workers both know them."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from warpcheck._formula import Formula, names_in, parse, parse_shape, value_of
from warpcheck._spec import Int, Scalar, Tensor

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u32": torch.uint32,
    "u16": torch.uint16,
    "u8": torch.uint8,
    "bool": torch.bool,
}
#: Scalars that tell a worker how to make a call. They follow the kernel's own.
HIDDEN_SCALARS = ("_layout", "_configuration")

Kernel = Callable[..., Any]

_TYPE = re.compile(r"\s*([\w.]+)\s*\[(.*)\]([\w\s]*)")
_FLAGS = [one.name for one in dataclasses.fields(Tensor) if one.default is False]


@dataclass(frozen=True)
class TensorArgument:
    spec: Tensor  #: With its words as flags.
    dtype: torch.dtype
    shape: Sequence[Formula | None]  #: None for an axis that the reference decides.


@dataclass(frozen=True)
class Choice:
    """One of some values. Its size is the value itself where all are integers, else its index."""

    values: Sequence[Any]

    @property
    def numbers(self) -> Sequence[int]:
        are_integers = all(isinstance(value, int) for value in self.values)
        return [int(value) for value in self.values] if are_integers else range(len(self.values))


@dataclass(frozen=True)
class Constant:
    value: object


Argument = TensorArgument | Scalar | Int | Choice | Constant


def with_words(spec: Tensor, words: str) -> Tensor:
    for word in words.split():
        if word not in _FLAGS:
            raise ValueError(f"{word!r} is none of {', '.join(_FLAGS)}")
    flags: dict[str, Any] = dict.fromkeys(words.split(), True)
    return dataclasses.replace(spec, **flags)


def _tensor_of(spec: Tensor) -> TensorArgument:
    match = _TYPE.fullmatch(spec.type)
    if match is None:
        raise ValueError(
            f"{spec.type!r} is not like 'f32[rows, cols]'; give a string argument in a list"
        )
    dtype = DTYPES.get(match[1]) or getattr(torch, match[1].removeprefix("torch."), None)
    if dtype not in DTYPES.values():
        raise ValueError(f"the type {match[1]!r} is none of {', '.join(DTYPES)}")
    assert isinstance(dtype, torch.dtype)
    return TensorArgument(with_words(spec, match[3]), dtype, parse_shape(match[2]))


def argument_of(name: str, spec: object) -> Argument:
    if not (name.isidentifier() and name.isascii()):
        raise ValueError("its name must be letters, digits and underscores")
    match spec:
        case str():
            return _tensor_of(Tensor(spec))
        case Tensor():
            return _tensor_of(spec)
        case Scalar() | Int():
            return spec
        case range():
            return Int(name)
        case list() if spec:
            return Choice(spec)
        case torch.Tensor() | list():
            raise ValueError("give a type such as 'f32[rows, cols]', or a list of values to try")
    return Constant(spec)


@dataclass
class Signature:
    inputs: dict[str, Argument]
    grad: list[str]
    upstream: str  #: Words for the gradients of the outputs.
    always_launches: bool = True  #: As in `Method`.
    #: These two are found by running the reference.
    outputs: dict[str, TensorArgument] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    on_host: list[str] = field(default_factory=list)  #: The results that may be CPU tensors.

    def __post_init__(self) -> None:
        self.tensors = {
            name: one for name, one in self.inputs.items() if isinstance(one, TensorArgument)
        }
        self.scalars = [name for name, one in self.inputs.items() if isinstance(one, Scalar)]
        shapes = [axis for one in self.tensors.values() for axis in one.shape if axis is not None]
        self.axes = list(dict.fromkeys(name for axis in shapes for name in names_in(axis)))
        self._integers = {
            name: parse(one.formula) for name, one in self.inputs.items() if isinstance(one, Int)
        }
        others = [name for formula in self._integers.values() for name in names_in(formula)]
        others += [name for name, one in self.inputs.items() if isinstance(one, Choice)]
        for tensor in self.tensors.values():
            spec = tensor.spec
            for limit in (spec.fan_in, spec.indexes, spec.lengths, spec.offsets, spec.parts_of):
                others += [] if limit is None else names_in(parse(limit))
        self.sizes = list(dict.fromkeys(self.axes + others))

    def row_sizes(self) -> list[str]:
        """Those in the last axis of some tensor."""
        last = [one.shape[-1] for one in self.tensors.values() if one.shape]
        return list(dict.fromkeys(name for axis in last for name in names_in(axis or 0)))

    def upstreams(self) -> dict[str, TensorArgument]:
        spec = with_words(Tensor(""), self.upstream)
        return {
            f"d_{name}": dataclasses.replace(output, spec=spec)
            for name, output in self.outputs.items()
            if output.dtype.is_floating_point
        }

    def given(self, backward: bool) -> dict[str, TensorArgument]:
        """The tensors that a contract reads. They come first in it."""
        return self.tensors | self.upstreams() if backward else self.tensors

    def results(self, backward: bool) -> dict[str, TensorArgument]:
        """A backward pass has the outputs too: a kernel may take another path while it trains."""
        gradients = {f"d_{name}": self.tensors[name] for name in self.grad} if backward else {}
        return self.outputs | gradients

    def shape_of(self, tensor: str, sizes: Sequence[int]) -> list[int]:
        named = dict(zip(self.sizes, sizes, strict=True))
        return [value_of(axis or 0, named) for axis in self.tensors[tensor].shape]

    def arguments(
        self,
        sizes: Sequence[int],
        scalars: Sequence[float],
        tensors: Mapping[str, torch.Tensor | None],
    ) -> list[Any]:
        """What the kernel and the reference are called with."""
        named = dict(zip(self.sizes, sizes, strict=True))

        def value(name: str, argument: Argument) -> object:
            match argument:
                case TensorArgument():
                    return tensors.get(name)
                case Scalar():
                    return scalars[self.scalars.index(name)]
                case Int():
                    return value_of(self._integers[name], named)
                case Choice():
                    return argument.values[argument.numbers.index(named[name])]
                case Constant():
                    return argument.value

        return [value(name, argument) for name, argument in self.inputs.items()]
