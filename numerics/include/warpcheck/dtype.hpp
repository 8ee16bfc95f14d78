#pragma once

#include <array>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "warpcheck/deprecated.hpp"

// CUDA's own 16-bit types, declared so that a contract need not include their headers.
struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace warpcheck {

using f16 = __half;
using bf16 = __nv_bfloat16;

enum class DType { f64, f32, f16, bf16, i64, i32, u8, boolean };

template <typename T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, double>)
    return DType::f64;
  else if constexpr (std::is_same_v<T, float>)
    return DType::f32;
  else if constexpr (std::is_same_v<T, f16>)
    return DType::f16;
  else if constexpr (std::is_same_v<T, bf16>)
    return DType::bf16;
  else if constexpr (std::is_same_v<T, std::int64_t>)
    return DType::i64;
  else if constexpr (std::is_same_v<T, std::int32_t>)
    return DType::i32;
  else if constexpr (std::is_same_v<T, std::uint8_t>)
    return DType::u8;
  else {
    static_assert(std::is_same_v<T, bool>,
                  "a tensor holds double, float, f16, bf16, int64_t, int32_t, uint8_t or bool");
    return DType::boolean;
  }
}

/// A binary floating-point format.
struct Format {
  int digits;   ///< Bits of the significand, the hidden one included.
  double tiny;  ///< The smallest normal number.
  double largest;
};

/// What sets one element type apart from another.
struct TypeTraits {
  enum class Class { real, signed_integer, unsigned_integer };

  DType type;
  std::string_view name;
  std::size_t bytes;
  Class holds;
  Format format;
  int decimal_digits;  ///< Enough to tell any two values apart.
};

namespace detail {
constexpr std::array<TypeTraits, 8> type_table() {
  using enum TypeTraits::Class;
  return {{
      {DType::f64, "f64", 8, real, {53, DBL_MIN, DBL_MAX}, 17},
      {DType::f32, "f32", 4, real, {24, FLT_MIN, FLT_MAX}, 9},
      {DType::f16, "f16", 2, real, {11, 0x1p-14, 65504}, 5},
      {DType::bf16, "bf16", 2, real, {8, FLT_MIN, 0x1.fep127}, 5},
      {DType::i64, "i64", 8, signed_integer, {64, 1, 0x1.fffffffffffffp62}, 19},
      {DType::i32, "i32", 4, signed_integer, {32, 1, INT32_MAX}, 10},
      {DType::u8, "u8", 1, unsigned_integer, {8, 1, 255}, 3},
      {DType::boolean, "bool", 1, unsigned_integer, {1, 1, 1}, 1},
  }};
}
}  // namespace detail

/// A row for each type, at the position of its value.
inline constexpr auto kElementTypes = detail::type_table();

constexpr const TypeTraits& traits_of(DType type) { return kElementTypes[static_cast<int>(type)]; }
constexpr bool is_real(DType type) { return traits_of(type).holds == TypeTraits::Class::real; }
/// A real type that kernels store but do not compute in: one with fewer digits than float32.
constexpr bool is_narrow(DType type) {
  return is_real(type) && traits_of(type).format.digits < FLT_MANT_DIG;
}
WARPCHECK_DEPRECATED("use is_narrow")
constexpr bool is_16_bit(DType type) { return is_real(type) && traits_of(type).bytes == 2; }
std::size_t size_of(DType type);
std::string_view name_of(DType type);
Format format_of(DType type);

/// The nearest value of a real type, ties to even.
double round_to(DType type, double value);

/// Reads one element. A NaN keeps its sign and payload, and a signalling one stays so.
double load_real(DType type, const std::byte* data, std::int64_t index);
std::int64_t load_integer(DType type, const std::byte* data, std::int64_t index);

/// Writes one element: reals round to nearest, integers wrap.
void store_real(DType type, std::byte* data, std::int64_t index, double value);
void store_integer(DType type, std::byte* data, std::int64_t index, std::int64_t value);

/// `load_real` and `store_real` for neighbouring elements from `first` on, and much faster.
void load_reals(DType type, const std::byte* data, std::int64_t first, std::span<double> values);
void store_reals(DType type, std::byte* data, std::int64_t first, std::span<const double> values);

}  // namespace warpcheck
