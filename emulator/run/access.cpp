#include "emulator/run/access.hpp"

#include <fmt/core.h>

#include <cstring>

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
  if (buffer == nullptr || (buffer->space == Space::global && !buffer->is_near(address))) {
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
  return *buffer;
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
  Addresses offsets;
  offsets[lane] = address - buffer.base;
  notify(
      warp, instruction,
      {kind, buffer, offsets.data(), lane_bit(lane), bytes, {}, 0, unchanged ? lane_bit(lane) : 0});
}

void land_copies(Warp& warp, u32 lane, std::optional<u32> may_stay) {
  Thread& thread = warp.threads[lane];
  std::erase_if(thread.copies, [&](const PendingCopy& copy) {
    if (may_stay && thread.committed_groups - copy.group <= *may_stay) return false;
    Buffer& target = *warp.block.find(copy.to);
    std::memcpy(target.data + (copy.to - target.base), copy.data.data(), copy.bytes);
    std::memcpy(target.defined + (copy.to - target.base), copy.defined.data(), copy.bytes);
    notify_lane(warp, *copy.instruction, lane, Access::Kind::write, target, copy.to, copy.bytes,
                copy.unchanged);
    return true;
  });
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
