#include <algorithm>

#include "numerics/scalars.hpp"
#include "warpcheck/array.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {
namespace {

/// For each output position and each tap, the input position under it; −1 in the padding. Adds the
/// output's spatial sizes to `shape`.
Integers taps_of(const Shape& image, const Shape& kernel, const ConvolutionOptions& options,
                 Shape& shape) {
  Integers taps = Integers::Zero(1, 1);
  for (std::size_t axis = 2; axis < image.size(); ++axis) {
    const auto option = [&](const Shape& values, Index least) {
      if ((values.size() != 1 && values.size() != image.size() - 2) ||
          std::ranges::min(values) < least)
        throw ContractError("a convolution's options need one valid entry, or one for each axis");
      return values[values.size() == 1 ? 0 : axis - 2];
    };
    const Index stride = option(options.stride, 1), dilation = option(options.dilation, 1);
    const Index before = option(options.padding, 0),
                after = options.padding_end.empty() ? before : option(options.padding_end, 0);
    const Index width = kernel[axis],
                room = image[axis] + before + after - dilation * (width - 1) - 1;
    const Index size = shape.emplace_back(room < 0 ? 0 : room / stride + 1);
    Integers more(taps.rows() * size, taps.cols() * width);
    for (Index row = 0; row < more.rows(); ++row) {
      for (Index col = 0; col < more.cols(); ++col) {
        const Index outer = taps(row / size, col / width),
                    at = row % size * stride + col % width * dilation - before;
        more(row, col) = outer < 0 || at < 0 || at >= image[axis] ? -1 : outer * image[axis] + at;
      }
    }
    taps.swap(more);
  }
  return taps;
}

/// Padding may be skipped or multiplied, which differs beside a weight that is not finite.
template <typename S>
void excuse_padding(const Matrix<S>& filters, const Integers& taps, Matrix<S>& results) {
  for (Index k = 0; k < filters.size(); ++k) {
    if (scalars::is_finite(filters(k))) continue;
    for (Index at = 0; at < taps.rows(); ++at) {
      S& result = results(k / filters.cols(), at);
      if (taps(at, k % taps.cols()) < 0) result = unspecified(result);
    }
  }
}

}  // namespace

template <typename S>
ArrayOf<S> convolution(const ArrayOf<S>& x, const ArrayOf<S>& weights,
                       const ConvolutionOptions& options) {
  const Index groups = options.groups;
  if (x.rank() < 3 || weights.rank() != x.rank() || groups < 1 || weights.size(0) % groups != 0 ||
      weights.size(1) * groups != x.size(1)) {
    throw ContractError(
        "a convolution takes [batch, channels, ...] and [filters, channels / groups, ...]");
  }
  Shape shape{x.size(0), weights.size(0)};
  const Integers taps = taps_of(x.shape(), weights.shape(), options, shape);
  const Index channels = weights.size(1), count = weights.size(0) / groups,
              depth = channels * taps.cols(),
              area = detail::Layout::dense({x.shape().begin() + 2, x.shape().end()}).count();
  const Matrix<S> images = x.matrix(), all = weights.reshape({weights.size(0), depth}).matrix();
  Matrix<S> results(x.size(0) * weights.size(0), taps.rows()), patches(depth, taps.rows());
  for (Index part = 0; part < x.size(0) * groups; ++part) {
    for (Index row = 0; row < depth; ++row) {
      for (Index at = 0; at < taps.rows(); ++at) {
        const Index tap = taps(at, row % taps.cols());
        patches(row, at) =
            tap < 0 ? S(0) : images((part * channels + row / taps.cols()) * area + tap);
      }
    }
    const Matrix<S> filters = all.middleRows(part % groups * count, count);
    Matrix<S> product = matmul(filters, patches);
    excuse_padding(filters, taps, product);
    results.middleRows(part * count, count) = product;
  }
  return {std::move(results), std::move(shape)};
}

template ArrayOf<double> convolution(const ArrayOf<double>&, const ArrayOf<double>&,
                                     const ConvolutionOptions&);
template ArrayOf<Bounded> convolution(const ArrayOf<Bounded>&, const ArrayOf<Bounded>&,
                                      const ConvolutionOptions&);
template ArrayOf<Dual> convolution(const ArrayOf<Dual>&, const ArrayOf<Dual>&,
                                   const ConvolutionOptions&);

}  // namespace warpcheck
