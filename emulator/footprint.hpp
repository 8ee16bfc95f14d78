#pragma once

#include <array>
#include <unordered_map>

#include "emulator/bits.hpp"
#include "emulator/machine.hpp"

namespace warpcheck::emu {

/// The bytes of global memory that a launch or a transfer uses, and how.
struct Footprint {
  static constexpr u64 kPageBytes = 16384;
  /// A rewrite stores what was there. Atomic stands for volatile too.
  enum class Use : u8 { read, rewrite, write, atomic_read, atomic_write };
  /// What one source line does within one page.
  struct Part {
    Use use;
    std::shared_ptr<const Site> site;  ///< Null for a transfer.
    std::array<u64, kPageBytes / 64> bytes{};
  };

  void add(Use use, const std::shared_ptr<const Site>& site, Address start, u64 bytes);
  /// Whether one of the two stores to a byte that the other uses.
  bool meets(const Footprint& other) const;
  void absorb(Footprint other);

  std::unordered_map<u64, std::vector<Part>> pages;
  bool has_fence = false;            ///< It may publish its stores through a flag.
  bool launches_dependents = false;  ///< It lets the next kernel start before it has finished.
};

}  // namespace warpcheck::emu
