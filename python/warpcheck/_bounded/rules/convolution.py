"""Convolutions, as matrix products over windows. Winograd's method and FFTs are not covered."""

import math
from collections.abc import Sequence

from ..reals import Real
from ..registry import rule
from .products import refuse_autocast
from .windows import Windows, per_axis


class _Convolution:
    """The three products of a convolution from a `wide` tensor [batch, channels, ...] to a `narrow`
    one [batch, filters, ...]. A transposed convolution goes the other way."""

    def __init__(
        self,
        wide: Sequence[int],
        narrow: Sequence[int],
        weight: Real,
        options: Sequence[Sequence[int]],
        groups: int,
    ) -> None:
        refuse_autocast()
        self.wide, self.narrow, self.groups = wide, narrow, groups
        self.windows = Windows.sliding(wide[2:], narrow[2:], weight.shape[2:], *options)
        self.filters, self.depth = weight.shape[0] // groups, math.prod(weight.shape[1:])
        self.weight = weight.reshape([groups, self.filters, self.depth])
        self.count = math.prod(narrow[2:])

    def _columns(self, x: Real) -> Real:
        """[groups, depth, batch · windows]"""
        windows = self.windows.gather(x.handles, x.skipped().handles).permute(1, 3, 0, 2)
        return x.like(windows.reshape(self.groups, self.depth, self.wide[0] * self.count))

    def _rows(self, y: Real) -> Real:
        """[groups, filters, batch · windows]"""
        rows = y.handles.transpose(0, 1)
        return y.like(rows.reshape(self.groups, self.filters, self.wide[0] * self.count))

    def narrowed(self, x: Real) -> Real:
        product = (self.weight @ self._columns(x)).handles
        return x.like(
            product.view(self.narrow[1], self.narrow[0], *self.narrow[2:]).transpose(0, 1)
        )

    def widened(self, y: Real) -> Real:
        places = self.windows.places_in(self.wide[:2]).permute(1, 3, 0, 2)
        columns = (self.weight.transposed() @ self._rows(y)).reshape(places.shape)
        # A kernel that gathers multiplies the weights by padding too.
        padding = (self.weight.sum() * y.skipped()).reshape([]).either(0)
        return columns.summed_into(places, self.wide) + padding

    def of_weight(self, x: Real, y: Real) -> Real:
        return self._rows(y) @ self._columns(x).transposed()


@rule("convolution", operands=3)
def _convolution(
    x: Real,
    weight: Real,
    bias: Real | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    extra: list[int],
    groups: int,
) -> Real:
    rank = x.ndim - 2
    options = (stride, padding, dilation)
    axes = zip(
        x.shape[2:], weight.shape[2:], *(per_axis(o, rank) for o in (*options, extra)), strict=True
    )
    if is_transposed:
        sizes = [(n - 1) * s - 2 * p + d * (k - 1) + 1 + e for n, k, s, p, d, e in axes]
        shape = [x.shape[0], weight.shape[1] * groups, *sizes]
        result = _Convolution(shape, x.shape, weight, options, groups).widened(x)
    else:
        sizes = [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d, _ in axes]
        shape = [x.shape[0], weight.shape[0], *sizes]
        result = _Convolution(x.shape, shape, weight, options, groups).narrowed(x)
    # cuDNN stores the product before the bias is added.
    return result if bias is None else result.held() + bias.reshape([shape[1]] + [1] * rank)


@rule("convolution_backward", operands=3)
def _convolution_backward(
    upstream: Real,
    x: Real,
    weight: Real,
    bias_shape: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    extra: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Real | None, Real | None, Real | None]:
    wide, narrow = (upstream, x) if is_transposed else (x, upstream)
    products = _Convolution(wide.shape, narrow.shape, weight, (stride, padding, dilation), groups)
    back = products.narrowed if is_transposed else products.widened
    return (
        back(upstream) if wanted[0] else None,
        products.of_weight(wide, narrow) if wanted[1] else None,
        upstream.sum([0, *range(2, x.ndim)]) if wanted[2] else None,
    )
