#pragma once

#include <deque>
#include <vector>

#include "emulator/memory.hpp"
#include "emulator/program.hpp"

namespace warpcheck::emu {

/// Bytes that lie together, in memory and among those that a copy carries.
struct Stretch {
  Buffer* buffer;
  u64 offset;
  u32 bytes;
  u32 at;  ///< In the copy's data.
};

/// A bulk copy or reduction, or an asynchronous store, on its way.
struct Copy {
  /// Combines what it brings with what is there, as `red` does.
  using Reduce = u64 (*)(const Modes& modes, u64 old, u64 brought, u64 unused);

  Warp* warp;
  const Instruction* instruction;
  u32 lane;
  std::vector<Stretch> from = {}, to = {};
  /// What is not read from memory is there from the start.
  std::vector<u8> data = {}, defined = {};
  Address mbarrier = 0;  ///< Or else it joins a bulk group of its thread.
  Reduce reduce = nullptr;
  Type type = {};
  bool rounds_to_tf32 = false, flushes = false;

  // Set when it is issued.
  u64 number = 0;  ///< Within the launch.
  u32 group = 0;
  bool has_read = false;

  void reserve(u32 bytes);
  /// Each adds bytes to its side of the copy, after checking them.
  void read(Address address, u32 bytes, u32 at);
  void write(Address address, u32 bytes, u32 at);
};

/// The copies that are in flight in a cluster. Each lands at the latest when it is waited for.
class Copies {
 public:
  void issue(Copy copy);
  /// Lands the oldest that signals the mbarrier. Returns whether there was one.
  bool land_one_for(const Buffer& buffer, u64 offset);
  /// Completes the thread's first bulk groups, or only has them read their source.
  void wait(Warp& warp, u32 lane, u32 groups, bool only_reads);
  void land_any(Random& random);
  /// Those that the block has issued for a bulk group, and those that use its shared memory.
  void land_all_of(const Block& block);

 private:
  void land_at(std::size_t index);

  std::deque<Copy> pending_;
};

}  // namespace warpcheck::emu
