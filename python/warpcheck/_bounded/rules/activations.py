"""Activations and their gradients. Each covers its usual formulas, and every slope at a kink."""

import math

import torch

from warpcheck._numbers import ZERO

from ..casts import as_real
from ..integers import Whole
from ..reals import Operand, Real, where
from ..registry import rule
from .comparisons import open_for_nan


def _below(x: Real, kink: Operand) -> Whole:
    """For a gradient: at the kink itself, and for NaN, both sides are legal."""
    return x.compare("lt", kink, opens_ties=True)


def _gated(x: Real, gate: Real) -> Real:
    """x·gate. At -inf the formula gives NaN, and its limit is 0."""
    return where(x.equals(-math.inf), x.anything(), (x.closed() * gate.held()).closed())


@rule("relu")
def _relu(x: Real) -> Real:
    x = x.unrounded()
    return where(x < 0, 0, x.maximum(0))


@rule("threshold", operands=3)
def _threshold(x: Real, threshold: Real, value: Real) -> Real:
    return open_for_nan(x, where(x <= threshold, value, x.unrounded()))


@rule("threshold_backward", operands=3)
def _threshold_backward(gradient: Real, x: Real, threshold: Real) -> Real:
    passed = where(_below(x, threshold), _no_slope(gradient), gradient.unrounded())
    node = torch._C._current_autograd_node()
    if node is None or not node.name().startswith("Relu"):
        return passed
    # Here `x` is the result, whose zeros are not all at the kink. `_relu` marks those below it.
    return where(Whole.of(x.unrounded().handles == ZERO), _no_slope(gradient), passed)


def _no_slope(gradient: Real) -> Real:
    """Zero, by a choice or by a product with the gradient."""
    return (gradient * 0).either(0)


@rule("hardtanh_backward", operands=4)
def _hardtanh_backward(gradient: Real, x: Real, low: Real, high: Real) -> Real:
    return where(_below(x, low) | _below(high, x), _no_slope(gradient), gradient.unrounded())


@rule("leaky_relu", "_prelu_kernel", operands=2)
def _leaky_relu(x: Real, slope: Real) -> Real:
    return where(x > 0, x.unrounded(), x * slope)


@rule("leaky_relu_backward", operands=3)
def _leaky_relu_backward(gradient: Real, x: Real, slope: Real, is_result: bool) -> Real:
    return where(_below(x, 0), gradient * slope, gradient.unrounded())


@rule("_prelu_kernel_backward", operands=3)
def _prelu_backward(gradient: Real, x: Real, slope: Real) -> tuple[Real, Real]:
    return _leaky_relu_backward(gradient, x, slope, False), where(x > 0, 0, x * gradient)


rule("sigmoid")(Real.sigmoid)


@rule("sigmoid_backward", operands=2)
def _sigmoid_backward(gradient: Real, y: Real) -> Real:
    return (gradient * (1 - y).held()).held() * y


@rule("tanh_backward", operands=2)
def _tanh_backward(gradient: Real, y: Real) -> Real:
    return gradient * (1 - y.square().held()).held()


rule("silu")(lambda x: _gated(x, x.sigmoid()))


@rule("silu_backward", operands=2)
def _silu_backward(gradient: Real, x: Real) -> Real:
    gate = x.sigmoid().held()
    return gradient * (gate * (1 + x * (1 - gate))).held()


_GELU_SLOPE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


@rule("gelu")
def _gelu(x: Real, approximate: str = "none") -> Real:
    result = x.apply("gelu_tanh" if approximate == "tanh" else "gelu_erf")
    # Φ(x) may be held in 16 bits. On the CPU, PyTorch gives NaN for inf.
    return where(x.equals(math.inf), x.either(math.nan), result.held().closed())


@rule("gelu_backward", operands=2)
def _gelu_backward(gradient: Real, x: Real, approximate: str = "none") -> Real:
    x = x.closed()
    if approximate == "tanh":
        inner = _GELU_SLOPE * x * (1 + _GELU_CUBIC * x.square())
        odd = inner.tanh().widened(1, units=24)  # For tanh by way of exp or of sigmoid.
        density = 0.5 * (1 - odd.square()) * _GELU_SLOPE * (1 + 3 * _GELU_CUBIC * x.square())
    else:
        # PyTorch's erf on the CPU is a polynomial with an absolute error of 1.5e-7, and rounds.
        odd = (x * math.sqrt(0.5)).apply("erf").widened(1, units=8)
        density = (-0.5 * x.square()).exp() * (1 / math.sqrt(2 * math.pi))
    return gradient * (0.5 * (1 + odd) + x * density).held()


@rule("elu")
def _elu(x: Real, alpha: float, scale: float, input_scale: float) -> Real:
    below = x.minimum(0) * input_scale
    curved = below.apply("elu") if input_scale > 0 else below.exp() - 1
    return where(x > 0, x * scale, curved * alpha * scale)


rule("celu")(lambda x, alpha: _elu(x, alpha, 1, 1 / alpha))


@rule("elu_backward")
def _elu_backward(
    gradient: Real, alpha: float, scale: float, input_scale: float, is_result: bool, x: Real
) -> Real:
    grown = (x.minimum(0) * input_scale).exp() * alpha * scale
    # From the stored result, the slope is y + alpha.
    result = x if is_result else (grown - alpha * scale).held()
    slope = (result + as_real(alpha * scale, x.dtype)) * input_scale
    return gradient * where(_below(x, 0), slope, scale)


@rule("softplus")
def _softplus(x: Real, beta: float, threshold: float) -> Real:
    scaled = x * beta
    smooth = scaled.apply("softplus") / beta
    # The default threshold is only there to avoid an overflow.
    return where(scaled > threshold, x.either(smooth) if threshold >= 20 else x, smooth)


@rule("softplus_backward", operands=2)
def _softplus_backward(gradient: Real, x: Real, beta: float, threshold: float) -> Real:
    scaled = x * beta
    smooth = scaled.sigmoid().held()
    return gradient * where(scaled > threshold, smooth.either(1) if threshold >= 20 else 1, smooth)


rule("mish")(lambda x: _gated(x, x.apply("softplus").held().tanh()))


@rule("mish_backward", operands=2)
def _mish_backward(gradient: Real, x: Real) -> Real:
    gate = x.apply("softplus").tanh()
    return gradient * (gate + x * x.sigmoid() * (1 - gate.square())).held()


def _hard_gate(x: Real) -> Real:
    # Written as x/6 + 1/2, it cancels.
    return ((x + 3).held() / 6).widened(1, units=2).maximum(0).minimum(1)


rule("hardsigmoid")(lambda x: open_for_nan(x, _hard_gate(x)))
# PyTorch multiplies by 6 and divides by it, even where the gate is 1.
rule("hardswish")(lambda x: _gated(x, _hard_gate(x) * Real.constant(1, x.dtype, units=6)))


@rule("hardsigmoid_backward", operands=2)
def _hardsigmoid_backward(gradient: Real, x: Real) -> Real:
    return where(_below(abs(x), 3), gradient * as_real(1 / 6, x.dtype), _no_slope(gradient))


@rule("hardswish_backward", operands=2)
def _hardswish_backward(gradient: Real, x: Real) -> Real:
    slope = where(_below(x, -3), 0, where(_below(x, 3), (x / 3 + 0.5).held(), 1))
    return open_for_nan(x, (gradient * slope).either(where(x < -3, 0, gradient * slope)))


@rule("hardshrink", operands=2)
def _hardshrink(x: Real, width: Real) -> Real:
    return open_for_nan(x, where(abs(x) <= width, 0, x.unrounded()))


@rule("softshrink", operands=2)
def _softshrink(x: Real, width: Real) -> Real:
    return open_for_nan(x, where(x > width, x - width, where(x < -width, x + width, 0)))


@rule("hardshrink_backward", "softshrink_backward", operands=3)
def _shrink_backward(gradient: Real, x: Real, width: Real) -> Real:
    return where(_below(abs(x), width), _no_slope(gradient), gradient.unrounded())


@rule("log_sigmoid_forward")
def _log_sigmoid(x: Real) -> tuple[Real, Real]:
    return -(-x).apply("softplus"), x.anything()


@rule("log_sigmoid_backward", operands=2)
def _log_sigmoid_backward(gradient: Real, x: Real, buffer: Real) -> Real:
    # On the CPU, PyTorch has kept exp(-|x|) in the tensor's type.
    small = (-abs(x)).exp().held()
    share = small / (1 + small)
    return gradient * where(x < 0, 1 - share, share).either(1 - x.sigmoid()).held()


def _halves(x: Real, dim: int) -> tuple[Real, Real]:
    first, second = x.handles.tensor_split(2, dim)
    return x.like(first), x.like(second)


@rule("glu")
def _glu(x: Real, dim: int) -> Real:
    value, gate = _halves(x, dim)
    return value * gate.sigmoid().held()


@rule("glu_backward", operands=2)
def _glu_backward(gradient: Real, x: Real, dim: int) -> Real:
    value, gate = _halves(x, dim)
    share = gate.sigmoid().held()
    parts = gradient * share, _sigmoid_backward((gradient * value).held(), share)
    return x.like(torch.cat([part.handles for part in parts], dim))
