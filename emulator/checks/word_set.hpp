#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "emulator/memory.hpp"

namespace warpcheck::emu {

/// Words of four bytes in a block's packed shared memory, by their addresses there.
class WordSet {
 public:
  /// Makes room for the addresses in that range.
  void cover(u32 start, u32 end) {
    const u32 first = start / kSpan, last = (end + kSpan - 1) / kSpan;
    if (bits_.empty()) first_ = first;
    if (first < first_) bits_.insert(bits_.begin(), std::exchange(first_, first) - first, 0);
    bits_.resize(std::max<std::size_t>(bits_.size(), last - first_));
  }

  /// Within what it covers.
  void add(u32 address, u32 bytes) {
    for (u32 word = address / 4, end = (address + bytes + 3) / 4; word < end;) {
      const u32 count = std::min(end - word, 64 - word % 64);
      bits_[word / 64 - first_] |= low_bits(count) << word % 64;
      word += count;
    }
  }

  void add(const WordSet& other) {
    cover(other.first_ * kSpan, other.end() * kSpan);
    for (u32 i = other.first_; i < other.end(); ++i) bits_[i - first_] |= other.at(i);
  }

  void remove(const WordSet& other) {
    for (u32 i = std::max(first_, other.first_); i < std::min(end(), other.end()); ++i)
      bits_[i - first_] &= ~other.at(i);
  }

  bool may_hold(u32 start, u32 last) const {
    return start / kSpan < end() && last / kSpan >= first_;
  }

  /// Of an aligned access of at most 16 bytes.
  bool holds_any(u32 address, u32 bytes) const {
    return may_hold(address, address) &&
           (at(address / kSpan) >> address / 4 % 64 & low_bits((bytes + 3) / 4)) != 0;
  }

  /// The first address that both have.
  std::optional<u32> common(const WordSet& other) const {
    for (u32 i = std::max(first_, other.first_); i < std::min(end(), other.end()); ++i) {
      if (const u64 both = at(i) & other.at(i)) return i * kSpan + 4 * std::countr_zero(both);
    }
    return std::nullopt;
  }

  std::optional<u32> first() const { return common(*this); }

 private:
  static constexpr u32 kSpan = 4 * 64;

  u32 end() const { return first_ + bits_.size(); }
  u64 at(u32 index) const { return bits_[index - first_]; }

  u32 first_ = 0;
  std::vector<u64> bits_;
};

}  // namespace warpcheck::emu
