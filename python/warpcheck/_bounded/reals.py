"""Tensors of bounded numbers, which the rules are written in."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from warpcheck._numbers import ANYTHING, HELD_IN_BF16, HELD_IN_F16, SKIPPED, ZERO

from .integers import Whole, broadcast
from .results import Kind
from .state import current

_HELD = {torch.float16: HELD_IN_F16, torch.bfloat16: HELD_IN_BF16}
_capsule = torch._C._to_dlpack


class Parts(NamedTuple):
    value: torch.Tensor
    error: torch.Tensor
    kind: torch.Tensor


def _following(first: int, shape: Sequence[int]) -> torch.Tensor:
    return torch.arange(first, first + math.prod(shape)).view(shape)


class Real:
    """`handles` names a bounded number for each element. `dtype` is the type that PyTorch holds
    them in. Arithmetic carries float32 or more, and keeps the type of its first operand."""

    __slots__ = ("dtype", "handles", "scalar")

    def __init__(self, handles: torch.Tensor, dtype: torch.dtype, scalar: float | None = None):
        self.handles = handles
        self.dtype = dtype
        self.scalar = scalar  # The Python number that it was made from.

    @staticmethod
    def of(values: torch.Tensor, dtype: torch.dtype) -> Real:
        """Constants, which are exact if the arithmetic can hold them."""
        dense = values.to(torch.float64).contiguous()
        return Real(_following(current().numbers.load(_capsule(dense)), values.shape), dtype)

    @staticmethod
    def between(low: torch.Tensor, high: torch.Tensor, dtype: torch.dtype) -> Real:
        """NaN where both ends are. Anything where they differ and one is not finite."""
        ends = [_capsule(end.double().contiguous()) for end in (low, high)]
        return Real(_following(current().numbers.load_ranges(*ends), low.shape), dtype)

    @staticmethod
    def constant(value: float, dtype: torch.dtype, units: float = 0) -> Real:
        """A Python number, which may be off by `units` roundoffs."""
        numbers = current().numbers
        error = units * numbers.unit * abs(value) if units and math.isfinite(value) else 0
        handle = numbers.constant(float(value), error) if value else ZERO
        return Real(torch.scalar_tensor(handle, dtype=torch.int64), dtype, None if units else value)

    def anything(self) -> Real:
        return self.like(torch.scalar_tensor(ANYTHING, dtype=torch.int64))

    def skipped(self) -> Real:
        """The zero of a term that a kernel may leave out, whatever its other factor is."""
        return self.like(torch.scalar_tensor(SKIPPED, dtype=torch.int64))

    def like(self, handles: torch.Tensor) -> Real:
        return Real(handles, self.dtype)

    def lift(self, other: Operand) -> Real:
        return other if isinstance(other, Real) else Real.constant(other, self.dtype)

    # ---- Movement ----

    @property
    def shape(self) -> torch.Size:
        return self.handles.shape

    @property
    def ndim(self) -> int:
        return self.handles.ndim

    def reshape(self, shape: Sequence[int]) -> Real:
        return self.like(self.handles.reshape(shape))

    def expand(self, shape: Sequence[int]) -> Real:
        return self.like(self.handles.expand(shape))

    def transposed(self) -> Real:
        return self.like(self.handles.mT)

    # ---- Rounding ----

    def held(self, dtype: torch.dtype | None = None) -> Real:
        """As a kernel may have it: rounded to a 16-bit type, its own by default, or not."""
        bit = _HELD.get(dtype or self.dtype)
        return self.like(self.handles | bit) if bit else self

    def unrounded(self) -> Real:
        """Without the rounding to its own type, for an operator that commutes with it."""
        bit = _HELD.get(self.dtype)
        return Real(self.handles & ~bit, self.dtype, self.scalar) if bit else self

    def always_rounded(self) -> Real:
        """Where it may be rounded to its own type, it may be off by as much even if it is exact."""
        if self.dtype not in _HELD:
            return self
        plain = self.unrounded()
        is_exact = Whole.of((self.handles != plain.handles) & (self.parts().error == 0))
        return where(is_exact, plain.widened(plain * roundoff(self.dtype)), self)

    def closed(self) -> Real:
        """As one term: no later operation reaches into its sum."""
        return self.apply("closed")

    def widened(self, by: Operand, units: float | None = None) -> Real:
        """Off by the size of `by` more, or by that many roundoffs of it."""
        by = self.lift(by)
        return self.apply("widened", by if units is None else by * (units * current().numbers.unit))

    # ---- Arithmetic ----

    def apply(self, function: str, *others: Operand) -> Real:
        operands = [_capsule(self.handles), *(_capsule(self.lift(x).handles) for x in others)]
        return Real(_following(*current().numbers.apply(function, operands)), self.dtype)

    def __add__(self, other: Operand) -> Real:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Real:
        return self.apply("sub", other)

    def __rsub__(self, other: float) -> Real:
        return self.lift(other) - self

    def __mul__(self, other: Operand) -> Real:
        if (other.scalar if isinstance(other, Real) else other) == 1:
            return self
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Real:
        return self * self.lift(other).reciprocal()

    def __neg__(self) -> Real:
        return self.apply("neg")

    def __abs__(self) -> Real:
        return self.apply("abs")

    __radd__ = __add__
    __rmul__ = __mul__

    def square(self) -> Real:
        return self.apply("mul", self)

    def reciprocal(self) -> Real:
        return self.apply("reciprocal")

    def sqrt(self) -> Real:
        return self.apply("sqrt")

    def rsqrt(self) -> Real:
        return self.sqrt().reciprocal()

    def exp(self) -> Real:
        return self.apply("exp")

    def log(self) -> Real:
        return self.apply("log")

    def sigmoid(self) -> Real:
        return self.apply("sigmoid")

    def tanh(self) -> Real:
        return self.apply("tanh")

    def maximum(self, other: Operand) -> Real:
        return self.apply("maximum", other)

    def minimum(self, other: Operand) -> Real:
        return self.apply("minimum", other)

    def either(self, other: Operand) -> Real:
        """Where both are legal, and so is all between."""
        return self.apply("hull", other)

    # ---- Comparisons ----

    def compare(self, relation: str, other: Operand, opens_ties: bool = False) -> Whole:
        state = current()
        a, b = broadcast(self.handles, self.lift(other).handles)
        truths = torch.empty(a.shape, dtype=torch.int64)
        if state.numbers.compare(
            relation, [_capsule(a), _capsule(b)], opens_ties, _capsule(truths)
        ):
            state.has_ranges = True
        return Whole(truths, torch.bool)

    def __lt__(self, other: Operand) -> Whole:
        return self.compare("lt", other)

    def __le__(self, other: Operand) -> Whole:
        return self.compare("le", other)

    def __gt__(self, other: Operand) -> Whole:
        return self.lift(other).compare("lt", self)

    def __ge__(self, other: Operand) -> Whole:
        return self.lift(other).compare("le", self)

    def equals(self, other: Operand) -> Whole:
        return self.compare("eq", other)

    def is_nan(self) -> Whole:
        value, _, kind = self.parts()
        possible = kind >= Kind.NAN
        return Whole.between(kind == Kind.NAN, possible & value.isnan(), possible, torch.bool)

    # ---- Reading ----

    def parts(self) -> Parts:
        value, error = (torch.empty(self.shape, dtype=torch.float64) for _ in range(2))
        parts = Parts(value, error, torch.empty(self.shape, dtype=torch.uint8))
        current().numbers.read(_capsule(self.handles), *map(_capsule, parts))
        return parts

    def ends(self) -> tuple[torch.Tensor, torch.Tensor]:
        """NaN where NaN is due, and the two infinities where anything may be."""
        value, error, kind = self.parts()
        unknown = kind >= Kind.NON_FINITE
        return (
            (value - error).masked_fill_(unknown, -math.inf),
            (value + error).masked_fill_(unknown, math.inf),
        )

    def decided(self) -> torch.Tensor:
        """The values as a plain tensor. Unless they are exact, the evaluation decides nothing."""
        value, error, _ = self.parts()
        if error.any():
            current().decidable = False
        return value.to(self.dtype)

    def stepped(self, step: Callable[[torch.Tensor], torch.Tensor]) -> Real:
        """An exact function that never falls, such as `floor`."""
        low, high = self.ends()
        return Real.between(step(low), step(high), self.dtype)

    # ---- Along axes. Each keeps them, with size 1 if it reduces. ----

    def axes(self, dims: int | Sequence[int] | None) -> list[int]:
        """None and an empty list stand for all."""
        if isinstance(dims, int):
            dims = [dims]
        return sorted(d % self.ndim for d in dims) if dims and self.ndim else [*range(self.ndim)]

    def count(self, dims: int | Sequence[int] | None) -> int:
        return math.prod(self.shape[d] for d in self.axes(dims))

    def _rows(self, axes: list[int]) -> tuple[torch.Tensor, list[int]]:
        """A matrix with a row for each line along `axes`, and the order of axes that gives it."""
        kept = [d for d in range(self.ndim) if d not in axes]
        sizes = [math.prod(self.shape[d] for d in part) for part in (kept, axes)]
        return self.handles.permute(kept + axes).reshape(sizes), kept + axes

    def _unpermuted(self, rows: torch.Tensor, order: list[int]) -> Real:
        inverse = [order.index(d) for d in range(self.ndim)]
        return self.like(rows.reshape([self.shape[d] for d in order]).permute(inverse))

    def _reduced_shape(self, axes: list[int]) -> list[int]:
        return [1 if d in axes else size for d, size in enumerate(self.shape)]

    def fold(self, function: str, dims: int | Sequence[int] | None) -> Real:
        axes = self.axes(dims)
        first = current().numbers.fold(function, _capsule(self._rows(axes)[0]), False)
        return self.like(_following(first, self._reduced_shape(axes)))

    def scan(self, function: str, dims: int | Sequence[int] | None) -> Real:
        rows, order = self._rows(self.axes(dims))
        first = current().numbers.fold(function, _capsule(rows), True)
        return self._unpermuted(_following(first, rows.shape), order)

    def sum(self, dims: int | Sequence[int] | None = None) -> Real:
        return self.fold("sum", dims)

    def mean(self, dims: int | Sequence[int] | None = None) -> Real:
        return self.sum(dims) / self.count(dims)

    def sum_to(self, shape: Sequence[int]) -> Real:
        """The gradient of broadcasting from `shape`."""
        padded = [1] * (self.ndim - len(shape)) + list(shape)
        axes = [d for d, size in enumerate(padded) if size != self.shape[d]]
        return (self.sum(axes) if axes else self).reshape(shape)

    def normalised(self, dims: int | Sequence[int] | None) -> tuple[Real, Real]:
        """The softmax and the log-sum-exp: in two passes, online or from parts, in base 2 or e."""
        axes = self.axes(dims)
        rows, order = self._rows(axes)
        first = current().numbers.normalise(_capsule(rows))
        both = _following(first, [rows.shape[0], rows.shape[1] + 1])
        totals = both[:, -1].reshape(self._reduced_shape(axes))
        return self._unpermuted(both[:, :-1], order), self.like(totals)

    def __matmul__(self, other: Real) -> Real:
        """Over the last two axes; the others broadcast."""
        (rows, depth), cols = self.shape[-2:], other.shape[-1]
        if depth == 0:
            return self.skipped().expand((self.sum(-1) + other.sum(-2)).shape)
        left, right = self.handles, other.handles
        batch = left.shape[:-2]
        if batch != right.shape[:-2]:
            batch = broadcast(left[..., :0, :0], right[..., :0, :0])[0].shape[:-2]
        count = math.prod(batch)
        left = left.expand(*batch, rows, depth).reshape(count, rows, depth)
        right = right.expand(*batch, depth, cols).reshape(count, depth, cols)
        first = current().numbers.matmul(_capsule(left), _capsule(right), *_tensor_cores(self))
        return self.like(_following(first, [*batch, rows, cols]))

    def summed_into(self, places: torch.Tensor, shape: Sequence[int]) -> Real:
        """Adds each element into the flat position that `places` gives it, unless that is -1."""
        operands = [_capsule(places), _capsule(self.handles)]
        first = current().numbers.sum_by_place(operands, math.prod(shape))
        return self.like(_following(first, shape))


Operand = Real | float


def _tensor_cores(operand: Real) -> tuple[int, float]:
    """The digits and the smallest normal number of what tensor cores may be given. A reference
    that casts 16-bit operands to float32 before it multiplies them allows tensor cores too."""
    state = current()
    if not state.narrow_types or state.numbers.wide:
        return 0, 0
    own = torch.finfo(operand.dtype)
    types = [operand.dtype] if operand.dtype.itemsize < 4 else state.narrow_types
    tiny = max(torch.finfo(dtype).tiny for dtype in types)
    return 1 - round(math.log2(own.eps)), tiny


def roundoff(dtype: torch.dtype) -> float:
    """The relative error of one rounding of a value that is held in `dtype`."""
    return torch.finfo(dtype).eps / 2 if dtype in _HELD else current().numbers.unit


def where(truth: Whole, yes: Operand, no: Operand) -> Real:
    """Covers both sides of a near tie. One of the two must be a `Real`."""
    model = yes if isinstance(yes, Real) else no
    assert isinstance(model, Real)
    operands = broadcast(truth.handles, model.lift(yes).handles, model.lift(no).handles)
    chosen = torch.empty(operands[0].shape, dtype=torch.int64)
    current().numbers.choose([_capsule(x) for x in operands], _capsule(chosen))
    return model.like(chosen)


def accumulator() -> torch.dtype | None:
    """The 16-bit type that sums are declared to be kept in. Of two, the coarser."""
    precision = current().precision
    if "bf16_accumulator" in precision:
        return torch.bfloat16
    return torch.float16 if "f16_accumulator" in precision else None
