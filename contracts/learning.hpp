#pragma once

#include "warpcheck/script.hpp"

namespace warpcheck::scenarios {

/// 100 steps of training the trunk and its head, with every label 1.
void learn_constant_labels(Script& script);

/// The same with random inputs and labels that depend on them, which a bias alone cannot learn.
void learn_labels_from_inputs(Script& script);

}  // namespace warpcheck::scenarios
