"""Matrix products."""

import torch

from warpcheck._errors import CannotCheck

from ..casts import as_real
from ..reals import Real
from ..registry import rule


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


def _joined(bias: Real, product: Real, beta: float, alpha: float) -> Real:
    """The product may be held in 16 bits before the bias is added."""
    scaled = (
        (product * alpha).held() if alpha == 1 else (product.held() * _factor(alpha, bias)).held()
    )
    # With a beta of 0, PyTorch does not read the bias.
    return scaled if beta == 0 else scaled + (bias * _factor(beta, bias)).held()


def _factor(scalar: float, beside: Real) -> Real:
    return as_real(scalar, beside.dtype)


@rule("addmm.default", "baddbmm.default", "addmv", operands=3)
def _addmm(bias: Real, a: Real, b: Real, beta: float = 1, alpha: float = 1) -> Real:
    return _joined(bias, _product(a, b), beta, alpha)


@rule("addbmm", operands=3)
def _addbmm(bias: Real, a: Real, b: Real, beta: float = 1, alpha: float = 1) -> Real:
    products = _product(a, b)
    return _joined(bias, products.sum(0).reshape(products.shape[1:]), beta, alpha)


@rule("addr", operands=3)
def _addr(bias: Real, a: Real, b: Real, beta: float = 1, alpha: float = 1) -> Real:
    return _joined(bias, a.like(a.handles[:, None]) * b, beta, alpha)


@rule("linalg_cross", operands=2)
def _cross(a: Real, b: Real, dim: int = -1) -> Real:
    def term(first: int, second: int) -> Real:
        return (a.like(a.handles.roll(first, dim)) * b.like(b.handles.roll(second, dim))).held()

    return term(-1, 1) - term(1, -1)
