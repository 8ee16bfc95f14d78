#include "warpcheck/quantised.hpp"

#include <fmt/format.h>

#include "warpcheck/errors.hpp"

namespace warpcheck::detail {
namespace {

constexpr Index kTileRows = 128, kTileCols = 4, kRowsInTurn = 32;

Index rows_of(const Shape& shape) { return shape.size() < 2 ? 1 : shape[shape.size() - 2]; }

}  // namespace

Shape scale_shape(const Shape& shape, ScaleBlock block) {
  if (shape.empty() || block.rows < 1 || block.cols < 1)
    throw ContractError("scales need an array with axes, and blocks of at least one element");
  const auto blocks = [&](Index size, Index each, Index tile) {
    const Index count = each == ScaleBlock::kAll ? 1 : (size + each - 1) / each;
    return block.tiled ? (count + tile - 1) / tile * tile : count;
  };
  Shape scales(shape.begin(), shape.end() - std::min<Index>(std::ssize(shape), 2));
  if (shape.size() > 1 || block.tiled)
    scales.push_back(blocks(rows_of(shape), block.rows, kTileRows));
  scales.push_back(blocks(shape.back(), block.cols, kTileCols));
  return scales;
}

std::vector<Index> scale_positions(const Shape& shape, ScaleBlock block, Index count) {
  const Shape scales = scale_shape(shape, block);
  std::vector<Index> positions(Layout::dense(shape).count());
  // One scale for a whole tensor also serves every matrix in it.
  if (count == 1 && block.rows == ScaleBlock::kAll && block.cols == ScaleBlock::kAll)
    return positions;
  if (count != Layout::dense(scales).count()) {
    throw ContractError(fmt::format("an array of shape [{}] needs [{}] scales, and is given {}",
                                    fmt::join(shape, ","), fmt::join(scales, ","), count));
  }
  const Index cols = shape.back(), rows = rows_of(shape), across = scales.back();
  for (Index k = 0; k < std::ssize(positions); ++k) {
    const Index row = k / cols % rows / block.rows, col = k % cols / block.cols;
    const Index turn =
        row % kRowsInTurn * (kTileRows / kRowsInTurn) + row % kTileRows / kRowsInTurn;
    positions[k] =
        k / cols / rows * rows_of(scales) * across +
        (block.tiled ? row / kTileRows * kTileRows * across +
                           (col / kTileCols * kTileRows + turn) * kTileCols + col % kTileCols
                     : row * across + col);
  }
  return positions;
}

}  // namespace warpcheck::detail
