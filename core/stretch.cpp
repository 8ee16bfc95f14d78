#include "core/stretch.hpp"

namespace warpcheck {

std::optional<int> axis_of(const TensorSpec& tensor, int size) {
  for (int axis = 0; axis < std::ssize(tensor.storage); ++axis) {
    if (tensor.storage[axis].is(size)) return axis;
  }
  return std::nullopt;
}

std::int64_t stretched_index(const Stretch& stretch, std::int64_t index) {
  const auto slices = std::ssize(stretch.positions);
  return index < 0        ? index
         : index < slices ? stretch.positions[index]
                          : stretch.extent + (index - slices);
}

Sizes device_sizes(const Case& test, const Call& call) {
  Sizes sizes = call.arguments.sizes;
  if (!test.stretch) return sizes;
  const auto& specs = call.contract().spec().sizes;
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const bool names_a_slice =
        specs[i].is_parameter && specs[i].most && specs[i].most->uses(test.stretch->size);
    if (i == test.stretch->size || names_a_slice)
      sizes[i] = stretched_index(*test.stretch, sizes[i]);
  }
  return sizes;
}

}  // namespace warpcheck
