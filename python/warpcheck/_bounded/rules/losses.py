"""Losses and their gradients. In 16 bits, each element's loss and their sum may be rounded."""

import torch

from ..casts import as_real
from ..integers import Whole
from ..reals import Real, where
from ..registry import rule

_NONE, _MEAN = 0, 1


def _reduced(losses: Real, reduction: int) -> Real:
    if reduction == _NONE:
        return losses
    total = losses.held().sum()
    return _averaged(total, losses.count(None)) if reduction == _MEAN else total


def _averaged(total: Real, count: Real | int) -> Real:
    """A sum that float16 cannot hold is no excuse: the mean is then taken in float32."""
    return (total / count).held().closed()


def _spread(gradient: Real, slopes: Real, reduction: int) -> Real:
    """The gradient of `_reduced`."""
    slopes = slopes.held()
    if reduction != _MEAN:
        return gradient * slopes
    # The orders differ in what becomes a float16 subnormal.
    share = slopes.lift(slopes.count(None)).reciprocal().held()
    first, last = (gradient * share).held() * slopes, (slopes * share).held() * gradient
    return first.either(last).either((gradient * slopes).held() * share)


@rule("mse_loss", operands=2)
def _mse(x: Real, target: Real, reduction: int) -> Real:
    return _reduced((x - target).held().square(), reduction)


@rule("mse_loss_backward", operands=3)
def _mse_backward(gradient: Real, x: Real, target: Real, reduction: int) -> Real:
    return _spread(gradient, (x - target).held() * 2, reduction)


@rule("smooth_l1_loss", operands=2)
def _smooth_l1(x: Real, target: Real, reduction: int, beta: float) -> Real:
    size, width = abs((x - target).held()), as_real(beta, x.dtype)
    curved = (0.5 * size.square()).held() / width
    return _reduced(where(size < width, curved, size - 0.5 * width), reduction)


@rule("smooth_l1_loss_backward", operands=3)
def _smooth_l1_backward(gradient: Real, x: Real, target: Real, reduction: int, beta: float) -> Real:
    difference = (x - target).held()
    if beta == 0:
        sign = where(difference.compare("lt", 0, opens_ties=True), x.lift(-1), 1)
        return _spread(gradient, where(difference.equals(0), x.anything(), sign), reduction)
    slopes = (difference / as_real(beta, x.dtype)).maximum(-1).minimum(1)
    return _spread(gradient, slopes.held().closed(), reduction)


@rule("huber_loss", operands=2)
def _huber(x: Real, target: Real, reduction: int, delta: float) -> Real:
    size, width = abs((x - target).held()), as_real(delta, x.dtype)
    straight = width * (size - 0.5 * width).held()
    return _reduced(where(size < width, 0.5 * size.square(), straight), reduction)


@rule("huber_loss_backward", operands=3)
def _huber_backward(gradient: Real, x: Real, target: Real, reduction: int, delta: float) -> Real:
    width = as_real(delta, x.dtype)
    return _spread(gradient, (x - target).held().maximum(-width).minimum(width), reduction)


@rule("soft_margin_loss", operands=2)
def _soft_margin(x: Real, target: Real, reduction: int) -> Real:
    odds = (-(x * target).held()).exp().held()
    return _reduced(odds.apply("log1p").either((1 + odds).log()), reduction)


@rule("soft_margin_loss_backward", operands=3)
def _soft_margin_backward(gradient: Real, x: Real, target: Real, reduction: int) -> Real:
    odds = (-(x * target).held()).exp().held()
    pull, total = (-(target * odds).held()).held(), (1 + odds).held()
    # PyTorch takes the mean before it divides.
    own = (_spread(x.lift(1), pull, reduction).held() / total).held() * gradient
    return own.either(_spread(gradient, pull / total, reduction))


def _weighted(losses: Real, weight: Real | None) -> Real:
    return losses if weight is None else losses.held() * weight


@rule("binary_cross_entropy", operands=3)
def _binary(x: Real, target: Real, weight: Real | None, reduction: int) -> Real:
    # PyTorch stops each logarithm at -100.
    hit, miss = (p.log().maximum(-100).held() for p in (x, (1 - x).held()))
    losses = ((target - 1).held() * miss).held() - (target * hit).held()
    return _reduced(_weighted(losses, weight), reduction)


@rule("binary_cross_entropy_backward", operands=4)
def _binary_backward(
    gradient: Real, x: Real, target: Real, weight: Real | None, reduction: int
) -> Real:
    spread = ((1 - x).held() * x).held().maximum(1e-12)
    slopes = ((x - target).held() / spread).held()
    scaled = (gradient * slopes).either((gradient * (x - target).held()).held() / spread)
    return _spread(x.lift(1), _weighted(scaled, weight), reduction)


@rule("binary_cross_entropy_with_logits", operands=4)
def _binary_with_logits(
    x: Real, target: Real, weight: Real | None, positive: Real | None, reduction: int
) -> Real:
    surprise = (-x).apply("softplus").held()
    if positive is not None:
        surprise = (surprise * (((positive - 1).held() * target).held() + 1).held()).held()
    losses = ((1 - target).held() * x).held() + surprise
    # As max(x, 0) - x·target + log(1 + exp(-|x|)), it cancels.
    return _reduced(_weighted(losses.widened(x, units=4), weight), reduction)


class _Targets:
    """The class that each element of a likelihood loss picks, and its weight."""

    def __init__(self, x: Real, target: Whole, weight: Real | None, ignored: int) -> None:
        classes = target.decided().long()
        self.dim = min(1, x.ndim - 1)
        classes = classes.reshape([1 if d == self.dim else n for d, n in enumerate(x.shape)])
        self.counts = Whole.of(classes != ignored)
        self.classes = classes.masked_fill(classes == ignored, 0)
        self.weights = x.lift(1) if weight is None else x.like(weight.handles[self.classes])
        self.total = where(self.counts, self.weights, 0).sum()


@rule("nll_loss_forward", "nll_loss2d_forward")
def _likelihood(
    x: Real, target: Whole, weight: Real | None, reduction: int, ignored: int
) -> tuple[Real, Real]:
    targets = _Targets(x, target, weight, ignored)
    picked = x.like(x.handles.gather(targets.dim, targets.classes))
    if reduction == _NONE and weight is None:
        picked = picked.unrounded()
    losses = where(targets.counts, -(picked * targets.weights), 0)
    if reduction != _MEAN:
        return _reduced(losses, reduction), targets.total
    mean = _averaged(losses.held().sum(), _held_count(targets.total))
    # With every target ignored, PyTorch gives NaN and fused kernels give 0.
    return where(targets.total.equals(0), x.anything(), mean), targets.total


def _held_count(total: Real) -> Real:
    is_in_range = total.closed() < torch.finfo(total.dtype).max
    return where(is_in_range, total.held(), total)


@rule("nll_loss_backward", "nll_loss2d_backward", operands=2)
def _likelihood_backward(
    gradient: Real,
    x: Real,
    target: Whole,
    weight: Real | None,
    reduction: int,
    ignored: int,
    total: Real,
) -> Real:
    targets = _Targets(x, target, weight, ignored)
    if reduction == _NONE:
        gradient = gradient.reshape(targets.classes.shape)
    if reduction == _MEAN:
        gradient = (gradient / _held_count(total.unrounded())).held()
    slopes = where(targets.counts, -(gradient * targets.weights), 0)
    return x.like(torch.zeros_like(x.handles).scatter(targets.dim, targets.classes, slopes.handles))
