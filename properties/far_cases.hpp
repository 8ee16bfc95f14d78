#pragma once

#include "properties/generators.hpp"
#include "properties/property.hpp"

namespace warpcheck::properties {

/// The cases that a property adds in a thorough profile, since chance would seldom bring them.
struct FarCases {
  int lengthy = 0;      ///< Where kernels split an axis.
  int bulky = 0;        ///< For a contract with `work`: where kernels choose larger tiles.
  int lone = 0;         ///< Each multiply-add of a tile serves few outputs, and fewer lone terms.
  bool sweeps = false;  ///< Every small value of every size, for each exit of an unrolled loop.
};

/// Those, after the contract's corners, which every profile has at least once for each script.
std::vector<Recipe> far_recipes(const Subject& subject, const FarCases& far, Appetite appetite,
                                std::uint64_t seed, std::int64_t scripts);

}  // namespace warpcheck::properties
