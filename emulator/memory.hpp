#pragma once

#include <deque>
#include <map>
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
constexpr u64 kWindowCount = 1 << 20;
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

// Hopper's descriptors hold 18 bits of an address, so its variables lie packed within that range.
// The top byte of an address is 0 for a thread's own block, or one more than a rank in its cluster.
constexpr u32 kPackedSharedBytes = 1 << 18, kRankShift = 24;

constexpr u32 rank_tag(u32 rank) { return (rank + 1) << kRankShift; }

class Block;

/// A stretch in which one instruction has stored what was computed from uninitialised memory.
struct Spoiled {
  const void* instruction;
  u64 start, end;
  Finding finding;
};

/// A region, a shared variable, a block's stacks or a launch's parameters.
struct Buffer {
  Address base = 0;
  u64 bytes = 0;
  u8* data = nullptr;
  u8* defined = nullptr;  ///< A bit for each bit of `data`: set if it has been initialised.
  Space space = Space::global;
  Role role = Role::scratch;
  const Region* region = nullptr;  ///< Its name and shape.
  bool is_freed = false;           ///< Only its name and extent are left.
  u32 tag = 0;                     ///< The part of `base` that names a block of the cluster.
  Block* owner = nullptr;          ///< Of shared memory.

  /// Where its owner has that byte.
  Address home_of(u64 offset) const { return base - tag + offset; }
  bool is_on_host() const { return region->is_on_host; }
  /// A check's tensors change only between calls.
  bool may_change_unseen() const { return is_on_host() && role == Role::scratch; }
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
  Buffer& adopt(const Region& region, u8* memory);
  void release(Address address);
  /// The buffer in whose window the address lies, or the one on the host that it is in or near.
  Buffer* find(Address address) const {
    const u64 index = window_of(address) - kReservedWindows;
    if (index < windows_.size())
      return windows_[index]->buffer.is_freed ? nullptr : &windows_[index]->buffer;
    return address < kFirstWindow ? find_on_host(address, false) : nullptr;
  }
  /// The same among those that were released not long ago.
  const Buffer* find_freed(Address address) const;
  /// Of a buffer that `find` gives.
  std::vector<Spoiled>& spoiled(const Buffer& buffer) const { return owner_of(buffer).spoiled; }
  Region& region_of(const Buffer& buffer) { return owner_of(buffer).region; }

 private:
  struct Allocation {
    Region region;
    Pages pages;
    Buffer buffer;
    std::vector<Spoiled> spoiled;
    Mapping mapping;
  };

  Allocation& owner_of(const Buffer& buffer) const;
  Buffer* find_on_host(Address address, bool freed) const;
  Buffer& allocate_on_host(const Region& region);
  void release_on_host(Address base);

  std::vector<std::unique_ptr<Allocation>> windows_;
  std::deque<u64> released_;
  std::map<Address, std::unique_ptr<Allocation>> on_host_;
  std::deque<Address> released_on_host_;
};

/// "4 bytes at x[3], which has been freed", or why else the bytes lie in no buffer.
std::string describe_stray(const GlobalMemory& memory, Address address, u64 count);

/// The C++ name behind a PTX name, without parameters.
std::string readable_name(std::string_view mangled);

}  // namespace warpcheck::emu
