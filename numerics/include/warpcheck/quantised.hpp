#pragma once

// Tensors that are stored as codes, with a scale for each block of them.

#include <limits>

#include "warpcheck/array.hpp"

namespace warpcheck {

/// The elements that share a scale, over the last two axes. The last blocks may be cut short.
struct ScaleBlock {
  static constexpr Index kAll = std::numeric_limits<std::int32_t>::max();

  Index rows = 1, cols = kAll;
  /// The scales lie in tiles of 128 rows by 4, as tensor cores read those of MX and NVFP4: padded
  /// to whole tiles, and within a tile by row % 32, then row / 32, then column.
  bool tiled = false;

  static constexpr ScaleBlock tensor() { return {kAll, kAll}; }
  static constexpr ScaleBlock row() { return {1, kAll}; }
  static constexpr ScaleBlock mx(bool tiled = false) { return {1, 32, tiled}; }
  static constexpr ScaleBlock nvfp4(bool tiled = false) { return {1, 16, tiled}; }
};

namespace detail {
/// Which scale each element of an array has. Throws ContractError unless that takes `count` scales.
std::vector<Index> scale_positions(const Shape& shape, ScaleBlock block, Index count);
/// The shape of the scales, as they lie.
Shape scale_shape(const Shape& shape, ScaleBlock block);
}  // namespace detail

/// The scale of each element of an array of that shape. Only the order of `scales` matters.
template <typename S>
ArrayOf<S> expand_scales(const ArrayOf<S>& scales, const Shape& shape, ScaleBlock block) {
  const Matrix<S> from = scales.matrix();
  const std::vector<Index> positions = detail::scale_positions(shape, block, from.size());
  Matrix<S> expanded(1, std::ssize(positions));
  for (Index k = 0; k < expanded.size(); ++k) expanded(k) = from(positions[k]);
  return {std::move(expanded), shape};
}

/// Codes, real or integer, times their scales. A kernel may apply a scale to a block's sum instead.
template <typename Code, typename S>
ArrayOf<S> dequantise(const ArrayOf<Code>& codes, const ArrayOf<S>& scales, ScaleBlock block) {
  const ArrayOf<S> expanded = expand_scales(scales, codes.shape(), block);
  if constexpr (std::is_same_v<Code, S>)
    return codes * expanded;
  else
    return codes.template as<S>() * expanded;
}

/// The greatest magnitude in each block, laid out as its scales are; 0 in the padding of tiles.
template <typename S>
ArrayOf<S> block_absmax(const ArrayOf<S>& x, ScaleBlock block) {
  const Shape shape = detail::scale_shape(x.shape(), block);
  const Matrix<S> sizes = x.abs().matrix();
  Matrix<S> most = Matrix<S>::Zero(1, detail::Layout::dense(shape).count());
  for (Index k = 0; const Index at : detail::scale_positions(x.shape(), block, most.size()))
    most(at) = maximum(most(at), sizes(k++));
  return {std::move(most), shape};
}

}  // namespace warpcheck
