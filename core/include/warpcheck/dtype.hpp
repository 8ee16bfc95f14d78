#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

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

constexpr bool is_real(DType type) { return type <= DType::bf16; }
constexpr bool is_16_bit(DType type) { return type == DType::f16 || type == DType::bf16; }
std::size_t size_of(DType type);
std::string_view name_of(DType type);

/// A binary floating-point format.
struct Format {
  int digits;   ///< Bits of the significand, the hidden one included.
  double tiny;  ///< The smallest normal number.
  double largest;
};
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
