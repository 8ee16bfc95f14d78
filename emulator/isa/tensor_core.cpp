// A group of exact products and the accumulator are added in one step. Each term is cut to a fixed
// number of bits below the greatest exponent among them, where that of a product is the sum of its
// factors'. Then an f32 sum is cut to its own bits, and an f16 sum is rounded. A zero is +0.

#include "emulator/isa/tensor_core.hpp"

#include <algorithm>
#include <cstring>

#include "emulator/isa/formats.hpp"
#include "support/vector_unit.hpp"

namespace warpcheck::emu {
namespace tensor_core {

constexpr u32 kWidth = 8;
using Ints = s32 __attribute__((vector_size(4 * kWidth)));
using Words = u32 __attribute__((vector_size(4 * kWidth)));
using Floats = float __attribute__((vector_size(4 * kWidth)));
using Doubles = double __attribute__((vector_size(8 * kWidth)));
using Longs = u64 __attribute__((vector_size(8 * kWidth)));

constexpr u32 kFp8Bits = 13;
/// Terms are never aligned further than this below the least normal exponent of the sum.
constexpr s32 kBelowLeast = 7;

// In the place of an exponent. Sums of two stay apart from each other and from real exponents.
constexpr s32 kZero = -1000, kNotFinite = 10'000, kExtreme = 100'000;
/// Within these, floats hold every step exactly. Beyond them a number counts as extreme.
constexpr s32 kFactorRange = 50, kSumRange = 2 * kFactorRange;

template <typename Vector>
Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

void store(void* to, const auto& vector) { std::memcpy(to, &vector, sizeof vector); }
Ints greater(Ints a, Ints b) { return a > b ? a : b; }
Floats power_of_two(Ints exponent) { return std::bit_cast<Floats>((exponent + 127) << 23); }

bool any(Ints mask) {
  const auto parts = std::bit_cast<std::array<u64, kWidth / 2>>(mask);
  return (parts[0] | parts[1] | parts[2] | parts[3]) != 0;
}

/// A subnormal number counts with this exponent.
s32 least_exponent(const Type& type) {
  if (type.is_fp8()) return type.kind == Type::Kind::e4m3 ? -6 : -14;
  return 1 - format_of(type).bias();
}

Floats widened(const Type& type, Words bits) {
  const auto rebiased = [](Words magnitude, float scale) {
    return std::bit_cast<Words>(std::bit_cast<Floats>(magnitude) * scale);
  };
  if (type.kind == Type::Kind::bfloat) return std::bit_cast<Floats>(bits << 16);
  if (type.kind == Type::Kind::tf32) return std::bit_cast<Floats>(bits & ~0x1fffU);
  if (type.bits == 32) return std::bit_cast<Floats>(bits);
  if (type.kind == Type::Kind::e4m3) {
    const Words magnitude = bits & 0x7f;
    return std::bit_cast<Floats>(
        (magnitude == 0x7f ? Words{} + 0x7fffffff : rebiased(magnitude << 20, 0x1p120F)) |
        (bits & 0x80) << 24);
  }
  if (type.kind == Type::Kind::e5m2) bits <<= 8;
  const Words shifted = (bits & 0x7fff) << 13;
  return std::bit_cast<Floats>(
      (shifted >= 0x0f800000 ? shifted | 0x7f800000 : rebiased(shifted, 0x1p112F)) | (bits & 0x8000)
                                                                                         << 16);
}

Ints exponents_of(Floats values, s32 least, s32 range) {
  const Ints magnitude = std::bit_cast<Ints>(values) & 0x7fffffff;
  Ints exponent = greater((magnitude >> 23) - 127, Ints{} + least);
  exponent = greater(exponent, -exponent) > range ? Ints{} + kExtreme : exponent;
  exponent = magnitude >= 0x7f800000 ? Ints{} + kNotFinite : exponent;
  return magnitude == 0 ? Ints{} + kZero : exponent;
}

/// A matrix of factors, whose elements become floats.
struct Factors {
  explicit Factors(const Matrix& matrix)
      : values(reinterpret_cast<float*>(matrix.elements)), least(least_exponent(matrix.type)) {
    const auto widen_all = [&](const Type type) {
      u32* const elements = matrix.elements;
      const s32 lowest = least;
      for (u32 at = 0, size = matrix.size(); at < size; at += kWidth) {
        const Floats some = widened(type, load<Words>(elements + at));
        store(elements + at, some);
        store(&exponents[at], exponents_of(some, lowest, kFactorRange));
      }
    };
    // A loop of its own for the common type, with no tests of the type in it.
    constexpr Type kF16{Type::Kind::ieee, 16};
    matrix.type.kind == kF16.kind ? widen_all(kF16) : widen_all(matrix.type);
  }

  float* values;
  s32 least;
  alignas(Ints) std::array<s32, sizeof(MatrixRoom) / 4> exponents;
};

class Adder {
 public:
  Adder(const TensorCore& core, const Matrix& a, const Matrix& b, const Matrix& sums)
      : a_(a),
        b_(b),
        sums_(sums),
        depth_(a.columns),
        least_(least_exponent(sums.type)),
        lowest_top_(least_ - kBelowLeast),
        kept_bits_(a.type.is_fp8() ? kFp8Bits : core.kept_bits),
        sum_mask_(~low_bits(52 - (a.type.is_fp8() ? kFp8Bits : 23))) {}

  template <u32 kGroup>
  void run() const {
    for (u32 k = 0; k < depth_; k += kGroup) {
      for (u32 column = 0; column < sums_.columns; column += kWidth) {
        Columns<kGroup> b;
        for (u32 i = 0; i < kGroup; ++i) {
          b.values[i] = load<Floats>(b_.values + (k + i) * sums_.columns + column);
          b.exponents[i] = load<Ints>(&b_.exponents[(k + i) * sums_.columns + column]);
        }
        for (u32 row = 0; row < sums_.rows; ++row)
          add<kGroup>(row * depth_ + k, k * sums_.columns + column, b, &sums_.at(row, column));
      }
    }
  }

 private:
  /// A group of `kWidth` columns of b, which all rows share.
  template <u32 kGroup>
  struct Columns {
    Floats values[kGroup];
    Ints exponents[kGroup];
  };

  /// One group, into `kWidth` neighbours. The first two are the places of its first factors.
  template <u32 kGroup>
  void add(std::size_t a, u32 b, const Columns<kGroup>& columns, u32* sums) const {
    const Floats before =
        sums_.type.bits == 32 ? load<Floats>(sums) : widened(sums_.type, load<Words>(sums));
    const auto product = [&](u32 k) { return a_.values[a + k] * columns.values[k]; };
    Ints top = greater(exponents_of(before, least_, kSumRange),
                       Ints{} + std::max(lowest_top_, -kSumRange));
#pragma GCC unroll 32
    for (u32 k = 0; k < kGroup; ++k) top = greater(top, a_.exponents[a + k] + columns.exponents[k]);
    const Ints is_odd = top > kSumRange;
    const Ints exponent = is_odd ? Ints{} : top;
    const Floats scale = power_of_two(kept_bits_ - exponent);
    Words total{};
#pragma GCC unroll 32
    for (u32 k = 0; k < kGroup; ++k) total += std::bit_cast<Words>(cut(product(k) * scale));
    // Each part fits 32 bits, but their sum may not.
    const Doubles units = __builtin_convertvector(std::bit_cast<Ints>(total), Doubles) +
                          __builtin_convertvector(cut(before * scale), Doubles);
    const Floats unit = power_of_two(exponent - kept_bits_);
    if (sums_.type.bits == 32) {
      const auto kept = std::bit_cast<Doubles>(std::bit_cast<Longs>(units) & sum_mask_);
      store(sums, __builtin_convertvector(kept, Floats) * unit);
    } else {
      for (u32 i = 0; i < kWidth; ++i) sums[i] = encoded(units[i] * unit[i]);
    }
    if (!any(is_odd)) [[likely]]
      return;
    Floats plain = before;
    for (u32 k = 0; k < kGroup; ++k) plain += product(k);
    for (u32 i = 0; i < kWidth; ++i) {
      if (is_odd[i] == 0) continue;
      sums[i] = encoded(top[i] < kExtreme / 2 ? plain[i] : sum_of(a, b + i, kGroup, before[i]));
    }
  }

  static Ints cut(Floats values) { return __builtin_convertvector(values, Ints); }

  /// The same for one sum, of any numbers.
  [[gnu::noinline]] double sum_of(u32 a, u32 b, u32 group, float before) const {
    const auto exponent_of = [](float value, s32 least) {
      const auto biased = static_cast<s32>(to_bits<u32>(value) >> 23 & 0xff);
      return value == 0 ? kZero : std::max(biased - 127, least);
    };
    std::array<double, 33> terms{before};
    double plain = before;
    s32 top = std::max(exponent_of(before, least_), lowest_top_);
    for (u32 k = 0; k < group; ++k) {
      const float x = a_.values[a + k], y = b_.values[b + k * sums_.columns];
      plain += terms[k + 1] = double{x} * y;
      top = std::max(top, exponent_of(x, a_.least) + exponent_of(y, b_.least));
    }
    if (!std::isfinite(plain)) return plain;
    const double scale = std::ldexp(1.0, kept_bits_ - top);
    s64 units = 0;
    for (u32 k = 0; k <= group; ++k) units += static_cast<s64>(terms[k] * scale);
    return static_cast<double>(units) / scale;
  }

  [[gnu::noinline]] u32 encoded(double sum) const {
    const Format format = format_of(sums_.type);
    const bool is_cut = sums_.type.bits == 32 && std::abs(sum) < 0x1p128;
    const u64 bits =
        is_cut ? encode_float(format, from_bits<double>(to_bits(sum) & sum_mask_), Rounding::zero)
               : encode_float(format, sum);
    return bits == format.sign() ? 0 : bits;
  }

  const Factors a_, b_;
  const Matrix sums_;
  const u32 depth_;
  const s32 least_, lowest_top_, kept_bits_;
  const u64 sum_mask_;  ///< The bits of a double that an f32 sum keeps.
};

void add_reals(const TensorCore& core, const Matrix& a, const Matrix& b, const Matrix& sums) {
  const Adder adder(core, a, b, sums);
  switch (std::min<u32>(core.group_bits / a.type.bits, a.columns)) {
    case 4:
      return adder.run<4>();
    case 8:
      return adder.run<8>();
    case 16:
      return adder.run<16>();
    default:
      return adder.run<32>();
  }
}

void add_integers(const Matrix& a, const Matrix& b, const Matrix& sums, bool saturates) {
  for (const Matrix* factors : {&a, &b}) {
    const u32 unused = 32 - factors->type.bits;
    for (u32 at = 0; at < factors->size(); at += kWidth) {
      const Words high = load<Words>(factors->elements + at) << unused;
      store(factors->elements + at, factors->type.is_signed()
                                        ? std::bit_cast<Ints>(high) >> unused
                                        : std::bit_cast<Ints>(high >> unused));
    }
  }
  for (u32 row = 0; row < sums.rows; ++row) {
    for (u32 column = 0; column < sums.columns; column += kWidth) {
      Words products{};
      for (u32 k = 0; k < a.columns; ++k) products += a.at(row, k) * load<Words>(&b.at(k, column));
      const auto before = load<Words>(&sums.at(row, column));
      Words sum = before + products;
      if (saturates)
        sum = ((before ^ sum) & (products ^ sum)) >> 31 != 0 ? (before >> 31) + INT32_MAX : sum;
      store(&sums.at(row, column), sum);
    }
  }
}

}  // namespace tensor_core

void multiply_add(const TensorCore& core, const Matrix& a, const Matrix& b, const Matrix& sums,
                  bool saturates) {
  vectorised([&](auto /*width*/) {
    sums.type.is_float() ? tensor_core::add_reals(core, a, b, sums)
                         : tensor_core::add_integers(a, b, sums, saturates);
  });
}

}  // namespace warpcheck::emu
