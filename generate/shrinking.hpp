#pragma once

#include <functional>

#include "warpcheck/contract.hpp"
#include "warpcheck/recipe.hpp"

namespace warpcheck::generate {

/// The simplest recipe near `failing` that `still_fails`, which is called for every candidate.
Recipe shrink_recipe(const Contract& contract, const Recipe& failing,
                     const std::function<bool(const Recipe&)>& still_fails);

}  // namespace warpcheck::generate
