#pragma once

#include "emulator/isa/modes.hpp"
#include "emulator/target.hpp"

// What a tensor core computes, bit for bit. docs/hopper.md has the model.
namespace warpcheck::emu {

/// The bits of each element, row after row. Bits above an element's own are ignored.
struct Matrix {
  Type type;
  u32 rows, columns;  ///< Multiples of 8, but for the depth of a product.
  u32* elements;

  u32 size() const { return rows * columns; }
  u32& at(u32 row, u32 column) const { return elements[row * columns + column]; }
};

/// Room for any operand of one warp.
struct alignas(32) MatrixRoom : std::array<u32, 32 * 256> {};

/// `sums += a * b`, for any type but f64. It may overwrite `a` and `b`.
void multiply_add(const TensorCore& core, const Matrix& a, const Matrix& b, const Matrix& sums,
                  bool saturates = false);

}  // namespace warpcheck::emu
