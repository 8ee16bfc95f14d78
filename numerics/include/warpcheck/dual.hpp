#pragma once

#include "warpcheck/bounded.hpp"

namespace warpcheck {

/// A value with its derivative along one direction, as in a + b·ε with ε² = 0. Both parts are
/// bounded, so a forward reference alone says how far a backward kernel may be off.
struct Dual {
  Bounded value, tangent;

  Dual() = default;
  Dual(double constant) : value(constant) {}
  Dual(const Bounded& value, const Bounded& tangent) : value(value), tangent(tangent) {}
};

Dual operator+(const Dual& a, const Dual& b);
Dual operator-(const Dual& a);
Dual operator*(const Dual& a, const Dual& b);
Dual operator/(const Dual& a, const Dual& b);
inline Dual operator-(const Dual& a, const Dual& b) { return a + -b; }
inline Dual& operator+=(Dual& a, const Dual& b) { return a = a + b; }
inline Dual& operator-=(Dual& a, const Dual& b) { return a = a - b; }
inline Dual& operator*=(Dual& a, const Dual& b) { return a = a * b; }
inline Dual& operator/=(Dual& a, const Dual& b) { return a = a / b; }

inline Truth operator<(const Dual& a, const Dual& b) { return a.value < b.value; }
inline Truth operator<=(const Dual& a, const Dual& b) { return a.value <= b.value; }
inline Truth operator>(const Dual& a, const Dual& b) { return a.value > b.value; }
inline Truth operator>=(const Dual& a, const Dual& b) { return a.value >= b.value; }
inline Truth operator==(const Dual& a, const Dual& b) { return a.value == b.value; }
inline Truth operator!=(const Dual& a, const Dual& b) { return a.value != b.value; }

}  // namespace warpcheck
