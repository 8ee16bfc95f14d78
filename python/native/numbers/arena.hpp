#pragma once

// The bounded numbers of one evaluation. Python holds tensors of handles to them, so PyTorch
// itself does every view and copy.

#include <memory>
#include <vector>

#include "warpcheck/bounded.hpp"

namespace warpcheck::numbers {

/// A position in the arena. Its high bits name the 16-bit types that the number is held in, and so
/// may have been rounded to. That is charged when it is read.
using Handle = std::int64_t;
inline constexpr Handle kHeldInF16 = Handle{1} << 40, kHeldInBf16 = Handle{1} << 41;
inline constexpr Handle kPositionBits = kHeldInF16 - 1;

/// The first positions: an exact zero, anything at all, and the zero of a term that a kernel may
/// skip, such as padding. Its product with an infinity is undecidable.
inline constexpr Handle kZero = 0, kAnything = 1, kSkipped = 2;

/// What becomes of an open sum that may have been rounded.
enum class Reading {
  closed,
  open,     ///< It may also have been carried on, so further terms can join it.
  by_terms  ///< Its terms may have been rounded instead, and then other sums of them.
};

/// `x`, or `x` rounded to `type`.
Bounded maybe_rounded(DType type, const Bounded& x, Reading reading);

/// Numbers are only ever added. One thread uses it at a time.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  Handle size() const { return size_; }

  /// Throws std::bad_alloc past `kMostNumbers`.
  Handle add(const Bounded& x) {
    if (size_ % kChunk == 0) grow();
    std::construct_at(chunks_.back() + size_ % kChunk, x);
    return size_++;
  }

  Bounded read(Handle handle, Reading reading = Reading::closed) const {
    const Handle position = handle & kPositionBits;
    if (position >= size_) reject();
    const Bounded& x = chunks_[position / kChunk][position % kChunk];
    if (handle == position) return x;
    if ((handle & kHeldInBf16) == 0) return maybe_rounded(DType::f16, x, reading);
    const Bounded held = maybe_rounded(DType::bf16, x, reading);
    return (handle & kHeldInF16) == 0 ? held : maybe_rounded(DType::f16, held, reading);
  }

  static constexpr Handle kChunk = 1 << 14;
  /// Five gigabytes.
  static constexpr Handle kMostNumbers = 1 << 27;

 private:
  void grow();
  [[noreturn]] static void reject();

  std::vector<Bounded*> chunks_;
  Handle size_ = 0;
};

}  // namespace warpcheck::numbers
