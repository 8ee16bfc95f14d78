"""What a check says of its inputs, sizes and outputs. docs/python.md describes each field."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Literal


class _Spec:
    def __repr__(self) -> str:
        """Python that makes it again, without the defaults."""
        given = [
            (f"{field.name}=" if field.kw_only else "") + repr(getattr(self, field.name))
            for field in fields(self)  # type: ignore[arg-type]
            if getattr(self, field.name) != field.default
        ]
        return f"warpcheck.{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, repr=False)
class Tensor(_Spec):
    """An input tensor, such as `Tensor("i64[rows]", indexes="classes", padding=-100)`.

    A flag may also follow the shape as a word, as in `"bf16[rows, cols] contiguous finite"`.
    """

    type: str
    _: KW_ONLY
    values: tuple[float, float] | None = None
    magnitudes: tuple[float, float] | None = None
    fan_in: int | str | None = None
    favour: Sequence[float] | None = None
    within: tuple[float, float] | None = None
    finite: bool = False
    indexes: int | str | None = None
    padding: int | None = None
    strays: bool = False
    distinct: bool = False
    lengths: int | str | None = None
    offsets: int | str | None = None
    parts_of: int | str | None = None
    permutation: bool = False
    contiguous: bool = False
    aligned: int | None = None
    optional: bool = False
    on_host: bool = False
    overwritten: bool = False


@dataclass(frozen=True, repr=False)
class Scalar(_Spec):
    """A float argument from a range. A failure shrinks toward the first that is favoured."""

    low: float
    high: float
    _: KW_ONLY
    favour: Sequence[float] = ()


@dataclass(frozen=True, repr=False)
class Int(_Spec):
    """An integer argument that is a formula over sizes, such as `Int("heads * dim")`."""

    formula: str


@dataclass(frozen=True, repr=False)
class Size(_Spec):
    """Constraints on a size. Each may be a formula over the others."""

    _: KW_ONLY
    at_least: int | str = 0
    at_most: int | str | None = None
    multiple_of: int | str | None = None
    tile: int | None = None


@dataclass(frozen=True, repr=False)
class Tolerance(_Spec):
    """The last resort, beyond the derived bound. Every report shows it with its reason."""

    _: KW_ONLY
    reason: str
    relative: float = 0
    absolute: float = 0


Rounding = Literal["nearest_even", "nearest_away", "toward_zero", "down", "up", "stochastic"]


@dataclass(frozen=True, repr=False)
class Output(_Spec):
    """What is allowed of an output or a gradient, beyond what its type says."""

    _: KW_ONLY
    rounding: Rounding = "nearest_even"
    saturates: bool = False
    deterministic: bool = True
    tolerance: Tolerance | None = None
    on_host: bool = False
