#pragma once

#include "properties/property.hpp"

namespace warpcheck::properties {

/// The property's mix of cases, which the scripts write in turn.
Plan plan_mix(const Subject& subject, const std::vector<Contract::NamedScript>& scripts);

}  // namespace warpcheck::properties
