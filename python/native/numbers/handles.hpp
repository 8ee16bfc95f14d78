#pragma once

// Strided tensors of handles, and the walk over several that broadcast.

#include <array>
#include <span>
#include <stdexcept>
#include <vector>

#include "arena.hpp"

namespace warpcheck::numbers {

using Sizes = std::vector<std::int64_t>;

struct Handles {
  const Handle* data;
  Sizes shape, strides;
};

/// Throws if they do not broadcast.
inline Sizes common_shape(std::span<const Handles> operands) {
  Sizes common;
  for (const Handles& operand : operands) {
    if (operand.shape.size() > common.size())
      common.insert(common.begin(), operand.shape.size() - common.size(), 1);
    auto size = common.end() - std::ssize(operand.shape);
    for (const std::int64_t own : operand.shape) {
      if (*size == 1) *size = own;
      if (own != 1 && own != *size) throw std::invalid_argument("the shapes do not broadcast");
      ++size;
    }
  }
  return common;
}

/// Calls `visit` with the `N` handles of each element of the common shape, in row-major order.
template <std::size_t N>
void for_each(std::span<const Handles> operands, auto visit) {
  if (operands.size() != N) throw std::invalid_argument("the number of operands is wrong");
  struct Axis {
    std::int64_t size = 1, index = 0;
    std::array<std::int64_t, N> strides{};
  };
  const Sizes shape = common_shape(operands);
  std::vector<Axis> axes;  // The innermost first.
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    Axis axis{.size = shape[shape.size() - back]};
    if (axis.size == 0) return;
    for (std::size_t k = 0; k < N; ++k) {
      const std::size_t rank = operands[k].shape.size();
      if (back <= rank && operands[k].shape[rank - back] != 1)
        axis.strides[k] = operands[k].strides[rank - back];
    }
    if (axis.size != 1) axes.push_back(axis);
  }
  if (axes.empty()) axes.emplace_back();
  const Axis inner = axes.front();
  std::array<std::int64_t, N> offsets{};
  for (auto axis = axes.begin(); axis != axes.end();) {
    for (std::int64_t i = 0; i < inner.size; ++i) {
      std::array<Handle, N> handles;
      for (std::size_t k = 0; k < N; ++k)
        handles[k] = operands[k].data[offsets[k] + i * inner.strides[k]];
      visit(handles);
    }
    for (axis = axes.begin() + 1; axis != axes.end(); ++axis) {
      const bool wraps = ++axis->index == axis->size;
      for (std::size_t k = 0; k < N; ++k)
        offsets[k] += axis->strides[k] * (wraps ? 1 - axis->size : 1);
      if (!wraps) break;
      axis->index = 0;
    }
  }
}

}  // namespace warpcheck::numbers
