#pragma once

#include <optional>

#include "warpcheck/handles.hpp"
#include "warpcheck/matrix.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck::oracles {

/// Whether each row of `chosen` lists the best of that row of `keys`, best first: equal keys by
/// index, NaN last. Keys within each other's bounds may come in either order.
std::optional<Failure> judge_ranking(const TensorSpec& tensor, const Integers& chosen,
                                     const Matrix<Bounded>& keys);

}  // namespace warpcheck::oracles
