#pragma once

#include "properties/property.hpp"

namespace warpcheck::properties {

/// Adds the production shapes: cut down to fit, and in a thorough profile whole. One that is too
/// large even for that is listed as not checked.
void add_production_shapes(const Subject& subject, const Subject::Write& write, Plan& plan);

}  // namespace warpcheck::properties
