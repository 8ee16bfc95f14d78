#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "warpcheck/case.hpp"

namespace warpcheck {

/// Calls `visit(k, value)` for each element of a real view of `data`. A dense view is widened a
/// piece at a time, which vectorises.
void for_each_real(DType type, const View& view, const std::byte* data, auto visit) {
  if (!view.is_dense()) {
    return view.for_each(
        [&](std::int64_t k, std::int64_t at) { visit(k, load_real(type, data, at)); });
  }
  std::array<double, 512> piece;
  for (std::int64_t first = 0, total = view.count(); first < total; first += std::ssize(piece)) {
    const std::span<double> values(piece.data(), std::min(std::ssize(piece), total - first));
    load_reals(type, data, view.offset + first, values);
    for (std::int64_t k = 0; k < std::ssize(values); ++k) visit(first + k, values[k]);
  }
}

}  // namespace warpcheck
