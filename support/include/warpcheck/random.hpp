#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace warpcheck {

/// A counter-based generator: the same bits on every platform, and any element without the ones
/// before it, so a tensor keeps its values while a case shrinks.
class Random {
 public:
  explicit constexpr Random(std::uint64_t seed) : key_(mix(seed)) {}

  /// Independent streams, named or numbered.
  constexpr Random at(std::uint64_t index) const { return Random(key_ + (index + 1) * kGolden); }
  constexpr Random at(std::string_view name) const {
    Random stream = *this;
    for (const unsigned char letter : name) stream = stream.at(letter);
    return stream;
  }

  constexpr std::uint64_t bits() { return mix(key_ ^ (++counter_ * kGolden)); }
  /// In [0, 1).
  constexpr double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  constexpr double uniform(double low, double high) { return low + (high - low) * unit(); }
  /// In [0, count), or 0 if that is empty.
  constexpr std::int64_t below(std::int64_t count) { return count <= 0 ? 0 : bits() % count; }
  constexpr bool one_in(std::int64_t count) { return below(count) == 0; }
  constexpr double sign() { return (bits() & 1) != 0 ? 1 : -1; }
  /// Of either sign and any payload, quiet or signalling. It stays a NaN in every narrower type.
  constexpr double nan() { return std::bit_cast<double>(bits() | 0x7ff0'2000'0000'0000); }
  template <typename List>
  constexpr auto pick(const List& list) {
    return *(std::begin(list) + below(std::size(list)));
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

  /// The finaliser of SplitMix64.
  static constexpr std::uint64_t mix(std::uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  std::uint64_t key_, counter_ = 0;
};

}  // namespace warpcheck
