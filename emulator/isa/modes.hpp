#pragma once

#include <array>
#include <string>
#include <string_view>

#include "emulator/bits.hpp"

namespace warpcheck::emu {

struct Type {
  enum class Kind : u8 {
    bits,
    unsigned_integer,
    signed_integer,
    ieee,
    bfloat,
    tf32,
    predicate,
    e4m3,
    e5m2
  };
  Kind kind = Kind::bits;
  u8 bits = 0;  ///< Of one element.
  bool pair = false;

  constexpr bool is_float() const { return kind >= Kind::ieee && kind <= Kind::tf32; }
  constexpr bool is_fp8() const { return kind >= Kind::e4m3; }
  constexpr bool is_signed() const { return kind == Kind::signed_integer; }
  constexpr u32 bytes() const { return bits / (pair ? 4 : 8); }
};

enum class Rounding : u8 { nearest_even, zero, down, up, nearest_away };
enum class Combine : u8 { none, both, either, differ };
enum class Space : u8 { generic, global, shared, local, constant, parameter };
enum class Order : u8 { weak, volatile_access, relaxed, acquire, release, acquire_release };

/// A comparison is the set of relations for which it holds.
enum Relation : u8 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

/// What the modifiers of a mnemonic say. One function serves every form that differs only here.
struct Modes {
  std::array<Type, 4> types{};  ///< In the order written.
  u8 type_count = 0;
  Rounding rounding = Rounding::nearest_even;
  bool to_integral = false;  ///< `.rni` and its kin.
  bool ftz = false, saturate = false, relu = false, keep_nan = false, finite = false;
  u8 relations = 0;
  Combine combine = Combine::none;

  Space space = Space::generic;
  Order order = Order::weak;
  bool block_scope = false;
  bool in_cluster = false;    ///< `.shared::cluster`
  bool on_mbarrier = false;   ///< Its address is that of an mbarrier.
  bool asynchronous = false;  ///< A copy, or another access that a wait must complete.
  bool exchanges = false, compares = false;  ///< `.exch` and `.cas`.
  bool read_only = false;                    ///< `.nc`: through a cache that does not see stores.
  bool may_ignore_source = false;  ///< The last operand of `cp.async` is a predicate, not a size.
  u8 vector = 1;                   ///< `.v2`, `.x4`, ...

  bool aligned = false, transposed = false;
  std::array<bool, 2> column_major{};
  u16 m = 0, n = 0, k = 0;

  constexpr bool has_fp8() const { return types[0].is_fp8() || types[1].is_fp8(); }
  /// Of a `wgmma`, in each thread.
  constexpr u32 accumulator_registers() const { return n * types[0].bits / 64; }
  constexpr const Type& last_type() const { return types[type_count > 0 ? type_count - 1 : 0]; }
};

struct Mnemonic {
  /// The same for every order of the modifiers, and without those of a memory instruction that
  /// name a cache policy, an order or a scope.
  std::string key;
  Modes modes;
  bool has_cache_policy = false;  ///< The last operand is then a hint.
};

Mnemonic read_mnemonic(std::string_view text);

}  // namespace warpcheck::emu
