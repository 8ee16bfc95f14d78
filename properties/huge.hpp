#pragma once

#include "properties/property.hpp"

namespace warpcheck::properties {

/// A prime, so that no wrapped offset lands on a copy of the same slice.
inline constexpr std::int64_t kSlices = 37;

/// The contract's index tensors, with every index in range. A lone case must not be one in which
/// all rows happen to be masked.
std::vector<Given> valid_indices(Script& script);
void write_unmasked_call(Script& script);

/// A case of a few slices along `size` that stands for one with `extent` of them. The slices lie at
/// the start, at the end, and on both sides of where 32-bit offsets wrap.
Trial stretched_trial(const Subject& subject, Sizes compact, int size, std::int64_t extent,
                      const Subject::Write& write_call = write_unmasked_call);

/// Tensors past 2³¹ and 2³² elements, or the reason why not.
void add_huge_cases(const Subject& subject, Plan& plan);

}  // namespace warpcheck::properties
