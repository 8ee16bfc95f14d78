"""RMS, layer, group and batch normalisation, as kernels compute them.

In 16 bits a kernel may round the normalised value, and its product with the weight. Backward it may
also round the upstream gradient's products, and read statistics that were stored in 16 bits.
"""

from collections.abc import Sequence
from typing import Any

from ..casts import as_real
from ..reals import Operand, Real, roundoff
from ..registry import rule
from .reductions import Moments

Gradients = tuple[Real | None, Real | None, Real | None]


def _affine(normalised: Real, weight: Real | None, bias: Real | None) -> Real:
    result = normalised if weight is None else normalised.held() * weight
    # Kernels fold the mean into the bias, which then rounds too.
    result = result if bias is None else result.held() + bias.widened(bias, units=1)
    return result.apply("any_non_finite")


def _gradients(
    upstream: Real,
    normalised: Real,
    scale: Real,
    weight: Real | None,
    dims: Sequence[int],
    is_centred: bool,
) -> tuple[Real, Real]:
    """That of the input, and the terms of that of the weight."""
    normalised = normalised.held().closed()
    weighted = upstream if weight is None else (upstream * weight).held().closed()
    along = (weighted * normalised).held().mean(dims).held().closed()
    rest = weighted - normalised * along
    if is_centred:
        rest = rest - weighted.mean(dims).held().closed()
    return (rest * scale).apply("any_non_finite"), (upstream * normalised).held()


class RootMeanSquare:
    def __init__(self, x: Real, dims: Sequence[int], weight: Real | None, eps: float) -> None:
        self.dims, self.weight = dims, weight
        self.scale = (x.square().mean(dims) + eps).rsqrt()
        self.normalised = x * self.scale

    def output(self) -> Real:
        return _affine(self.normalised, self.weight, None)

    def gradients(self, upstream: Real) -> tuple[Real, Real | None]:
        weight = self.weight
        of_x, terms = _gradients(upstream, self.normalised, self.scale, weight, self.dims, False)
        return of_x, None if weight is None else terms.sum_to(weight.shape)


def _standardised(x: Real, dims: Sequence[int], eps: Operand) -> tuple[Moments, Real]:
    moments = Moments(x, dims)
    return moments, (moments.variance() + eps).rsqrt()


def _centred_gradients(
    upstream: Real,
    x: Real,
    mean: Real,
    scale: Real,
    weight: Real | None,
    dims: Sequence[int],
    shape: Sequence[int],
    wanted: Sequence[bool],
) -> Gradients:
    """`shape` is that of the weight and the bias."""
    mean, scale = mean.held(x.dtype), scale.held(x.dtype)
    normalised = (x - mean).closed() * scale
    of_x, terms = _gradients(upstream, normalised, scale, weight, dims, True)
    return (
        of_x,
        terms.sum_to(shape).apply("any_non_finite") if wanted[1] else None,
        upstream.sum_to(shape) if wanted[2] else None,
    )


@rule("native_layer_norm")
def _layer_norm(
    x: Real, shape: list[int], weight: Real | None, bias: Real | None, eps: float
) -> tuple[Real, Real, Real]:
    moments, scale = _standardised(x, range(-len(shape), 0), eps)
    return _affine(moments.deviations * scale, weight, bias), moments.mean, scale


@rule("native_layer_norm_backward", operands=0)
def _layer_norm_backward(
    upstream: Real,
    x: Real,
    shape: list[int],
    mean: Real,
    scale: Real,
    weight: Real | None,
    bias: Real | None,
    wanted: list[bool],
) -> Gradients:
    dims = range(-len(shape), 0)
    return _centred_gradients(upstream, x, mean, scale, weight, dims, shape, wanted)


def _reshaped(x: Real | None, shape: Sequence[int]) -> Real | None:
    return None if x is None else x.reshape(shape)


@rule("native_group_norm")
def _group_norm(
    x: Real,
    weight: Real | None,
    bias: Real | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> tuple[Real, Real, Real]:
    shape = [groups, channels // groups, 1]
    x = x.reshape([batch, *shape[:2], area])
    # On a GPU, PyTorch has eps, the mean and the scale in x's type before it uses them.
    moments, scale = _standardised(x, [2, 3], as_real(eps, x.dtype))
    normalised = (x - moments.mean.held()).closed() * scale.held()
    output = _affine(normalised, _reshaped(weight, shape), _reshaped(bias, shape))
    return output, moments.mean, scale


@rule("native_group_norm_backward", operands=0)
def _group_norm_backward(
    upstream: Real,
    x: Real,
    mean: Real,
    scale: Real,
    weight: Real | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    wanted: list[bool],
) -> Gradients:
    shape = [groups, channels // groups, 1]
    upstream, x = (t.reshape([batch, *shape[:2], area]) for t in (upstream, x))
    mean, scale = (t.reshape([batch, groups, 1, 1]) for t in (mean, scale))
    weight = _reshaped(weight, shape)
    return _centred_gradients(upstream, x, mean, scale, weight, [2, 3], shape, wanted)


def _per_channel(x: Real) -> tuple[list[int], list[int]]:
    """The shape of what each channel has one of, and the other axes."""
    return [x.shape[1]] + [1] * (x.ndim - 2), [0, *range(2, x.ndim)]


def _update(running: Real | None, latest: Real, momentum: float) -> None:
    if running is not None:
        rate = as_real(momentum, running.dtype)
        kept = (running * (1 - rate).held()).held()
        added = (rate * latest.reshape(running.shape).held(running.dtype)).held()
        running.handles.copy_((kept + added).held().handles)


def _with_running_statistics(x: Real, mean: Real, variance: Real, eps: float) -> tuple[Real, Real]:
    """The normalised values and their scale."""
    shape = _per_channel(x)[0]
    mean, scale = mean.reshape(shape), (variance.reshape(shape) + eps).held().rsqrt().held()
    # Kernels fold the mean into the bias.
    return (x - mean).widened(mean, units=8) * scale, scale


@rule("native_batch_norm", "_native_batch_norm_legit.default")
def _batch_norm(
    x: Real,
    weight: Real | None,
    bias: Real | None,
    running_mean: Any,
    running_variance: Any,
    is_training: bool,
    momentum: float,
    eps: float,
) -> tuple[Real, Real, Real]:
    shape, dims = _per_channel(x)
    weight, bias = _reshaped(weight, shape), _reshaped(bias, shape)
    if not is_training:
        normalised = _with_running_statistics(x, running_mean, running_variance, eps)[0]
        return _affine(normalised, weight, bias), x.anything(), x.anything()
    moments = Moments(x, dims)
    # On the CPU, PyTorch stores the mean in x's type before it takes the deviations, and then the
    # sum of their squares.
    variance, unit = moments.variance(), roundoff(x.dtype)
    shift = (moments.mean * unit).square() + variance * unit
    scale = (variance.widened(shift) + eps).rsqrt()
    _update(running_mean, moments.mean, momentum)
    if running_variance is not None:
        _update(running_variance, moments.variance(1).widened(2 * shift), momentum)
    normalised = (x - moments.mean.held()).closed() * scale.held()
    return _affine(normalised, weight, bias), moments.mean, scale


rule("_native_batch_norm_legit.no_stats")(
    lambda x, weight, bias, *options: _batch_norm(x, weight, bias, None, None, *options)
)


@rule("native_batch_norm_backward", operands=0)
def _batch_norm_backward(
    upstream: Real,
    x: Real,
    weight: Real | None,
    running_mean: Real,
    running_variance: Real,
    mean: Real,
    scale: Real,
    is_training: bool,
    eps: float,
    wanted: list[bool],
) -> Gradients:
    shape, dims = _per_channel(x)
    weight = _reshaped(weight, shape)
    if is_training:
        mean, scale = mean.reshape(shape), scale.reshape(shape)
        return _centred_gradients(upstream, x, mean, scale, weight, dims, shape, wanted)
    normalised, scale = _with_running_statistics(x, running_mean, running_variance, eps)
    of_weight = (upstream * normalised.held()).held().sum_to(shape).apply("any_non_finite")
    return _affine(upstream * scale, weight, None), of_weight, upstream.sum_to(shape)
