#pragma once

// Operations along the last axis. Each adds its results to the arena in row-major order.

#include <string_view>

#include "handles.hpp"

namespace warpcheck::numbers {

/// "sum", "prod" or "max" of each row of a matrix. A `running` one gives every prefix.
void fold(Arena& arena, std::string_view function, const Handles& rows, bool running);

/// For each row of a matrix, its softmax and then its log-sum-exp.
void normalise(Arena& arena, const Handles& rows);

/// Of [batch, m, k] and [batch, k, n].
void multiply_batches(Arena& arena, const Handles& left, const Handles& right);

/// For operands (place, term): `count` sums, each of the terms that name it. A negative place
/// drops its term.
void sum_by_place(Arena& arena, std::span<const Handles> operands, std::int64_t count);

}  // namespace warpcheck::numbers
