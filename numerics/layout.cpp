#include <fmt/format.h>

#include <numeric>

#include "warpcheck/array.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::detail {
namespace {

void insist_on(bool holds, const Shape& shape, std::string_view action, const Shape& numbers) {
  if (holds) return;
  throw ContractError(fmt::format("an array of shape [{}] cannot {} [{}]", fmt::join(shape, ","),
                                  action, fmt::join(numbers, ",")));
}

Index product_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

}  // namespace

Layout Layout::dense(Shape shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t k = shape.size(); k-- > 1;) strides[k - 1] = strides[k] * shape[k];
  return {std::move(shape), std::move(strides)};
}

int Layout::axis(int number) const {
  const int rank = static_cast<int>(shape.size());
  insist_on(number >= -rank && number < rank, shape, "have the axis", {number});
  return number < 0 ? number + rank : number;
}

Index Layout::count() const { return product_of(shape); }

Index Layout::position(std::initializer_list<Index> index) const {
  const auto is_within = [](Index k, Index size) { return k >= 0 && k < size; };
  if (!std::ranges::equal(index, shape, is_within)) insist_on(false, shape, "be read at", index);
  return std::inner_product(index.begin(), index.end(), strides.begin(), offset);
}

std::vector<Index> Layout::positions() const {
  if (count() == 0) return {};
  std::vector<Index> outer{offset}, inner;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    inner.clear();
    inner.reserve(outer.size() * shape[k]);
    for (const Index start : outer) {
      for (Index step = 0; step < shape[k]; ++step) inner.push_back(start + step * strides[k]);
    }
    outer.swap(inner);
  }
  return outer;
}

Layout Layout::slice(int number, Index first, Index count, Index step) const {
  const int k = axis(number);
  const auto is_within = [&](Index at) { return at >= 0 && at < shape[k]; };
  insist_on(count == 0 || (count > 0 && is_within(first) && is_within(first + (count - 1) * step)),
            shape, fmt::format("be cut along axis {} at the start and length", k), {first, count});
  Layout part = *this;
  part.offset += first * strides[k];
  part.shape[k] = count;
  part.strides[k] *= step;
  return part;
}

Layout Layout::at(int number, Index index) const {
  Layout part = slice(number, index, 1, 1);
  part.shape.erase(part.shape.begin() + axis(number));
  part.strides.erase(part.strides.begin() + axis(number));
  return part;
}

Layout Layout::transposed(int first, int second) const {
  Layout turned = *this;
  std::swap(turned.shape[axis(first)], turned.shape[axis(second)]);
  std::swap(turned.strides[axis(first)], turned.strides[axis(second)]);
  return turned;
}

Layout Layout::moved(int from, int to) const {
  Layout turned = *this;
  const int step = axis(from) < axis(to) ? 1 : -1;
  for (int k = axis(from); k != axis(to); k += step) turned = turned.transposed(k, k + step);
  return turned;
}

Layout Layout::broadcast(const Shape& to) const {
  const auto added = std::ssize(to) - std::ssize(shape);
  Layout wide{to, Shape(to.size()), offset};
  for (Index k = 0; k < std::ssize(shape); ++k) {
    insist_on(added >= 0 && (shape[k] == 1 || shape[k] == to[added + k]), shape, "broadcast to",
              to);
    wide.strides[added + k] = shape[k] == 1 ? 0 : strides[k];
  }
  return wide;
}

Layout Layout::split(int number, Index inner) const {
  const int k = axis(number);
  insist_on(inner > 0 && shape[k] % inner == 0, shape,
            fmt::format("split axis {} into parts of", k), {inner});
  Layout parts = *this;
  parts.shape[k] = inner;
  parts.shape.insert(parts.shape.begin() + k, shape[k] / inner);
  parts.strides.insert(parts.strides.begin() + k, strides[k] * inner);
  return parts;
}

Shape Layout::common_shape(const Layout& other) const {
  if (other.shape.size() > shape.size()) return other.common_shape(*this);
  Shape common = shape;
  for (auto size = common.end() - std::ssize(other.shape); const Index theirs : other.shape) {
    insist_on(*size == theirs || *size == 1 || theirs == 1, shape, "broadcast with", other.shape);
    if (theirs != 1) *size = theirs;
    ++size;
  }
  return common;
}

Shape Layout::fitted(Shape to) const {
  const Shape asked = to;
  const auto open = std::ranges::find(to, -1);
  if (open != to.end() && product_of(to) != 0) *open = count() / -product_of(to);
  insist_on(product_of(to) == count() && std::ranges::none_of(to, [](Index n) { return n < 0; }),
            shape, "take the shape", asked);
  return to;
}

}  // namespace warpcheck::detail
