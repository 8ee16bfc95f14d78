#pragma once

#include "properties/search.hpp"

namespace warpcheck::properties {

/// A failure, and a case that shows it in a process that has run nothing else.
struct Confirmed {
  Attempt failing;
  Case saved;
};

/// Reruns a failure in fresh workers: shrunk, as it was found, and then after other cases of its
/// plan, since a launcher may keep state. A note on the failure says what was needed, or that it
/// did not come back.
Confirmed confirm(Attempt smallest, const Attempt& original, const Plan& plan,
                  device::Device& device);

}  // namespace warpcheck::properties
