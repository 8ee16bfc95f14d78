#include "warpcheck/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "numerics/binary64.hpp"
#include "numerics/minifloat.hpp"
#include "support/vector_unit.hpp"

namespace warpcheck {
namespace {

static_assert(std::ranges::all_of(kElementTypes, [](const TypeTraits& row) {
  return &traits_of(row.type) == &row;
}));

template <typename T>
T read_element(const std::byte* data, std::int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void write_element(std::byte* data, std::int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

/// Infinity or NaN, built from bits: the processor's conversion would quieten a signalling NaN.
double widen_non_finite(bool negative, std::uint64_t fraction, int fraction_bits) {
  return std::bit_cast<double>(std::uint64_t{negative} << 63 | std::uint64_t{0x7ff} << 52 |
                               fraction << (52 - fraction_bits));
}

std::uint32_t narrow_nan(double nan, int width, int fraction_bits) {
  const auto bits = std::bit_cast<std::uint64_t>(nan);
  const std::uint32_t fraction_mask = (1U << fraction_bits) - 1;
  const std::uint32_t fraction = bits >> (52 - fraction_bits) & fraction_mask;
  const std::uint32_t exponent = ((1U << (width - 1)) - 1) & ~fraction_mask;
  return (bits >> 63) << (width - 1) | exponent | std::max(fraction, 1U);
}

double widen_f32(std::uint32_t bits) {
  if ((bits >> 23 & 0xff) != 0xff) return std::bit_cast<float>(bits);
  return widen_non_finite(bits >> 31 != 0, bits & 0x7fffff, 23);
}

double widen_f16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  if (exponent == 31) return widen_non_finite(bits >> 15 != 0, fraction, 10);
  const double size =
      exponent == 0 ? fraction * 0x1p-24 : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

std::uint16_t narrow_f16(double value) {
  if (std::isnan(value)) return narrow_nan(value, 16, 10);
  const double size = std::abs(round_to(DType::f16, value));
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(size)) return sign | 0x7c00;
  if (size < 0x1p-14) return sign | static_cast<int>(size * 0x1p24);
  return sign | ((std::bit_cast<std::uint64_t>(size) >> 42) - ((1023 - 15) << 10));
}

std::uint32_t f32_bits(double value) {
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

/// Widens the upper bits of float32 values. False if one is NaN, whose bits that may change.
template <typename Bits>
bool widen_plainly(const std::byte* data, std::span<double> values) {
  std::uint32_t largest = 0;
  vectorised([&](auto) {
    double* __restrict const to = values.data();
    const std::byte* const from = data;
    std::uint32_t most = 0;
    for (std::int64_t k = 0, count = std::ssize(values); k < count; ++k) {
      const std::uint32_t bits = std::uint32_t{read_element<Bits>(from, k)}
                                 << (32 - 8 * sizeof(Bits));
      most = std::max(most, bits << 1);
      to[k] = std::bit_cast<float>(bits);
    }
    largest = most;
  });
  return largest <= 0xff000000;
}

/// Narrows to the upper bits of float32. False if a value is NaN or below the normal numbers.
template <typename Bits>
bool narrow_plainly(std::byte* data, std::span<const double> values) {
  constexpr int kDropped = 32 - 8 * sizeof(Bits);
  std::uint64_t irregular = 0;
  vectorised([&](auto) {
    const double* __restrict const from = values.data();
    std::byte* __restrict const to = data;
    std::uint64_t any = 0;
    for (std::int64_t k = 0, count = std::ssize(values); k < count; ++k) {
      any |= std::uint64_t{!(std::abs(from[k]) >= FLT_MIN)} & std::uint64_t{from[k] != 0};
      const double rounded = kDropped == 0 ? from[k] : round_significand(from[k], 24 - kDropped);
      write_element<Bits>(to, k, f32_bits(rounded) >> kDropped);
    }
    irregular = any;
  });
  return irregular == 0;
}

}  // namespace

std::size_t size_of(DType type) { return (traits_of(type).bits + 7) / 8; }
std::size_t bytes_for(DType type, std::int64_t count) {
  return is_packed(type) ? (count + 1) / 2 : count * size_of(type);
}
std::string_view name_of(DType type) { return traits_of(type).name; }
Format format_of(DType type) { return traits_of(type).format; }

double lowest_of(DType type) {
  const TypeTraits& traits = traits_of(type);
  if (type == DType::f8e8m0) return traits.format.tiny;
  if (is_real(type)) return -traits.format.largest;
  return traits.holds == TypeTraits::Class::signed_integer ? -std::ldexp(1, traits.bits - 1) : 0;
}

std::uint64_t load_bits(DType type, const std::byte* data, std::int64_t index) {
  switch (traits_of(type).bits) {
    case 4:
      return read_element<std::uint8_t>(data, index / 2) >> index % 2 * 4 & 15;
    case 8:
      return read_element<std::uint8_t>(data, index);
    case 16:
      return read_element<std::uint16_t>(data, index);
    case 32:
      return read_element<std::uint32_t>(data, index);
    default:
      return read_element<std::uint64_t>(data, index);
  }
}

void store_bits(DType type, std::byte* data, std::int64_t index, std::uint64_t bits) {
  switch (traits_of(type).bits) {
    case 4:
      return write_element<std::uint8_t>(
          data, index / 2,
          (bits & 15) << index % 2 * 4 | load_bits(type, data, index ^ 1) << (index ^ 1) % 2 * 4);
    case 8:
      return write_element<std::uint8_t>(data, index, bits);
    case 16:
      return write_element<std::uint16_t>(data, index, bits);
    case 32:
      return write_element<std::uint32_t>(data, index, bits);
    default:
      return write_element(data, index, bits);
  }
}

double load_real(DType type, const std::byte* data, std::int64_t index) {
  switch (type) {
    case DType::f64:
      return read_element<double>(data, index);
    case DType::f32:
      return widen_f32(read_element<std::uint32_t>(data, index));
    case DType::f16:
      return widen_f16(read_element<std::uint16_t>(data, index));
    case DType::bf16:
      return widen_f32(std::uint32_t{read_element<std::uint16_t>(data, index)} << 16);
    case DType::u64:
      return static_cast<double>(load_bits(type, data, index));
    default:
      return is_real(type) ? decode_minifloat(type, load_bits(type, data, index))
                           : static_cast<double>(load_integer(type, data, index));
  }
}

std::int64_t load_integer(DType type, const std::byte* data, std::int64_t index) {
  const TypeTraits& traits = traits_of(type);
  const int spare = traits.holds == TypeTraits::Class::signed_integer ? 64 - traits.bits : 0;
  return static_cast<std::int64_t>(load_bits(type, data, index) << spare) >> spare;
}

void store_real(DType type, std::byte* data, std::int64_t index, double value) {
  const bool nan = std::isnan(value);
  switch (type) {
    case DType::f64:
      return write_element(data, index, value);
    case DType::f32:
      return write_element(data, index,
                           nan ? narrow_nan(value, 32, 23) : f32_bits(round_to(type, value)));
    case DType::f16:
      return write_element(data, index, narrow_f16(value));
    case DType::bf16:
      return write_element<std::uint16_t>(
          data, index, nan ? narrow_nan(value, 16, 7) : f32_bits(round_to(type, value)) >> 16);
    default:
      if (is_real(type)) return store_bits(type, data, index, encode_minifloat(type, value));
      return store_integer(
          type, data, index,
          nan ? 0 : static_cast<std::int64_t>(std::clamp(value, -0x1p63, 0x1.fffffffffffffp62)));
  }
}

void load_reals(DType type, const std::byte* data, std::int64_t first, std::span<double> values) {
  if (type == DType::f32 && widen_plainly<std::uint32_t>(data + 4 * first, values)) return;
  if (type == DType::bf16 && widen_plainly<std::uint16_t>(data + 2 * first, values)) return;
  for (double& value : values) value = load_real(type, data, first++);
}

void store_reals(DType type, std::byte* data, std::int64_t first, std::span<const double> values) {
  if (type == DType::f32 && narrow_plainly<std::uint32_t>(data + 4 * first, values)) return;
  if (type == DType::bf16 && narrow_plainly<std::uint16_t>(data + 2 * first, values)) return;
  for (const double value : values) store_real(type, data, first++, value);
}

void store_integer(DType type, std::byte* data, std::int64_t index, std::int64_t value) {
  store_bits(type, data, index, type == DType::boolean && value != 0 ? 1 : value);
}

}  // namespace warpcheck
