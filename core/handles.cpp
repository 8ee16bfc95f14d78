#include "warpcheck/handles.hpp"

#include <algorithm>

#include "warpcheck/errors.hpp"

namespace warpcheck {

Size Size::at_least(const Extent& least) const { return spec_->least = least, *this; }
Size Size::at_most(const Extent& most) const { return spec_->most = most, *this; }
Size Size::multiple_of(const Extent& factor) const { return spec_->multiple_of = factor, *this; }
Size Size::favour(std::vector<std::int64_t> values) const {
  return spec_->favoured = std::move(values), *this;
}
Size Size::independent() const { return spec_->slicing = SizeSpec::Slicing::independent, *this; }
Size Size::looked_up() const { return spec_->slicing = SizeSpec::Slicing::looked_up, *this; }

Size Size::one_of(std::vector<std::int64_t> values) const {
  if (values.empty()) throw ContractError("'" + spec_->name + "' is one of no values");
  std::ranges::sort(values);
  spec_->only = values;
  return at_least(values.front()).at_most(values.back()).favour(std::move(values));
}

Size Size::core(std::int64_t least, std::int64_t most, std::int64_t multiple) const {
  if (least > most || multiple < 1) throw ContractError("the core of '" + text() + "' is empty");
  spec_->core_least = least;
  spec_->core_most = most;
  spec_->core_multiple = multiple;
  return *this;
}

Size Size::tile(std::int64_t elements) const {
  if (elements < 1) throw ContractError("the tile of '" + text() + "' must be 1 or more");
  spec_->tiles.push_back(elements);
  return *this;
}

Scalar Scalar::favour(std::vector<double> values) const {
  return spec_->favoured = std::move(values), *this;
}
Scalar Scalar::values(double low, double high) const { return spec_->range = {low, high}, *this; }
Scalar Scalar::valid(double least, double most) const {
  return spec_->valid = {least, most}, *this;
}

void TensorHandle::set_strides(std::vector<Extent> strides) const {
  if (strides.size() != spec_->shape.size()) {
    throw ContractError("tensor '" + spec_->name + "' needs one stride for each of its axes");
  }
  Extent last = 0, is_filled = 1;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const Extent& extent = spec_->shape[axis];
    last = last + (extent - 1) * strides[axis];
    is_filled = is_filled * (2 * extent / (extent + 1));  // 0 for an empty axis, else 1.
  }
  spec_->storage = {(last + 1) * is_filled};
  spec_->strides = std::move(strides);
}

void TensorHandle::set_row_stride(const Extent& stride) const {
  if (spec_->shape.size() < 2)
    throw ContractError("tensor '" + spec_->name + "' has no rows to stride");
  spec_->storage = spec_->shape;
  spec_->storage.back() = stride;
  spec_->strides.assign(spec_->shape.size(), 1);
  for (std::size_t axis = spec_->shape.size() - 1; axis-- > 0;) {
    spec_->strides[axis] = spec_->strides[axis + 1] * spec_->storage[axis + 1];
  }
}

}  // namespace warpcheck
