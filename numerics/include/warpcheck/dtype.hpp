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

// CUDA's own narrow types, declared so that a contract need not include their headers.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8_e8m0;
struct __nv_fp4x2_e2m1;
// NOLINTEND(bugprone-reserved-identifier)

namespace warpcheck {

using f16 = __half;
using bf16 = __nv_bfloat16;
using f8e4m3 = __nv_fp8_e4m3;
using f8e5m2 = __nv_fp8_e5m2;
using f8e8m0 = __nv_fp8_e8m0;

// The 4-bit types lie two to a byte, the first in the low bits. Shapes count single elements.
using f4e2m1 = __nv_fp4x2_e2m1;
struct packed_i4 {
  std::uint8_t pair;
};
struct packed_u4 {
  std::uint8_t pair;
};

// clang-format off
enum class DType {
  f64, f32, f16, bf16, i64, i32, u8, boolean,
  f8e4m3, f8e5m2, f8e8m0, f4e2m1, i16, i8, i4, u64, u32, u16, u4,
};
// clang-format on

namespace detail {
template <typename T, typename... Types>
consteval DType position_among() {
  static_assert((std::is_same_v<T, Types> || ...),
                "a tensor holds double, float, f16, bf16, f8e4m3, f8e5m2, f8e8m0, f4e2m1, a "
                "fixed-width integer, packed_i4, packed_u4 or bool");
  int position = 0;
  (void)((std::is_same_v<T, Types> || (++position, false)) || ...);
  return static_cast<DType>(position);
}
}  // namespace detail

template <typename T>
consteval DType dtype_of() {
  return detail::position_among<T, double, float, f16, bf16, std::int64_t, std::int32_t,
                                std::uint8_t, bool, f8e4m3, f8e5m2, f8e8m0, f4e2m1, std::int16_t,
                                std::int8_t, packed_i4, std::uint64_t, std::uint32_t, std::uint16_t,
                                packed_u4>();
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
  int bits;
  Class holds;
  Format format;
  int decimal_digits;  ///< Enough to tell any two values apart.
  bool has_nan = false, has_infinity = false;
};

namespace detail {
constexpr std::array<TypeTraits, 19> type_table() {
  using enum TypeTraits::Class;
  return {{
      {DType::f64, "f64", 64, real, {53, DBL_MIN, DBL_MAX}, 17, true, true},
      {DType::f32, "f32", 32, real, {24, FLT_MIN, FLT_MAX}, 9, true, true},
      {DType::f16, "f16", 16, real, {11, 0x1p-14, 65504}, 5, true, true},
      {DType::bf16, "bf16", 16, real, {8, FLT_MIN, 0x1.fep127}, 5, true, true},
      {DType::i64, "i64", 64, signed_integer, {64, 1, 0x1.fffffffffffffp62}, 19},
      {DType::i32, "i32", 32, signed_integer, {32, 1, INT32_MAX}, 10},
      {DType::u8, "u8", 8, unsigned_integer, {8, 1, 255}, 3},
      {DType::boolean, "bool", 8, unsigned_integer, {1, 1, 1}, 1},
      {DType::f8e4m3, "f8e4m3", 8, real, {4, 0x1p-6, 448}, 5, true},
      {DType::f8e5m2, "f8e5m2", 8, real, {3, 0x1p-14, 57344}, 5, true, true},
      {DType::f8e8m0, "f8e8m0", 8, real, {1, 0x1p-127, 0x1p127}, 5, true},
      {DType::f4e2m1, "f4e2m1", 4, real, {2, 1, 6}, 2},
      {DType::i16, "i16", 16, signed_integer, {16, 1, INT16_MAX}, 5},
      {DType::i8, "i8", 8, signed_integer, {8, 1, INT8_MAX}, 3},
      {DType::i4, "i4", 4, signed_integer, {4, 1, 7}, 1},
      // Integers are handled as std::int64_t, where the upper half of this type is negative.
      {DType::u64, "u64", 64, unsigned_integer, {64, 1, 0x1.fffffffffffffp62}, 20},
      {DType::u32, "u32", 32, unsigned_integer, {32, 1, UINT32_MAX}, 10},
      {DType::u16, "u16", 16, unsigned_integer, {16, 1, UINT16_MAX}, 5},
      {DType::u4, "u4", 4, unsigned_integer, {4, 1, 15}, 2},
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
constexpr bool is_16_bit(DType type) { return is_real(type) && traits_of(type).bits == 16; }
constexpr bool is_packed(DType type) { return traits_of(type).bits < 8; }
/// The bytes that hold one element, and those that hold `count`.
std::size_t size_of(DType type);
std::size_t bytes_for(DType type, std::int64_t count);
std::string_view name_of(DType type);
Format format_of(DType type);

/// The least finite value of a type.
double lowest_of(DType type);

enum class Rounding {
  nearest_even,
  nearest_away,  ///< As `roundf`.
  toward_zero,   ///< As a cast to an integer.
  down,
  up,
  stochastic,  ///< To either neighbour.
};

/// How a value becomes one of a narrower type.
struct Conversion {
  Rounding rounding = Rounding::nearest_even;
  /// Whatever is too large, an infinity too, becomes the end of the finite range. Otherwise it
  /// becomes an infinity, or NaN in a type that has none. `f4e2m1` always saturates.
  bool saturates = false;
  bool operator==(const Conversion&) const = default;
};

/// The nearest value of a type, ties to even.
double round_to(DType type, double value);
/// Stochastic rounding gives the nearest here. NaN stands for what an integer type cannot hold.
double round_to(DType type, double value, Conversion conversion);

/// Reads one element. A NaN keeps its sign and payload, and a signalling one stays so.
double load_real(DType type, const std::byte* data, std::int64_t index);
std::int64_t load_integer(DType type, const std::byte* data, std::int64_t index);

/// Writes one element: reals round to nearest, integers wrap.
void store_real(DType type, std::byte* data, std::int64_t index, double value);
void store_integer(DType type, std::byte* data, std::int64_t index, std::int64_t value);

/// The bits of one element, as they are.
std::uint64_t load_bits(DType type, const std::byte* data, std::int64_t index);
void store_bits(DType type, std::byte* data, std::int64_t index, std::uint64_t bits);

/// `load_real` and `store_real` for neighbouring elements from `first` on, and much faster.
void load_reals(DType type, const std::byte* data, std::int64_t first, std::span<double> values);
void store_reals(DType type, std::byte* data, std::int64_t first, std::span<const double> values);

}  // namespace warpcheck
