// Loads, stores, asynchronous copies and fences.

#include <cstring>

#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace transfer {

/// The weight of a volatile or ordered load, which may be how a thread waits.
void note_if_polling(Warp& warp, const Instruction& instruction, const Buffer& buffer) {
  if (instruction.modes.order == Order::weak) return;
  warp.note_poll(kIdlePoll);
  if (buffer.may_change_unseen()) warp.launch.polled_host_at = warp.launch.progress;
}

/// Whether each lane's access follows straight on from that of the lane before.
bool is_dense(const u64* offsets, u64 bytes) {
  constexpr Addresses kLaneNumbers = [] {
    Addresses numbers{};
    for (u32 lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
    return numbers;
  }();
  const int shift = std::countr_zero(bytes);
  u64 difference = 0;
  WARPCHECK_EACH_LANE(lane)
  difference |= (offsets[lane] - (kLaneNumbers[lane] << shift)) ^ offsets[0];
  return difference == 0;
}

template <typename T>
T read_as(const u8* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Whether the registers are just as wide as the T that each is to hold.
template <typename T>
bool are_fitting(std::span<const Operand> registers) {
  bool fitting = true;
  for (const Operand& operand : registers) fitting &= operand.wide == (sizeof(T) == 8);
  return fitting;
}

/// The next warps will most likely go on where this one ends.
void prefetch_beyond(const u8* bytes, u32 count) {
  constexpr u32 kLine = 64, kWarpsAhead = 4;
  for (u32 at = 0; at < count; at += kLine) __builtin_prefetch(bytes + kWarpsAhead * count + at);
}

void prefetch_both_beyond(const Buffer& buffer, u64 offset, u32 count) {
  prefetch_beyond(buffer.data + offset, count);
  prefetch_beyond(buffer.defined + offset, count);
}

/// Fills `kCount` registers of every lane from where `place(lane)` says.
template <typename T, u32 kCount>
void read_lanes(Warp& warp, const Operand* results, const auto& place) {
  std::array<Storage<T>*, kCount> into;
  for (u32 i = 0; i < kCount; ++i) into[i] = warp.lanes<Storage<T>>(results[i]);
  WARPCHECK_EACH_LANE(lane) {
    const u8* const from = place(lane);
#pragma GCC unroll 4
    for (u32 i = 0; i < kCount; ++i)
      into[i][lane] = to_bits<Storage<T>>(read_as<T>(from + i * sizeof(T)));
  }
}

template <typename T, u32 kCount>
void read_dense(Warp& warp, const Operand* results, const u8* from) {
  read_lanes<T, kCount>(warp, results,
                        [from](u64 lane) { return from + lane * kCount * sizeof(T); });
}

template <typename T, u32 kCount>
void write_dense(const Warp& warp, const Operand* sources, const Buffer& buffer, u64 offset) {
  std::array<const Storage<T>*, kCount> from;
  for (u32 i = 0; i < kCount; ++i) from[i] = warp.lanes<Storage<T>>(sources[i]);
  T* const data = reinterpret_cast<T*>(buffer.data + offset);
  T* const defined = reinterpret_cast<T*>(buffer.defined + offset);
  WARPCHECK_EACH_LANE(lane) {
#pragma GCC unroll 4
    for (u32 i = 0; i < kCount; ++i) {
      data[u64{lane} * kCount + i] = static_cast<T>(from[i][lane]);
      defined[u64{lane} * kCount + i] = static_cast<T>(~u64{0});
    }
  }
}

/// The lanes whose part of a dense store would change or initialise something.
template <typename T, u32 kCount>
Mask changed_by(const Warp& warp, const Operand* sources, const Buffer& buffer, u64 offset) {
  alignas(Slot) std::array<u32, kLanes> changes{};
  for (u32 i = 0; i < kCount; ++i) {
    const auto* const from = warp.lanes<Storage<T>>(sources[i]);
    WARPCHECK_EACH_LANE(lane) {
      const u64 at = offset + (u64{lane} * kCount + i) * sizeof(T);
      changes[lane] |= ((read_as<T>(buffer.data + at) ^ static_cast<T>(from[lane])) |
                        static_cast<T>(~read_as<T>(buffer.defined + at))) != 0;
    }
  }
  return mask_of(changes.data());
}

/// Where 32 lanes access 32 neighbours in one global buffer and nothing observes them, which is the
/// common case, that buffer and the first lane's offset. Anything else, every fault included, takes
/// the general way.
template <u32 kBytes>
std::pair<Buffer*, u64> dense_global(const Warp& warp, const Instruction& instruction, Mask lanes,
                                     const Operand& address) {
  if (lanes != kAllLanes || !warp.launch.observers.empty() || !address.wide ||
      instruction.modes.order != Order::weak || instruction.modes.space == Space::shared) {
    return {};
  }
  const u64* const bases = warp.lanes<u64>(address);
  const Address first = bases[0] + address.displacement;
  Buffer* const buffer = warp.launch.memory.find(first);
  if (buffer == nullptr || !buffer->holds(first, kLanes * kBytes) || first % kBytes != 0 ||
      !is_dense(bases, kBytes)) {
    return {};
  }
  return {buffer, first - buffer->base};
}

template <typename T, u32 kCount>
void load_anywhere(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr u32 kBytes = kCount * sizeof(T);
  const std::span<const Operand> registers(instruction.operands.data(), kCount);
  const auto read = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    const u8* const data = buffer.data;
    if (within != kAllLanes || !are_fitting<T>(registers)) {
      for (u32 i = 0; i < kCount; ++i) {
        const Operand result = registers[i];
        for (const u32 lane : LanesOf{within})
          warp.set(result, lane, to_bits(read_as<T>(data + offsets[lane] + i * sizeof(T))));
      }
    } else if (is_dense(offsets.data(), kBytes)) {
      if (buffer.space == Space::global) prefetch_both_beyond(buffer, offsets[0], kLanes * kBytes);
      read_dense<T, kCount>(warp, registers.data(), data + offsets[0]);
    } else {
      read_lanes<T, kCount>(warp, registers.data(), [&](u32 lane) { return data + offsets[lane]; });
    }
    note_if_polling(warp, instruction, buffer);
    if (warp.launch.observers.empty()) return;
    notify(warp, instruction,
           {Access::Kind::read, buffer, offsets.data(), within, kBytes, registers, 0, 0,
            following_lanes(offsets, kBytes)});
  };
  alignas(Slot) Addresses addresses;
  load_addresses(warp, instruction.operands[kCount], instruction.modes.space, addresses);
  for_each_buffer(warp, instruction, lanes, addresses, {Access::Kind::read, kBytes}, read);
}

/// The executor as a call of its own, so that its caller's quick way needs no stack frame.
template <Execute execute>
[[gnu::noinline]] void apart(Warp& warp, const Instruction& instruction, Mask lanes) {
  on_best_unit<execute>(warp, instruction, lanes);
}

/// Each of `kCount` registers gets a T.
template <typename T, u32 kCount>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr u32 kBytes = kCount * sizeof(T);
  const Operand* const operands = instruction.operands.data();
  const auto [buffer, offset] = dense_global<kBytes>(warp, instruction, lanes, operands[kCount]);
  if (buffer == nullptr || !are_fitting<T>({operands, kCount}))
    return apart<load_anywhere<T, kCount>>(warp, instruction, lanes);
  prefetch_beyond(buffer->data + offset, kLanes * kBytes);
  read_dense<T, kCount>(warp, operands, buffer->data + offset);
}

/// A kernel's parameter at a fixed place is the same in every lane.
template <typename T>
void load_parameter(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Operand& result = instruction.operands[0];
  const Operand& address = instruction.operands[1];
  const Buffer& parameters = warp.launch.parameters;
  if (address.bank != Bank::constants || result.wide != (sizeof(T) == 8) || warp.watched ||
      !parameters.holds(address.displacement, sizeof(T))) {
    return apart<load_anywhere<T, 1>>(warp, instruction, lanes);
  }
  const T value = read_as<T>(parameters.data + (address.displacement - parameters.base));
  T* const into = warp.lanes<T>(result);
  if (lanes == kAllLanes) {
    WARPCHECK_EACH_LANE(lane) into[lane] = value;
  } else {
    for (const u32 lane : LanesOf{lanes}) into[lane] = value;
  }
}

/// Returns the lanes that changed or initialised something, if `kCompare`.
template <typename T, u32 kCount, bool kCompare>
Mask write_scattered(const Warp& warp, const Operand* sources, const Buffer& buffer,
                     const Addresses& offsets, Mask lanes) {
  const Buffer target = buffer;  // Local copies, which the stores cannot be taken to change.
  Mask changed = 0;
  for (u32 i = 0; i < kCount; ++i) {
    const Operand source = sources[i];
    const u32* const words = warp.lanes<u32>(source);
    for (const u32 lane : LanesOf{lanes}) {
      const auto value =
          static_cast<T>(source.wide ? reinterpret_cast<const u64*>(words)[lane] : words[lane]);
      const bool changes = write_bytes(target, offsets[lane] + i * sizeof(T), &value, sizeof(T));
      if (kCompare) changed |= Mask{changes} << lane;
    }
  }
  return changed;
}

template <typename T, u32 kCount>
void store_anywhere(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr u32 kBytes = kCount * sizeof(T);
  const Operand* const sources = &instruction.operands[1];
  const bool is_observed = !warp.launch.observers.empty();
  const auto write = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    if (buffer.space != Space::local) ++warp.launch.progress;
    Mask changed = 0;
    if (within == kAllLanes && are_fitting<T>({sources, kCount}) &&
        is_dense(offsets.data(), kBytes)) {
      if (buffer.space == Space::global) prefetch_both_beyond(buffer, offsets[0], kLanes * kBytes);
      if (is_observed) changed = changed_by<T, kCount>(warp, sources, buffer, offsets[0]);
      write_dense<T, kCount>(warp, sources, buffer, offsets[0]);
    } else if (is_observed) {
      changed = write_scattered<T, kCount, true>(warp, sources, buffer, offsets, within);
    } else {
      write_scattered<T, kCount, false>(warp, sources, buffer, offsets, within);
    }
    notify(warp, instruction,
           {Access::Kind::write,
            buffer,
            offsets.data(),
            within,
            kBytes,
            {sources, kCount},
            0,
            within & ~changed,
            is_observed ? following_lanes(offsets, kBytes) : 0});
  };
  alignas(Slot) Addresses addresses;
  load_addresses(warp, instruction.operands[0], instruction.modes.space, addresses);
  for_each_buffer(warp, instruction, lanes, addresses, {Access::Kind::write, kBytes}, write);
}

template <typename T, u32 kCount>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr u32 kBytes = kCount * sizeof(T);
  const Operand* const operands = instruction.operands.data();
  const auto [buffer, offset] = dense_global<kBytes>(warp, instruction, lanes, operands[0]);
  if (buffer == nullptr || !buffer->is_writable() || !are_fitting<T>({operands + 1, kCount}))
    return apart<store_anywhere<T, kCount>>(warp, instruction, lanes);
  prefetch_beyond(buffer->defined + offset, kLanes * kBytes);
  write_dense<T, kCount>(warp, operands + 1, *buffer, offset);
  ++warp.launch.progress;
}

/// What a `cp.async` will write: the bytes that each lane takes from its source, and then zeros.
void read_pieces(Warp& warp, const Instruction& instruction, Mask lanes, PendingCopy& copy) {
  const u32 bytes = copy.bytes;
  alignas(Slot) Addresses from;
  load_addresses(warp, instruction.operands[1], Space::global, from);
  std::array<u32, kLanes> taken{};
  for (const u32 lane : LanesOf{lanes}) {
    const u32 last = warp.get(instruction.operands.back(), lane);
    taken[lane] = !instruction.modes.may_ignore_source ? last : last != 0 ? 0 : bytes;
    if ((bytes != 4 && bytes != 8 && bytes != 16) || taken[lane] > bytes)
      warp.stop(Finding::Kind::trap, "cp.async has an invalid size", instruction, lane);
  }
  std::memset(&copy.data, 0, sizeof copy.data);
  std::memset(&copy.defined, 0xff, sizeof copy.defined);
  for (Mask left = lanes; left != 0;) {
    const u32 count = taken[first_lane(left)];
    alignas(Slot) std::array<u32, kLanes> takes_as_many;
    WARPCHECK_EACH_LANE(lane) takes_as_many[lane] = taken[lane] == count ? 1 : 0;
    const Mask alike = left & mask_of(takes_as_many.data());
    left &= ~alike;
    const auto read = [&](Buffer& source, const Addresses& offsets, Mask within) {
      const u8 *const data = source.data, *const defined = source.defined;
      for_each_piece(within, count, [&](u32 lane, auto size) {
        std::memcpy(copy.data[lane].data(), data + offsets[lane], size);
        std::memcpy(copy.defined[lane].data(), defined + offsets[lane], size);
      });
      if (warp.launch.observers.empty()) return;
      const Mask follows = count == bytes ? following_lanes(offsets, bytes) : 0;
      notify(warp, instruction,
             {Access::Kind::read, source, offsets.data(), within, count, {}, 0, 0, follows});
    };
    if (count != 0)
      for_each_buffer(warp, instruction, alike, from, {Access::Kind::read, count, bytes}, read);
  }
}

/// The data arrives as late as it may, at the wait. Until then the destination is undefined.
void copy_async(Warp& warp, const Instruction& instruction, Mask lanes) {
  PendingCopy copy;
  copy.instruction = &instruction;
  copy.bytes = warp.get(instruction.operands[2], first_lane(lanes));
  read_pieces(warp, instruction, lanes, copy);
  WARPCHECK_EACH_LANE(lane) copy.groups[lane] = warp.threads[lane].committed_groups;
  const auto claim = [&](Buffer& target, const Addresses& offsets, Mask within) {
    const u8* const data = target.data;
    u8* const defined = target.defined;
    Mask unchanged = 0;
    for_each_piece(within, copy.bytes, [&](u32 lane, auto size) {
      unchanged |= Mask{std::memcmp(data + offsets[lane], copy.data[lane].data(), size) == 0}
                   << lane;
      std::memset(defined + offsets[lane], 0, size);
    });
    copy.target = &target;
    copy.lanes = within;
    copy.unchanged = unchanged;
    copy.offsets = offsets;
    if (target.space == Space::shared) warp.copies.push_back(copy);
    if (warp.launch.observers.empty()) return;
    notify(warp, instruction,
           {Access::Kind::write,
            target,
            offsets.data(),
            within,
            copy.bytes,
            {},
            0,
            unchanged,
            following_lanes(offsets, copy.bytes)});
  };
  alignas(Slot) Addresses to;
  load_addresses(warp, instruction.operands[0], Space::shared, to);
  for_each_buffer(warp, instruction, lanes, to, {Access::Kind::write, copy.bytes}, claim);
}

void commit_copies(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) ++warp.threads[lane].committed_groups;
}

void wait_for_copies(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (instruction.operands.empty()) commit_copies(warp, instruction, lanes);
  land_copies(
      warp, lanes,
      instruction.operands.empty() ? 0 : warp.get(instruction.operands[0], first_lane(lanes)));
}

/// A cache policy is opaque, and only a hint.
void give_any_policy(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) warp.set(instruction.operands[0], lane, 0);
}

void test_space(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) {
    const Address address = warp.get(instruction.operands[1], lane);
    const Buffer* const buffer = warp.block.find(address);
    Space space = buffer != nullptr ? buffer->space : Space::global;
    if (window_of(address) == window_of(kSharedWindow)) {
      const bool is_remote = buffer != nullptr && buffer->owner != &warp.block;
      space = is_remote && !instruction.modes.in_cluster ? Space::generic : Space::shared;
    }
    warp.set(instruction.operands[0], lane, space == instruction.modes.space ? 1 : 0);
  }
}

template <typename T, u32 kCount = 1>
constexpr Semantics kLoad{std::string_view("xxxx=m").substr(4 - kCount),
                          on_best_unit<load<T, kCount>>, Kind::memory};

template <typename T, u32 kCount = 1>
constexpr Semantics kStore{std::string_view("=mxxxx").substr(0, 2 + kCount),
                           on_best_unit<store<T, kCount>>, Kind::memory};

#define WARPCHECK_LD "{ld,ld.global,ld.shared,ld.local,ld.const,ld.param,ldu.global}"
#define WARPCHECK_ST "st{,.global,.shared,.local,.param}"

constexpr Row kRows[] = {
    {"ld.param.{b,u,f}32", {"x=m", on_best_unit<load_parameter<u32>>, Kind::memory}},
    {"ld.param.{b,u,s,f}64", {"x=m", on_best_unit<load_parameter<u64>>, Kind::memory}},
    {WARPCHECK_LD ".{b,u}8", kLoad<u8>},
    {WARPCHECK_LD ".s8", kLoad<s8>},
    {WARPCHECK_LD ".{b,u}16", kLoad<u16>},
    {WARPCHECK_LD ".s16", kLoad<s16>},
    {WARPCHECK_LD ".{b,u,f}32", kLoad<u32>},
    {WARPCHECK_LD ".s32", kLoad<s32>},
    {WARPCHECK_LD ".{b,u,s,f}64", kLoad<u64>},
    {WARPCHECK_LD ".v2.{b,u}8", kLoad<u8, 2>},
    {WARPCHECK_LD ".v2.s8", kLoad<s8, 2>},
    {WARPCHECK_LD ".v2.{b,u}16", kLoad<u16, 2>},
    {WARPCHECK_LD ".v2.s16", kLoad<s16, 2>},
    {WARPCHECK_LD ".v2.{b,u,f}32", kLoad<u32, 2>},
    {WARPCHECK_LD ".v2.s32", kLoad<s32, 2>},
    {WARPCHECK_LD ".v2.{b,u,s,f}64", kLoad<u64, 2>},
    {WARPCHECK_LD ".v4.{b,u}8", kLoad<u8, 4>},
    {WARPCHECK_LD ".v4.s8", kLoad<s8, 4>},
    {WARPCHECK_LD ".v4.{b,u}16", kLoad<u16, 4>},
    {WARPCHECK_LD ".v4.s16", kLoad<s16, 4>},
    {WARPCHECK_LD ".v4.{b,u,f}32", kLoad<u32, 4>},
    {WARPCHECK_LD ".v4.s32", kLoad<s32, 4>},
    {WARPCHECK_ST ".{b,u,s}8", kStore<u8>},
    {WARPCHECK_ST ".{b,u,s}16", kStore<u16>},
    {WARPCHECK_ST ".{b,u,s,f}32", kStore<u32>},
    {WARPCHECK_ST ".{b,u,s,f}64", kStore<u64>},
    {WARPCHECK_ST ".v2.{b,u,s}8", kStore<u8, 2>},
    {WARPCHECK_ST ".v2.{b,u,s}16", kStore<u16, 2>},
    {WARPCHECK_ST ".v2.{b,u,s,f}32", kStore<u32, 2>},
    {WARPCHECK_ST ".v2.{b,u,s,f}64", kStore<u64, 2>},
    {WARPCHECK_ST ".v4.{b,u,s}8", kStore<u8, 4>},
    {WARPCHECK_ST ".v4.{b,u,s}16", kStore<u16, 4>},
    {WARPCHECK_ST ".v4.{b,u,s,f}32", kStore<u32, 4>},
    {"cp.async.ca.shared.global", {"=mmr", on_best_unit<copy_async>, Kind::memory}},
    {"cp.async.ca.shared.global", {"=mmrr", on_best_unit<copy_async>, Kind::memory}},
    {"cp.async.commit_group", {"=", commit_copies, Kind::effect}},
    {"cp.async.wait_group", {"=r", wait_for_copies, Kind::effect}},
    {"cp.async.wait_all", {"=", wait_for_copies, Kind::effect}},
    {"{membar.gl,fence.acq_rel.gpu}", {"=", fence, Kind::effect}},
    {"prefetch{,.global}.L2", {"=m", ignore, Kind::effect}},
    {"fence.proxy.alias", {"=", ignore, Kind::effect}},
    {"createpolicy.fractional.L2::evict_last.b64", {"l=", give_any_policy}},
    {"createpolicy.fractional.L2::evict_last.b64", {"l=f", give_any_policy}},
    {"isspacep.{global,shared,local,const}", {"p=l", test_space}},
};

constexpr Row kHopperRows[] = {
    {"fence.{mbarrier_init.release,release.sync_restrict::shared::cta}.cluster",
     {"=", fence, Kind::effect}},
    {"fence.acquire.sync_restrict::shared::cluster.cluster", {"=", ignore, Kind::effect}},
};

}  // namespace transfer

Rows memory_rows() { return {transfer::kRows, transfer::kHopperRows}; }

}  // namespace warpcheck::emu
