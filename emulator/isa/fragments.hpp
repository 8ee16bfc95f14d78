#pragma once

#include <algorithm>
#include <cstring>

#include "emulator/isa/tensor_core.hpp"
#include "emulator/run/warp.hpp"

// Every fragment is a list of tiles of 8 rows, in which lane L holds row L / 4 and the (L % 4)th
// group of neighbours along it.
namespace warpcheck::emu {

using FourWords = u32 __attribute__((vector_size(16)));
using TileRow = u16 __attribute__((vector_size(16)));
/// Of 16-bit elements, as one register of a warp holds it.
using Tile = std::array<TileRow, 8>;

/// By three perfect shuffles.
inline void transpose(Tile& tile) {
#pragma GCC unroll 3
  for (u32 round = 0; round < 3; ++round) {
    const Tile old = tile;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) {
      tile[2 * i] = __builtin_shufflevector(old[i], old[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      tile[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
}

/// One warp's share of a matrix, in its registers.
struct Fragment {
  enum class Role { a, b, accumulator };
  struct Place {
    u32 row, column;
  };

  Role role;
  Type type;
  u32 rows, columns;
  std::span<const Operand> registers;

  u32 per_register() const { return std::max(32 / type.bits, 1); }
  u32 size() const { return registers.size() * per_register(); }
  u32 group() const { return role == Role::accumulator ? 2 : per_register(); }

  /// A wmma fragment of f16 may be longer than its matrix, and then repeats.
  Place place(u32 lane, u32 element) const {
    const u32 tile = element / group(), width = 4 * group();
    const u32 line = lane / 4, along = lane % 4 * group() + element % group();
    if (role == Role::b) {
      const u32 deep = rows / width;
      return {tile % deep * width + along, tile / deep * 8 % columns + line};
    }
    const u32 high = rows / 8;
    return {tile % high * 8 + line, tile / high * width % columns + along};
  }

  /// Calls `visit(register, shift, lane, index)` for each element that the matrix has, with its
  /// index there.
  void for_each_element(const auto& visit) const {
    const bool is_b = role == Role::b;
    const u32 per_line = is_b ? 1 : columns, per_group = group() * (is_b ? columns : 1);
    const u32 count = per_register();
    for (u32 element = 0; element < rows * columns / kLanes; ++element) {
      const auto [row, column] = place(0, element);
      const u32 first = row * columns + column, number = element / count,
                shift = element % count * type.bits;
#pragma GCC unroll 32
      for (u32 lane = 0; lane < kLanes; ++lane)
        visit(number, shift, lane, first + lane / 4 * per_line + lane % 4 * per_group);
    }
  }

  /// For any type but f64.
  Matrix gather(const Warp& warp, u32* __restrict elements) const {
    if (is_sums_of_words()) {
      for_each_tile([&](std::size_t tile, u32 first) {
        const auto* const even = warp.lanes<FourWords>(registers[2 * tile]);
        const auto* const odd = warp.lanes<FourWords>(registers[2 * tile + 1]);
        for (u32 line = 0; line < 8; ++line) {
          auto* const row = reinterpret_cast<FourWords*>(elements + first + line * columns);
          row[0] = __builtin_shufflevector(even[line], odd[line], 0, 4, 1, 5);
          row[1] = __builtin_shufflevector(even[line], odd[line], 2, 6, 3, 7);
        }
      });
    } else if (type.bits == 16) {
      for_each_tile([&](std::size_t tile, u32 first) {
        Tile halves;
        std::memcpy(halves.data(), warp.lanes<u32>(registers[tile]), sizeof halves);
        if (role == Role::b) transpose(halves);
        for (u32 line = 0; line < 8; ++line) {
          auto* const row = reinterpret_cast<TileRow*>(elements + first + line * columns);
          row[0] = __builtin_shufflevector(halves[line], halves[line], 0, 0, 1, 1, 2, 2, 3, 3);
          row[1] = __builtin_shufflevector(halves[line], halves[line], 4, 4, 5, 5, 6, 6, 7, 7);
        }
      });
    } else {
      for_each_element([&](u32 number, u32 shift, u32 lane, u32 index) {
        elements[index] = warp.lanes<u32>(registers[number])[lane] >> shift;
      });
    }
    return {type, rows, columns, elements};
  }

  void scatter(const Warp& warp, const Matrix& matrix) const {
    const u32* __restrict const elements = matrix.elements;
    if (is_sums_of_words()) {
      return for_each_tile([&](std::size_t tile, u32 first) {
        auto* const even = warp.lanes<FourWords>(registers[2 * tile]);
        auto* const odd = warp.lanes<FourWords>(registers[2 * tile + 1]);
        for (u32 line = 0; line < 8; ++line) {
          const auto* const row =
              reinterpret_cast<const FourWords*>(elements + first + line * columns);
          even[line] = __builtin_shufflevector(row[0], row[1], 0, 2, 4, 6);
          odd[line] = __builtin_shufflevector(row[0], row[1], 1, 3, 5, 7);
        }
      });
    }
    for_each_element([&](u32 number, u32 shift, u32 lane, u32 index) {
      u32& held = warp.lanes<u32>(registers[number])[lane];
      held = shift == 0 ? elements[index] : (held & 0xffff) | elements[index] << shift;
    });
  }

  bool is_sums_of_words() const { return role == Role::accumulator && type.bits == 32; }

  /// Where tiles are 8 by 8, calls `visit(tile, index)` for each, with that of its first element.
  void for_each_tile(const auto& visit) const {
    std::size_t tile = 0;
    for (u32 column = 0; column < columns; column += 8) {
      for (u32 row = 0; row < rows; row += 8) visit(tile++, row * columns + column);
    }
  }
};

inline void require_whole_warp(const Warp& warp, const Instruction& instruction, Mask lanes) {
  if (lanes == kAllLanes) return;
  warp.stop(Finding::Kind::barrier, instruction.form->mnemonic + " is not reached by all 32 lanes",
            instruction, first_lane(lanes));
}

}  // namespace warpcheck::emu
