"""Softmax, log-softmax and log-sum-exp, and their gradients."""

import math

import torch

from ..reals import Real, roundoff, where
from ..registry import rule
from .reductions import Dims


@rule("_softmax")
def _softmax(x: Real, dim: int, half_to_float: bool) -> Real:
    # A kernel may store the exponentials, and divide them in a second pass.
    return x.normalised(dim)[0].held().closed()


@rule("_safe_softmax")
def _safe_softmax(x: Real, dim: int, dtype: object) -> Real:
    weights, total = x.normalised(dim)
    return where(total.equals(-math.inf), x.anything(), weights.held().closed())


def _closed_total(x: Real, dims: Dims) -> Real:
    """The log-sum-exp, with the rounding of the peak plus a logarithm."""
    total = x.normalised(dims)[1]
    return where(total.equals(-math.inf), total, total.widened(total, units=2))


@rule("logsumexp")
def _logsumexp(x: Real, dims: Dims, keepdim: bool) -> Real:
    total = _closed_total(x, dims)
    # PyTorch holds the differences, their exponentials, the sum and its logarithm in x's type.
    if x.dtype.itemsize == 2:
        spread = math.log(max(x.count(dims), 1))
        total = total.widened(roundoff(x.dtype) * (2 + 2 * spread) + x.count(dims) * _least(x))
    return total


def _least(x: Real) -> float:
    """The smallest subnormal of its type."""
    info = torch.finfo(x.dtype)
    return info.tiny * info.eps


@rule("_log_softmax")
def _log_softmax(x: Real, dim: int, half_to_float: bool) -> Real:
    total = _closed_total(x, dim)
    # The peak and the logarithm may be subtracted in turn.
    result = (x - total).widened(x - total, units=1)
    if x.dtype.itemsize == 2:
        # On the CPU, PyTorch holds the sum and its logarithm in 16 bits.
        result = result.widened(roundoff(x.dtype) * (1 + math.log(max(x.count(dim), 1))))
    return result


@rule("_softmax_backward_data", operands=2)
def _softmax_backward(gradient: Real, weights: Real, dim: int, dtype: object) -> Real:
    # In attention the gradient is dO·Vᵀ, and a fused kernel takes this mean as dO·O, from the
    # stored output. That rounds the weights, and other sums of the same terms.
    mean = (gradient.apply("by_terms") * weights).held().sum(dim).held()
    # The mean may also be subtracted term by term, with weights that do not quite add up to 1.
    difference = (gradient - mean).widened(gradient * (2 * roundoff(weights.dtype)))
    result = weights * difference.held()
    # PyTorch holds weight·gradient and weight·mean apart, and each may be subnormal.
    return result.widened(_least(weights)) if weights.dtype == torch.float16 else result


@rule("_log_softmax_backward_data", operands=2)
def _log_softmax_backward(gradient: Real, logs: Real, dim: int, dtype: object) -> Real:
    total = gradient.sum(dim).held()
    result = (gradient - (logs.exp().held() * total).held()).held()
    # A fused cross entropy stores (softmax - 1)/rows, which may be subnormal in float16, and later
    # multiplies that by the gradient of the mean.
    if logs.dtype == torch.float16:
        of_mean = where(abs(total) < math.inf, abs(total), 0).sum()
        return result.widened(of_mean * (_least(logs) / 2))
    return result.closed()
