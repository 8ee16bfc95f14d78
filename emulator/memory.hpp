#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "emulator/bits.hpp"
#include "emulator/isa/modes.hpp"
#include "emulator/machine.hpp"
#include "emulator/pages.hpp"

namespace warpcheck::emu {

// Each buffer lies in the middle of a window of its own, so that a stray address still says which
// buffer it strayed from. No host can map these addresses.
constexpr u32 kWindowBits = 40;
constexpr u64 kWindowCount = 1 << 15;
constexpr Address kFirstWindow = u64{0x0180} << 48;
constexpr Address kSharedWindow = kFirstWindow;
constexpr Address kLocalWindow = kFirstWindow + (u64{1} << kWindowBits);
constexpr Address kParameterWindow = kFirstWindow + (u64{2} << kWindowBits);
constexpr Address kFunctionWindow = kFirstWindow + (u64{3} << kWindowBits);
constexpr u64 kReservedWindows = 4;

constexpr u64 window_of(Address address) { return (address - kFirstWindow) >> kWindowBits; }

/// Within the shared window, each variable has a smaller one.
constexpr u32 kSharedVariableBits = 22;
constexpr u32 kMaxSharedVariables = 1000;

/// The address in the shared state space.
constexpr u32 shared_address(u32 variable) {
  return (variable << kSharedVariableBits) + (1 << (kSharedVariableBits - 1));
}

/// A region, a shared variable, a block's stacks or a launch's parameters.
struct Buffer {
  Address base = 0;
  u64 bytes = 0;
  u8* data = nullptr;
  u8* defined = nullptr;  ///< A bit for each bit of `data`: set if it has been initialised.
  Space space = Space::global;
  Role role = Role::scratch;
  const Region* region = nullptr;  ///< Its name and shape.

  bool is_writable() const { return role != Role::input && space != Space::constant; }
  bool holds(Address address, u64 count) const {
    return count <= bytes && address - base <= bytes - count;
  }
  /// Whether an address may have strayed from this buffer, as by a wrapped 32-bit index.
  bool is_near(Address address) const {
    constexpr u64 kReach = u64{1} << 36;
    return address - base + kReach <= bytes + 2 * kReach;
  }
  /// "y[0,32]"
  std::string element_at(Address address) const;
  /// "4 bytes at x[33], past the end of its 33 elements"
  std::string describe_overrun(Address address, u64 count) const;
};

class GlobalMemory {
 public:
  Buffer& allocate(const Region& region);
  void release(Address address);
  /// The buffer in whose window the address lies, if any.
  Buffer* find(Address address) const {
    const u64 index = window_of(address) - kReservedWindows;
    return index < windows_.size() && windows_[index] ? &windows_[index]->buffer : nullptr;
  }

 private:
  struct Allocation {
    Region region;
    Pages pages;
    Buffer buffer;
  };
  std::vector<std::unique_ptr<Allocation>> windows_;
  std::deque<u64> released_;
};

/// The C++ name behind a PTX name, without parameters.
std::string readable_name(std::string_view mangled);

}  // namespace warpcheck::emu
