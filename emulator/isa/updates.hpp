#pragma once

#include "emulator/isa/arithmetic.hpp"

// What an atomic or a reduction makes of the old value and its sources.
namespace warpcheck::emu::atomic {

/// `modes.space` is where the address turned out to be.
using Update = u64 (*)(const Modes& modes, u64 old, u64 a, u64 b);

inline u64 add(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old + a; }
inline u64 both(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old & a; }
inline u64 either(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old | a; }
inline u64 differ(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old ^ a; }
inline u64 exchange(const Modes& /*modes*/, u64 /*old*/, u64 a, u64 /*b*/) { return a; }
inline u64 swap_if_equal(const Modes& /*modes*/, u64 old, u64 a, u64 b) {
  return old == a ? b : old;
}
inline u64 increment(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) {
  return old >= a ? 0 : old + 1;
}
inline u64 decrement(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) {
  return old == 0 || old > a ? a : old - 1;
}

template <bool kLeast>
u64 extreme(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  const Type& type = modes.types[0];
  if (type.is_float()) {
    return real::Lift < kLeast ? real::minimum<double>
                               : real::maximum < double >> ::narrow(modes, old, a);
  }
  const bool less =
      type.is_signed() ? sign_extend(a, type.bits) < sign_extend(old, type.bits) : a < old;
  return less == kLeast ? a : old;
}

/// In global memory, subnormals are flushed.
inline u64 add_single(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  return to_bits(real::Lift<real::add<float>>::single({.ftz = modes.space == Space::global},
                                                      from_bits<float>(old), from_bits<float>(a)));
}

/// In global memory, a NaN is not made quiet.
inline u64 add_double(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  const auto x = from_bits<double>(old), y = from_bits<double>(a);
  if (modes.space == Space::global && std::isunordered(x, y)) return std::isnan(y) ? a : old;
  return to_bits(real::Lift<real::add<double>>::wide<0, 1>(x, y));
}

inline u64 add_narrow(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  return real::Lift<real::add_to_odd>::narrow(modes, old, a);
}

inline u64 add_of_any_type(const Modes& modes, u64 old, u64 a, u64 b) {
  const Type& type = modes.types[0];
  const Update update = !type.is_float()  ? add
                        : type.bits == 16 ? add_narrow
                        : type.bits == 32 ? add_single
                                          : add_double;
  return update(modes, old, a, b);
}

}  // namespace warpcheck::emu::atomic
