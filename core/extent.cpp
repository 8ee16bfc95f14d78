#include "warpcheck/extent.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace warpcheck {
namespace {

/// Far beyond any memory, and small enough that a byte count still fits.
constexpr std::int64_t kSaturated = std::int64_t{1} << 58;

std::int64_t saturate(__int128 value) {
  return static_cast<std::int64_t>(std::clamp<__int128>(value, -kSaturated, kSaturated));
}

std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  return saturate(__int128{a} * b);
}

}  // namespace

Extent::Extent(std::int64_t constant)
    : evaluate_([constant](const Sizes&) { return constant; }), text_(std::to_string(constant)) {}

Extent::Extent(int size_index, std::string name)
    : evaluate_([size_index](const Sizes& sizes) { return sizes.at(size_index); }),
      text_(std::move(name)),
      used_(std::uint64_t{1} << size_index),
      bare_(size_index) {}

Extent::Extent(const Extent& a, char symbol, const Extent& b,
               std::int64_t (*operation)(std::int64_t, std::int64_t))
    : evaluate_([a, b, operation](const Sizes& sizes) { return operation(a(sizes), b(sizes)); }),
      used_(a.used_ | b.used_),
      is_sum_(symbol == '+' || symbol == '-') {
  const auto bracketed = [](const Extent& x, bool needed) {
    return needed ? "(" + x.text_ + ")" : x.text_;
  };
  const bool is_compound = b.bare_ < 0 && !b.is_constant();
  text_ = bracketed(a, a.is_sum_ && !is_sum_) + symbol +
          bracketed(b, symbol == '/' ? is_compound : b.is_sum_ && symbol != '+');
}

Extent operator+(const Extent& a, const Extent& b) {
  return {a, '+', b, [](std::int64_t x, std::int64_t y) { return saturate(__int128{x} + y); }};
}

Extent operator-(const Extent& a, const Extent& b) {
  return {a, '-', b, [](std::int64_t x, std::int64_t y) { return saturate(__int128{x} - y); }};
}

Extent operator*(const Extent& a, const Extent& b) { return {a, '*', b, saturating_product}; }

Extent operator/(const Extent& a, const Extent& b) {
  return {a, '/', b,
          [](std::int64_t x, std::int64_t y) { return y == 0 ? 0 : saturate(__int128{x} / y); }};
}

Shape evaluate(const std::vector<Extent>& extents, const Sizes& sizes) {
  Shape shape;
  shape.reserve(extents.size());
  for (const Extent& extent : extents) shape.push_back(extent(sizes));
  return shape;
}

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count = saturating_product(count, extent);
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

}  // namespace warpcheck
