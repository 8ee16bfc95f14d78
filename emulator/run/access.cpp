#include "emulator/run/access.hpp"

#include <fmt/core.h>

#include <cstring>

#include "emulator/run/cluster.hpp"
#include "support/text.hpp"

namespace warpcheck::emu {
namespace {

bool is_within_own_stack(const Warp& warp, u32 lane, Address address, u32 bytes) {
  const u64 offset =
      address - kLocalWindow - u64{warp.thread_index(lane)} * warp.launch.program->stack_bytes;
  const u64 top = warp.stack_top(lane);
  return offset < top && offset + bytes <= top;
}

bool is_allowed(const Warp& warp, u32 lane, const Buffer& buffer, Address address,
                const Request& request) {
  return buffer.holds(address, request.bytes) && (address & (request.alignment - 1)) == 0 &&
         (buffer.space != Space::local || is_within_own_stack(warp, lane, address, request.bytes));
}

Finding fault_of(const Warp& warp, const Instruction& instruction, u32 lane, const Buffer* buffer,
                 Address address, const Request& request) {
  const std::string_view verb = request.kind == Access::Kind::read ? "read" : "write";
  const std::string size = count_of(request.bytes, "byte");
  Finding::Kind kind = Finding::Kind::out_of_bounds;
  std::string what;
  if (buffer == nullptr && warp.block.cluster && window_of(address) == window_of(kSharedWindow) &&
      static_cast<u32>(address) >= rank_tag(warp.block.cluster->blocks.size())) {
    what = fmt::format("{} in the shared memory of a block that the cluster does not have", size);
  } else if (buffer == nullptr || (buffer->space == Space::global && !buffer->is_near(address))) {
    what = describe_stray(warp.launch.memory, address, request.bytes);
  } else if (buffer->space == Space::local &&
             !is_within_own_stack(warp, lane, address, request.bytes)) {
    what = fmt::format("{} outside the thread's local memory", size);
  } else if (!buffer->holds(address, request.bytes)) {
    what = buffer->describe_overrun(address, request.bytes);
  } else if ((address & (request.alignment - 1)) != 0) {
    kind = Finding::Kind::misaligned;
    what = fmt::format("{} at {}, which is not aligned to {}", size, buffer->element_at(address),
                       request.alignment);
  } else {
    kind = Finding::Kind::input_written;
    what = fmt::format("{} at {}, which is an input", size, buffer->element_at(address));
  }
  return {kind, fmt::format("a {} of {}", verb, what), {warp.site("", instruction, lane)}, address};
}

/// Whether a card would most likely have memory there. It maps 2 MiB at a time.
bool goes_unnoticed(const Warp& warp, const Buffer* buffer, Address address,
                    const Request& request) {
  constexpr u64 kReach = 2 << 20;
  if (buffer == nullptr) buffer = warp.launch.memory.find_freed(address);
  return buffer != nullptr && (address & (request.alignment - 1)) == 0 &&
         address - buffer->base + kReach <= buffer->bytes + 2 * kReach;
}

void land(Warp& warp, PendingCopy& copy, Mask lanes) {
  u8 *const data = copy.target->data, *const defined = copy.target->defined;
  for_each_piece(lanes, copy.bytes, [&](u32 lane, auto bytes) {
    std::memcpy(data + copy.offsets[lane], copy.data[lane].data(), bytes);
    std::memcpy(defined + copy.offsets[lane], copy.defined[lane].data(), bytes);
  });
  copy.lanes &= ~lanes;
  if (warp.launch.observers.empty()) return;
  notify(warp, *copy.instruction,
         {Access::Kind::write,
          *copy.target,
          copy.offsets.data(),
          lanes,
          copy.bytes,
          {},
          0,
          copy.unchanged & lanes,
          following_lanes(copy.offsets, copy.bytes)});
}

}  // namespace

Buffer& checked_buffer(Warp& warp, const Instruction& instruction, u32 lane, Address address,
                       const Request& request) {
  Buffer* const buffer = warp.block.find(address);
  if (buffer == nullptr || !is_allowed(warp, lane, *buffer, address, request) ||
      (request.kind != Access::Kind::read && !buffer->is_writable())) {
    const auto fault = [&] { return fault_of(warp, instruction, lane, buffer, address, request); };
    if (!goes_unnoticed(warp, buffer, address, request)) throw Stop{fault()};
    warp.launch.report(&instruction, nullptr, fault);
    return warp.launch.void_at(address, request.bytes);
  }
  if (buffer->tag != 0 && buffer->owner->is_gone) [[unlikely]]
    report_use_after_exit(*buffer, address, warp.event(instruction, lane));
  if (request.kind != Access::Kind::read) warp.launch.prepare_store(*buffer);
  return *buffer;
}

void report_use_after_exit(const Buffer& buffer, Address address, const Event& use) {
  const Block& owner = *buffer.owner;
  owner.launch.report(use.instruction, owner.last_exit.instruction, [&] {
    return Finding{Finding::Kind::race,
                   fmt::format("a block may exit while {} uses {}",
                               use.instruction->modes.asynchronous ? "a copy" : "another",
                               buffer.element_at(address)),
                   {owner.launch.site("use", use), owner.launch.site("exit", owner.last_exit)}};
  });
}

Mask lanes_within(const Warp& warp, Mask lanes, const Buffer& buffer, const Addresses& addresses,
                  const Request& request) {
  Mask within = 0;
  for (const u32 lane : LanesOf{lanes}) {
    if (is_allowed(warp, lane, buffer, addresses[lane], request)) within |= lane_bit(lane);
  }
  return within;
}

void notify_lane(Warp& warp, const Instruction& instruction, u32 lane, Access::Kind kind,
                 Buffer& buffer, Address address, u32 bytes, bool unchanged) {
  Addresses offsets{};
  offsets[lane] = address - buffer.base;
  notify(
      warp, instruction,
      {kind, buffer, offsets.data(), lane_bit(lane), bytes, {}, 0, unchanged ? lane_bit(lane) : 0});
}

// The lanes' oldest copies usually stem from one instruction, and then land as one access.
void land_copies(Warp& warp, Mask lanes, std::optional<u32> may_stay) {
  // A lane's copies are due in order, so one that stays ends the search for that lane.
  for (auto copy = warp.copies.begin(); copy != warp.copies.end() && lanes != 0;) {
    for (const u32 lane : LanesOf{may_stay ? lanes & copy->lanes : 0}) {
      if (warp.threads[lane].committed_groups - copy->groups[lane] <= *may_stay)
        lanes &= ~lane_bit(lane);
    }
    if (const Mask due = lanes & copy->lanes; due != 0) land(warp, *copy, due);
    copy = copy->lanes == 0 ? warp.copies.erase(copy) : std::next(copy);
  }
}

void transfer_part(Warp& warp, const Instruction& instruction, Mask lanes,
                   const Addresses& addresses, const Request& request, const Operand& operand,
                   u32 register_byte) {
  const auto move = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    Access access{request.kind,  buffer,        offsets.data(), within,
                  request.bytes, {&operand, 1}, register_byte};
    for (const u32 lane : LanesOf{within}) {
      u64 value = warp.get(operand, lane);
      u8* const part = reinterpret_cast<u8*>(&value) + register_byte;
      if (request.kind == Access::Kind::read) {
        std::memcpy(part, buffer.data + offsets[lane], request.bytes);
        warp.set(operand, lane, value);
      } else if (!write_bytes(buffer, offsets[lane], part, request.bytes)) {
        access.unchanged |= lane_bit(lane);
      }
    }
    notify(warp, instruction, access);
  };
  for_each_buffer(warp, instruction, lanes, addresses, request, move);
}

}  // namespace warpcheck::emu
