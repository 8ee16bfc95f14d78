#pragma once

#include <array>
#include <cstring>

#include "emulator/isa/lanes.hpp"
#include "emulator/run/launch.hpp"

// Every access of a kernel goes through here, and is checked for bounds and alignment.
namespace warpcheck::emu {

using Addresses = std::array<u64, kLanes>;

/// The generic address that an operand names in each lane.
inline void load_addresses(const Warp& warp, const Operand& operand, Space space, Addresses& into) {
  // In these two spaces 32 bits are a whole address, and Triton keeps no more.
  const u64 window = space == Space::shared  ? kSharedWindow
                     : space == Space::local ? kLocalWindow
                                             : 0;
  const u64 kept = window != 0 ? low_bits(32) : low_bits(64);
  const u64 displacement = operand.displacement;
  if (operand.wide) {
    const u64* const base = warp.lanes<u64>(operand);
    WARPCHECK_EACH_LANE(lane) into[lane] = ((base[lane] + displacement) & kept) + window;
  } else {
    const u32* const base = warp.lanes<u32>(operand);
    const auto low = static_cast<u32>(displacement);
    WARPCHECK_EACH_LANE(lane) into[lane] = static_cast<u32>(base[lane] + low) + window;
  }
}

struct Request {
  Access::Kind kind;
  u32 bytes;
  u32 alignment = bytes;
};

/// The buffer that holds one lane's access. Reports an access that is not allowed.
Buffer& checked_buffer(Warp& warp, const Instruction& instruction, u32 lane, Address address,
                       const Request& request);
/// Nothing orders the use before the exit of the block whose shared memory that is.
void report_use_after_exit(const Buffer& buffer, Address address, const Event& use);
/// Those of the lanes whose access lies in the buffer. The first lane's does.
Mask lanes_within(const Warp& warp, Mask lanes, const Buffer& buffer, const Addresses& addresses,
                  const Request& request);

/// Calls `visit(buffer, offsets, lanes)` for each buffer that the lanes access: usually one.
template <typename Visit>
void for_each_buffer(Warp& warp, const Instruction& instruction, Mask lanes,
                     const Addresses& addresses, const Request& request, const Visit& visit) {
  while (lanes != 0) {
    const u32 first = first_lane(lanes);
    Buffer& buffer = checked_buffer(warp, instruction, first, addresses[first], request);
    alignas(Slot) Addresses offsets;
    const u64 base = buffer.base, last = buffer.bytes - request.bytes;
    u64 signs = 0, low = 0;
    WARPCHECK_EACH_LANE(lane) {
      offsets[lane] = addresses[lane] - base;
      signs |= offsets[lane] | (last - offsets[lane]);
      low |= addresses[lane];
    }
    const bool all_within = static_cast<s64>(signs) >= 0 && (low & (request.alignment - 1)) == 0 &&
                            buffer.space != Space::local;
    const Mask within = all_within ? lanes : lanes_within(warp, lanes, buffer, addresses, request);
    visit(buffer, offsets, within);
    lanes &= ~within;
  }
}

/// For `Access::follows`.
inline Mask following_lanes(const Addresses& offsets, u64 bytes) {
  alignas(Slot) std::array<u32, kLanes> follows;
  follows[kLanes - 1] = 0;
#pragma GCC unroll 32
  for (u32 lane = 0; lane + 1 < kLanes; ++lane)
    follows[lane] = offsets[lane + 1] - offsets[lane] == bytes ? 1 : 0;
  return mask_of(follows.data()) << 1;
}

inline void notify(Warp& warp, const Instruction& instruction, const Access& access) {
  for (Observer* observer : warp.launch.observers) observer->accessed(warp, instruction, access);
}

inline void fence(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (Observer* observer : warp.launch.observers) observer->fenced(warp, instruction, lanes);
}

/// For a hint.
inline void ignore(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}

/// Shows the observers one lane's access, which moves no register.
void notify_lane(Warp& warp, const Instruction& instruction, u32 lane, Access::Kind kind,
                 Buffer& buffer, Address address, u32 bytes, bool unchanged = false);

/// Completes the threads' `cp.async` copies, but for those of their newest committed groups and of
/// the open one. With nothing for `may_stay`, it completes them all.
void land_copies(Warp& warp, Mask lanes, std::optional<u32> may_stay);

/// Calls `visit(lane, bytes)`. The usual sizes of a `cp.async` are constants there, so that a copy
/// of one is a single move.
template <typename Visit>
void for_each_piece(Mask lanes, u32 bytes, const Visit& visit) {
  const auto each = [&](auto size) {
    for (const u32 lane : LanesOf{lanes}) visit(lane, size);
  };
  if (bytes == 16) return each(std::integral_constant<u32, 16>());
  bytes == 4 ? each(std::integral_constant<u32, 4>()) : each(bytes);
}

/// Returns whether that changed or initialised anything.
inline bool write_bytes(const Buffer& buffer, u64 offset, const void* from, std::size_t bytes) {
  constexpr std::array<u64, 4> kDefined{~u64{0}, ~u64{0}, ~u64{0}, ~u64{0}};
  const bool changed = std::memcmp(buffer.data + offset, from, bytes) != 0 ||
                       std::memcmp(buffer.defined + offset, kDefined.data(), bytes) != 0;
  std::memcpy(buffer.data + offset, from, bytes);
  std::memset(buffer.defined + offset, 0xff, bytes);
  return changed;
}

/// Moves bytes between memory and a part of a register, whose other bytes stay as they are.
void transfer_part(Warp& warp, const Instruction& instruction, Mask lanes,
                   const Addresses& addresses, const Request& request, const Operand& operand,
                   u32 register_byte);

}  // namespace warpcheck::emu
