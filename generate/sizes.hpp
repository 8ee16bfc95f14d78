#pragma once

#include <optional>

#include "warpcheck/contract.hpp"

namespace warpcheck::generate {

/// The sizes where kernels break, ascending: 0 to 9, primes, multiples of 32, powers of two ±1.
const std::vector<std::int64_t>& edge_sizes();

/// The nearest sizes that meet the contract's constraints, and its core if asked.
std::optional<Sizes> repaired(const Contract& contract, Sizes sizes, bool in_core);

/// The nearest valid sizes with the one at `index` 0, if the contract has any.
std::optional<Sizes> emptied(const Contract& contract, Sizes sizes, std::size_t index);

/// Every size as near to `value` as it may be, but for one that is pinned.
std::optional<Sizes> uniform_sizes(const Contract& contract, std::int64_t value, bool in_core,
                                   int pinned = -1, std::int64_t pinned_value = 0);

/// Each size that has a greatest value, in the core or at all, at that value beside small others.
std::vector<Sizes> corner_sizes(const Contract& contract);

/// Each axis at each of the values that it may have within the cost, beside small others.
std::vector<Sizes> each_axis_at(const Contract& contract, const std::vector<std::int64_t>& values,
                                std::int64_t max_cost);

/// All axes at once as large as the cost allows: at a power of two, just past one, and at the most.
std::vector<Sizes> largest_uniform_sizes(const Contract& contract, std::int64_t max_cost);

/// Cuts sizes, in an order that `seed` picks, until the cost is within the limit or cannot fall.
Sizes fitted(const Contract& contract, Sizes sizes, std::int64_t max_cost, std::uint64_t seed);

/// The sizes that are extents of tensors, and not parameters.
std::vector<int> axes_of(const Contract& contract);

/// The least of a size's constant limit and the end of its core; `kUnbounded` if it has neither.
std::int64_t greatest_value(const SizeSpec& size);

}  // namespace warpcheck::generate
