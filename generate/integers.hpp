#pragma once

#include "warpcheck/recipe.hpp"

namespace warpcheck::generate {

/// Fills a view of an integer tensor, with whatever structure it is declared to have.
void fill_integers(const TensorSpec& tensor, ValueClass values, const Sizes& sizes, Random random,
                   const View& view, std::byte* data);

}  // namespace warpcheck::generate
