#include "emulator/tensor_map.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpcheck::emu {

Type TensorMap::type() const {
  using enum Type::Kind;
  constexpr Type kTypes[] = {{unsigned_integer, 8},
                             {unsigned_integer, 16},
                             {unsigned_integer, 32},
                             {signed_integer, 32},
                             {unsigned_integer, 64},
                             {signed_integer, 64},
                             {ieee, 16},
                             {ieee, 32},
                             {ieee, 32},
                             {ieee, 64},
                             {bfloat, 16},
                             {ieee, 32},
                             {ieee, 32}};
  return kTypes[static_cast<u8>(element)];
}

u64 TensorMap::box_bytes() const {
  u64 bytes = row_bytes();
  for (u32 axis = 1; axis < axes(); ++axis) bytes *= taken(axis);
  return bytes;
}

std::string TensorMap::flaw() const {
  if (element > Element::tf32_ftz || interleave > 2 || swizzle > 3 || fills_with_nan > 1)
    return "its type, interleave, swizzle or fill is none that Hopper has";
  if (last_axis >= kMostAxes) return "its rank is not from 1 to 5";
  if (address % 16 != 0) return "its tensor is not aligned to 16 bytes";
  for (u32 axis = 0; axis < axes(); ++axis) {
    if (last_in_box[axis] >= 256) return "its box is not from 1 to 256 long on each axis";
    if (step_less_one[axis] >= 8) return "an element stride is not from 1 to 8";
    if (axis > 0 && (strides[axis - 1] % 16 != 0 || strides[axis - 1] >> 40 != 0))
      return fmt::format("the stride {} is no multiple of 16 below 2^40", strides[axis - 1]);
  }
  if (fills_with_nan != 0 && !type().is_float()) return "it fills integers with NaN";
  if (interleave != 0) return "";
  if (row_bytes() % 16 != 0) return "a row of its box is no multiple of 16 bytes";
  if (swizzle != 0 && row_bytes() > 16U << swizzle)
    return "a row of its box is longer than its swizzle";
  return "";
}

void TensorMap::for_each_row(std::span<const s32> start, bool stores,
                             const std::function<void(Address, u32, u32)>& visit) const {
  const u32 size = type().bytes();
  const s64 edge = round_up(u64{last_index[0]} + 1, stores ? 16 / size : 1);
  const s64 first = std::max<s64>(start[0], 0), end = std::min(s64{start[0]} + taken(0), edge);
  if (first >= end) return;
  for (u32 row = 0, rows = box_bytes() / row_bytes(); row < rows; ++row) {
    Address line = address;
    bool within = true;
    for (u32 axis = 1, rest = row; axis < axes(); rest /= taken(axis++)) {
      const s64 index = s64{start[axis]} + s64{rest % taken(axis)} * (step_less_one[axis] + 1);
      within = within && index >= 0 && index <= last_index[axis];
      line += index * strides[axis - 1];
    }
    if (within)
      visit(line + first * size, (end - first) * size,
            row * row_bytes() + (first - start[0]) * size);
  }
}

// A row that is shorter than the swizzle still takes its whole span.
Address TensorMap::place_in_shared(Address box, u32 at) const {
  if (swizzle == 0) return box + at;
  const Address plain = box + at / row_bytes() * (16 << swizzle) + at % row_bytes();
  return plain ^ (plain / 128 & low_bits(swizzle)) * 16;
}

}  // namespace warpcheck::emu
