#pragma once

#include "generate/generators.hpp"
#include "properties/property.hpp"

namespace warpcheck::properties {

/// The cases that a property adds in a thorough profile, since chance would seldom bring them.
struct FarCases {
  int lengthy = 0;  ///< Where kernels split an axis.
  int bulky = 0;    ///< Where kernels choose larger tiles, or give each row fewer threads.
  int lone = 0;     ///< Of lone and of trailing values: each addition of a tile serves few outputs.
  int small = 0;    ///< Without `work` they are cheap, and each tries other scalars.
  int hollow = 0;   ///< For each size at 0, beside small others; then beside each other one large.
  bool slender = false;   ///< Where kernels split the summed axis of whole tiles.
  bool sweeps = false;    ///< Every small value of every size, for each exit of an unrolled loop.
  bool specials = false;  ///< Every special value in every input, wherever a lane may meet it.
};

/// Those, after the contract's corners, which every profile has at least once for each script.
std::vector<Recipe> far_recipes(const Subject& subject, const FarCases& far,
                                generate::Appetite appetite, std::uint64_t seed,
                                std::int64_t scripts);

}  // namespace warpcheck::properties
