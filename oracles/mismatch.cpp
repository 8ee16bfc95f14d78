#include "oracles/mismatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace warpcheck::oracles {
namespace {

std::string bits_if_nan(const Number& number, DType type) {
  const auto* real = std::get_if<double>(&number.value);
  if (real == nullptr || !std::isnan(*real)) return "";
  std::uint64_t bits = 0;
  store_real(type, reinterpret_cast<std::byte*>(&bits), 0, *real);
  return fmt::format("{:#x}", bits);
}

}  // namespace

Element element_at(std::string tensor, const Shape& shape, std::int64_t position) {
  return {std::move(tensor), index_at(shape, position)};
}

Number number_at(DType type, const std::byte* data, std::int64_t position) {
  if (is_real(type)) return {load_real(type, data, position)};
  return {load_integer(type, data, position)};
}

Mismatch mismatch_of(Element element, DType type, Mismatch::Rule rule, Number got,
                     Number expected) {
  return {.element = std::move(element),
          .dtype = type,
          .rule = rule,
          .got = got,
          .expected = expected,
          .got_bits = bits_if_nan(got, type),
          .expected_bits = bits_if_nan(expected, type)};
}

ErrorMapper::ErrorMapper(std::string tensor, const Shape& shape) : map_{std::move(tensor), shape} {
  map_.cols = std::min<std::int64_t>(shape.back(), 64);
  map_.rows = std::min<std::int64_t>(element_count(shape) / shape.back(), 32);
  map_.wrong.resize(map_.rows * map_.cols);
}

void ErrorMapper::mark(std::int64_t element) {
  const std::int64_t cols = map_.shape.back(), rows = element_count(map_.shape) / cols;
  ++map_.wrong[element / cols * map_.rows / rows * map_.cols + element % cols * map_.cols / cols];
}

}  // namespace warpcheck::oracles
