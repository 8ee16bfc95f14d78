// Loads, stores, asynchronous copies and fences.

#include <cstring>

#include "device/emu/run/access.hpp"

namespace warpcheck::emu {
namespace transfer {

/// The weight of a volatile or ordered load, which may be how a thread waits.
void note_if_polling(Warp& warp, const Instruction& instruction) {
  if (instruction.modes.order != Order::weak) warp.note_poll(kIdlePoll);
}

template <typename T>
bool is_dense(const u64* offsets) {
  u64 difference = 0;
  WARPCHECK_EACH_LANE(lane) difference |= offsets[lane] - offsets[0] - lane * sizeof(T);
  return difference == 0;
}

template <typename T>
T read_as(const u8* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void read_dense(Warp& warp, const Operand& result, const u8* from) {
  auto* const into = warp.lanes<Storage<T>>(result);
  WARPCHECK_EACH_LANE(lane) into[lane] = to_bits<Storage<T>>(read_as<T>(from + lane * sizeof(T)));
}

/// Returns the lanes that changed or initialised something, if `kCompare`.
template <typename T, bool kCompare>
Mask write_dense(const Warp& warp, const Operand& source, const Buffer& buffer, u64 offset) {
  constexpr auto kDefined = static_cast<T>(~u64{0});
  const auto* const from = warp.lanes<Storage<T>>(source);
  T* const data = reinterpret_cast<T*>(buffer.data + offset);
  T* const defined = reinterpret_cast<T*>(buffer.defined + offset);
  Mask changed = 0;
  WARPCHECK_EACH_LANE(lane) {
    const auto value = static_cast<T>(from[lane]);
    if (kCompare) changed |= Mask{((data[lane] ^ value) | (defined[lane] ^ kDefined)) != 0} << lane;
    data[lane] = value;
    defined[lane] = kDefined;
  }
  return changed;
}

/// Where 32 lanes access 32 neighbours in one global buffer, which is the common case, that buffer
/// and the first lane's offset. Anything else, every fault included, takes the general way.
template <typename T>
std::pair<Buffer*, u64> dense_global(const Warp& warp, const Instruction& instruction, Mask lanes,
                                     const Operand& address, const Operand& value) {
  if (lanes != kAllLanes || instruction.operands.size() != 2 || !address.wide ||
      value.wide != (sizeof(T) == 8) || instruction.modes.order != Order::weak) {
    return {};
  }
  const u64* const bases = warp.lanes<u64>(address);
  const Address first = bases[0] + address.displacement;
  Buffer* const buffer = warp.launch.memory.find(first);
  if (buffer == nullptr || !buffer->holds(first, kLanes * sizeof(T)) || first % sizeof(T) != 0 ||
      instruction.modes.space == Space::shared || !is_dense<T>(bases)) {
    return {};
  }
  return {buffer, first - buffer->base};
}

/// Each register holds a T.
template <typename T>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (warp.launch.observers.empty()) {
    const Operand& result = instruction.operands[0];
    const auto [buffer, offset] =
        dense_global<T>(warp, instruction, lanes, instruction.operands[1], result);
    if (buffer != nullptr) return read_dense<T>(warp, result, buffer->data + offset);
  }
  const std::span<const Operand> registers(instruction.operands.data(), instruction.results);
  const auto bytes = static_cast<u32>(registers.size() * sizeof(T));
  const auto read = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    const bool whole_warp = within == kAllLanes;
    const u8* data = buffer.data;
    for (const Operand& operand : registers) {
      auto* const into = warp.lanes<Storage<T>>(operand);
      if (!whole_warp || operand.wide != (sizeof(T) == 8)) {
        for (const u32 lane : LanesOf{within}) {
          warp.set(operand, lane, to_bits(read_as<T>(data + offsets[lane])));
        }
      } else if (is_dense<T>(offsets.data())) {
        read_dense<T>(warp, operand, data + offsets[0]);
      } else {
        WARPCHECK_EACH_LANE(lane) into[lane] = to_bits(read_as<T>(data + offsets[lane]));
      }
      data += sizeof(T);
    }
    notify(warp, instruction,
           {Access::Kind::read, buffer, offsets.data(), within, bytes, registers});
  };
  alignas(Slot) Addresses addresses;
  load_addresses(warp, instruction.operands.back(), instruction.modes.space, addresses);
  for_each_buffer(warp, instruction, lanes, addresses, {Access::Kind::read, bytes}, read);
  note_if_polling(warp, instruction);
}

/// A kernel's parameter at a fixed place is the same in every lane.
template <typename T>
void load_parameter(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Operand& result = instruction.operands[0];
  const Operand& address = instruction.operands[1];
  const Buffer& parameters = warp.launch.parameters;
  if (address.bank != Bank::constants || result.wide != (sizeof(T) == 8) || warp.watched ||
      lanes != kAllLanes || !parameters.holds(address.displacement, sizeof(T))) {
    return on_best_unit<load<T>>(warp, instruction, lanes);
  }
  const T value = read_as<T>(parameters.data + (address.displacement - parameters.base));
  T* const into = warp.lanes<T>(result);
  WARPCHECK_EACH_LANE(lane) into[lane] = value;
}

template <typename T>
Mask write_scattered(const Warp& warp, std::span<const Operand> registers, const Buffer& buffer,
                     const Addresses& offsets, Mask lanes) {
  Mask changed = 0;
  for (std::size_t i = 0; i < registers.size(); ++i) {
    for (const u32 lane : LanesOf{lanes}) {
      const auto value = static_cast<T>(warp.get(registers[i], lane));
      changed |= Mask{write_bytes(buffer, offsets[lane] + i * sizeof(T), &value, sizeof(T))}
                 << lane;
    }
  }
  return changed;
}

template <typename T>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (warp.launch.observers.empty()) {
    const Operand& source = instruction.operands[1];
    const auto [buffer, offset] =
        dense_global<T>(warp, instruction, lanes, instruction.operands[0], source);
    if (buffer != nullptr && buffer->is_writable()) {
      write_dense<T, false>(warp, source, *buffer, offset);
      ++warp.launch.progress;
      return;
    }
  }
  const std::span<const Operand> registers = std::span(instruction.operands).subspan(1);
  const auto bytes = static_cast<u32>(registers.size() * sizeof(T));
  const auto write = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    if (buffer.space != Space::local) ++warp.launch.progress;
    const bool dense = within == kAllLanes && bytes == sizeof(T) &&
                       registers[0].wide == (sizeof(T) == 8) && is_dense<T>(offsets.data());
    const Mask changed = dense ? write_dense<T, true>(warp, registers[0], buffer, offsets[0])
                               : write_scattered<T>(warp, registers, buffer, offsets, within);
    notify(warp, instruction,
           {Access::Kind::write, buffer, offsets.data(), within, bytes, registers, 0,
            within & ~changed});
  };
  alignas(Slot) Addresses addresses;
  load_addresses(warp, instruction.operands[0], instruction.modes.space, addresses);
  for_each_buffer(warp, instruction, lanes, addresses, {Access::Kind::write, bytes}, write);
}

/// Shows the observers one lane's access, which moves no register.
void notify_lane(Warp& warp, const Instruction& instruction, u32 lane, Access::Kind kind,
                 Buffer& buffer, Address address, u32 bytes, bool unchanged = false) {
  Addresses offsets;
  offsets[lane] = address - buffer.base;
  notify(
      warp, instruction,
      {kind, buffer, offsets.data(), lane_bit(lane), bytes, {}, 0, unchanged ? lane_bit(lane) : 0});
}

/// The data arrives as late as it may, at the wait. Until then the destination is undefined.
void copy_async(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::vector<Operand>& operands = instruction.operands;
  Addresses to, from;
  load_addresses(warp, operands[0], Space::shared, to);
  load_addresses(warp, operands[1], Space::global, from);
  warp.has_thread_state = true;
  for (const u32 lane : LanesOf{lanes}) {
    const u32 bytes = warp.get(operands[2], lane), taken = warp.get(operands.back(), lane);
    if ((bytes != 4 && bytes != 8 && bytes != 16) || taken > bytes) {
      warp.stop(Finding::Kind::trap, "cp.async has an invalid size", instruction, lane);
    }
    Thread& thread = warp.threads[lane];
    PendingCopy copy{&instruction, to[lane], bytes, thread.committed_groups, {}, {}};
    copy.defined.fill(0xff);
    if (taken != 0) {
      Buffer& source =
          checked_buffer(warp, instruction, lane, from[lane], {Access::Kind::read, taken, bytes});
      std::memcpy(copy.data.data(), source.data + (from[lane] - source.base), taken);
      std::memcpy(copy.defined.data(), source.defined + (from[lane] - source.base), taken);
      notify_lane(warp, instruction, lane, Access::Kind::read, source, from[lane], taken);
    }
    Buffer& target =
        checked_buffer(warp, instruction, lane, to[lane], {Access::Kind::write, bytes});
    const u64 offset = to[lane] - target.base;
    copy.unchanged = std::memcmp(target.data + offset, copy.data.data(), bytes) == 0;
    notify_lane(warp, instruction, lane, Access::Kind::write, target, to[lane], bytes,
                copy.unchanged);
    std::memset(target.defined + offset, 0, bytes);
    thread.copies.push_back(copy);
  }
}

void commit_copies(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) ++warp.threads[lane].committed_groups;
}

void wait_for_copies(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (instruction.operands.empty()) commit_copies(warp, instruction, lanes);
  for (const u32 lane : LanesOf{lanes}) {
    Thread& thread = warp.threads[lane];
    const u32 may_stay = instruction.operands.empty() ? 0 : warp.get(instruction.operands[0], lane);
    std::erase_if(thread.copies, [&](const PendingCopy& copy) {
      if (thread.committed_groups - copy.group <= may_stay) return false;
      Buffer& target = *warp.block.find(copy.to);
      std::memcpy(target.data + (copy.to - target.base), copy.data.data(), copy.bytes);
      std::memcpy(target.defined + (copy.to - target.base), copy.defined.data(), copy.bytes);
      notify_lane(warp, *copy.instruction, lane, Access::Kind::write, target, copy.to, copy.bytes,
                  copy.unchanged);
      return true;
    });
  }
}

void fence(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (Observer* observer : warp.launch.observers) observer->fenced(warp, instruction, lanes);
}

void ignore(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}

void test_space(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) {
    const Address address = warp.get(instruction.operands[1], lane);
    const Buffer* const buffer = warp.block.find(address);
    Space space = buffer != nullptr ? buffer->space : Space::global;
    if (window_of(address) == window_of(kSharedWindow)) space = Space::shared;
    warp.set(instruction.operands[0], lane, space == instruction.modes.space ? 1 : 0);
  }
}

template <typename T>
constexpr Semantics loads(std::string_view signature) {
  return {signature, on_best_unit<load<T>>, Kind::memory};
}

template <typename T>
constexpr Semantics stores(std::string_view signature) {
  return {signature, on_best_unit<store<T>>, Kind::memory};
}

#define WARPCHECK_LD "{ld,ld.global,ld.shared,ld.local,ld.const,ld.param,ldu.global}"
#define WARPCHECK_ST "st{,.global,.shared,.local,.param}"

constexpr Row kRows[] = {
    {"ld.param.{b,u,f}32", {"x=m", load_parameter<u32>, Kind::memory}},
    {"ld.param.{b,u,s,f}64", {"x=m", load_parameter<u64>, Kind::memory}},
    {WARPCHECK_LD ".{b,u}8", loads<u8>("x=m")},
    {WARPCHECK_LD ".s8", loads<s8>("x=m")},
    {WARPCHECK_LD ".{b,u}16", loads<u16>("x=m")},
    {WARPCHECK_LD ".s16", loads<s16>("x=m")},
    {WARPCHECK_LD ".{b,u,f}32", loads<u32>("x=m")},
    {WARPCHECK_LD ".s32", loads<s32>("x=m")},
    {WARPCHECK_LD ".{b,u,s,f}64", loads<u64>("x=m")},
    {WARPCHECK_LD ".v2.{b,u}8", loads<u8>("xx=m")},
    {WARPCHECK_LD ".v2.s8", loads<s8>("xx=m")},
    {WARPCHECK_LD ".v2.{b,u}16", loads<u16>("xx=m")},
    {WARPCHECK_LD ".v2.s16", loads<s16>("xx=m")},
    {WARPCHECK_LD ".v2.{b,u,f}32", loads<u32>("xx=m")},
    {WARPCHECK_LD ".v2.s32", loads<s32>("xx=m")},
    {WARPCHECK_LD ".v2.{b,u,s,f}64", loads<u64>("xx=m")},
    {WARPCHECK_LD ".v4.{b,u}8", loads<u8>("xxxx=m")},
    {WARPCHECK_LD ".v4.s8", loads<s8>("xxxx=m")},
    {WARPCHECK_LD ".v4.{b,u}16", loads<u16>("xxxx=m")},
    {WARPCHECK_LD ".v4.s16", loads<s16>("xxxx=m")},
    {WARPCHECK_LD ".v4.{b,u,f}32", loads<u32>("xxxx=m")},
    {WARPCHECK_LD ".v4.s32", loads<s32>("xxxx=m")},
    {WARPCHECK_ST ".{b,u,s}8", stores<u8>("=mx")},
    {WARPCHECK_ST ".{b,u,s}16", stores<u16>("=mx")},
    {WARPCHECK_ST ".{b,u,s,f}32", stores<u32>("=mx")},
    {WARPCHECK_ST ".{b,u,s,f}64", stores<u64>("=mx")},
    {WARPCHECK_ST ".v2.{b,u,s}8", stores<u8>("=mxx")},
    {WARPCHECK_ST ".v2.{b,u,s}16", stores<u16>("=mxx")},
    {WARPCHECK_ST ".v2.{b,u,s,f}32", stores<u32>("=mxx")},
    {WARPCHECK_ST ".v2.{b,u,s,f}64", stores<u64>("=mxx")},
    {WARPCHECK_ST ".v4.{b,u,s}8", stores<u8>("=mxxxx")},
    {WARPCHECK_ST ".v4.{b,u,s}16", stores<u16>("=mxxxx")},
    {WARPCHECK_ST ".v4.{b,u,s,f}32", stores<u32>("=mxxxx")},
    {"cp.async.ca.shared.global", {"=mmr", copy_async, Kind::memory}},
    {"cp.async.ca.shared.global", {"=mmrr", copy_async, Kind::memory}},
    {"cp.async.commit_group", {"=", commit_copies, Kind::effect}},
    {"cp.async.wait_group", {"=r", wait_for_copies, Kind::effect}},
    {"cp.async.wait_all", {"=", wait_for_copies, Kind::effect}},
    {"{membar.gl,fence.acq_rel.gpu}", {"=", fence, Kind::effect}},
    {"prefetch{,.global}.L2", {"=m", ignore, Kind::effect}},
    {"isspacep.{global,shared,local,const}", {"p=l", test_space}},
};

}  // namespace transfer

std::span<const Row> memory_rows() { return transfer::kRows; }

}  // namespace warpcheck::emu
