#pragma once

#include "warpcheck/contract.hpp"

namespace warpcheck::generate {

/// A few shapes of every kind, for all the properties of a contract whose kernels are compiled anew
/// for each shape. They do not depend on its name, so a backward pass gets those of its forward
/// pass. The first are of middling size, round and ragged.
std::vector<Sizes> shape_pool(const Contract& contract, std::int64_t max_cost, std::uint64_t seed);

}  // namespace warpcheck::generate
