#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>

#include "emulator/isa/modes.hpp"
#include "emulator/machine.hpp"

namespace warpcheck::emu {

/// What a CUtensorMap holds on the emulator. Sizes are kept less one, as on a card, so that a
/// kernel can build one from zeros.
struct TensorMap {
  static constexpr u32 kMostAxes = 5, kAlignment = 64;
  /// In the order of `tensormap.replace`.
  enum class Element : u8 {
    u8,
    u16,
    u32,
    s32,
    u64,
    s64,
    f16,
    f32,
    f32_ftz,
    f64,
    bf16,
    tf32,
    tf32_ftz
  };

  Address address;
  u64 unused;  ///< CUTLASS and Triton clear a bit here, to get round a fault of the driver.
  std::array<u64, kMostAxes - 1> strides;  ///< In bytes, from the second axis on.
  std::array<u32, kMostAxes> last_index, last_in_box, step_less_one;
  u32 last_axis;
  Element element;
  u8 interleave, swizzle, fills_with_nan;
  std::array<u8, 12> padding;

  Type type() const;
  u32 axes() const { return last_axis + 1; }
  /// How many elements a copy takes along an axis. The first has no stride.
  u32 taken(u32 axis) const {
    return last_in_box[axis] / (axis == 0 ? 1 : step_less_one[axis] + 1) + 1;
  }
  u32 row_bytes() const { return taken(0) * type().bytes(); }
  u64 box_bytes() const;
  /// The limit that it breaks, or nothing.
  std::string flaw() const;

  /// Calls `visit(address, bytes, at)` for what the box at those coordinates has within the tensor.
  /// `at` is the place in the box, which is dense. A store fills up the last 16 bytes of a row,
  /// even beyond the tensor's edge.
  void for_each_row(std::span<const s32> start, bool stores,
                    const std::function<void(Address, u32, u32)>& visit) const;
  /// Where the 16 bytes at that place in the box lie in shared memory.
  Address place_in_shared(Address box, u32 at) const;
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace warpcheck::emu
