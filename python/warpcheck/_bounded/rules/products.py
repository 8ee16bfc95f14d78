"""Matrix products."""

from typing import Any

import torch

from warpcheck._errors import CannotCheck

from ..casts import Array, as_real, convert
from ..reals import Real
from ..registry import handler, rule
from ..state import current


def refuse_autocast() -> None:
    if torch.is_autocast_enabled("cuda"):
        raise CannotCheck("the reference uses torch.autocast on CUDA; write its casts out")


def _product(a: Real, b: Real) -> Real:
    """A vector is a row on the left, and a column on the right."""
    refuse_autocast()
    left = a.like(a.handles[None]) if a.ndim == 1 else a
    if b.ndim > 1:
        return left @ b
    return (left @ b.like(b.handles[:, None])).reshape(a.shape[:-1])


rule("mm.default", "bmm.default", "mv", "dot", "vdot", operands=2)(_product)


def _scaled(x: Real, factor: float) -> Real:
    return (x * as_real(factor, x.dtype)).held()


def _joined(bias: Real, product: Real, beta: float, alpha: float) -> Real:
    """The product may be held in 16 bits before the bias is added."""
    scaled = _scaled(product.held(), alpha)
    # With a beta of 0, PyTorch does not read the bias.
    return scaled if beta == 0 else scaled + _scaled(bias, beta)


@rule("addmm.default", "baddbmm.default", "addmv", operands=3)
def _addmm(bias: Real, a: Real, b: Real, beta: float = 1, alpha: float = 1) -> Real:
    return _joined(bias, _product(a, b), beta, alpha)


@rule("addbmm", operands=3)
def _addbmm(bias: Real, a: Real, b: Real, beta: float = 1, alpha: float = 1) -> Real:
    terms = _scaled(_product(a, b).held(), alpha).handles
    if beta != 0:
        terms = torch.cat([terms, _scaled(bias, beta).handles.expand(1, *terms.shape[1:])])
    return bias.like(terms).sum(0)


@rule("addr", operands=3)
def _addr(bias: Real, a: Real, b: Real, beta: float = 1, alpha: float = 1) -> Real:
    return _joined(bias, a.like(a.handles[:, None]) * b, beta, alpha)


@rule("linalg_cross", operands=2)
def _cross(a: Real, b: Real, dim: int = -1) -> Real:
    def term(first: int, second: int) -> Real:
        return (a.like(a.handles.roll(first, dim)) * b.like(b.handles.roll(second, dim))).held()

    return term(-1, 1) - term(1, -1)


# These are made for a GPU, so PyTorch is not asked for the shapes of their results.


@handler("mm.dtype", "bmm.dtype")
def _widening(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    a, b, dtype = args
    current().work_in(dtype)
    return convert(Real(_product(a, b).handles, torch.float32), dtype)


@handler("_scaled_mm")
def _scaled_mm(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    a, b, left, right, bias, output_scale, dtype = args[:7]
    by_row, by_column = ((), (1,), (1, 1), (a.shape[0], 1)), ((), (1,), (1, 1), (1, b.shape[1]))
    if output_scale is not None or left.shape not in by_row or right.shape not in by_column:
        raise CannotCheck(f"the reference uses {operator} with scales for blocks or the result")
    dtype = dtype or a.dtype
    current().work_in(dtype)
    result = Real(_product(a, b).handles, torch.float32) * left * right
    return convert(result if bias is None else result.held(dtype) + bias, dtype)
