// Hopper's asynchronous copies: PTX ISA, "Bulk copy", "Tensor copy", "st.async" and "red.async".

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "emulator/isa/updates.hpp"
#include "emulator/run/access.hpp"
#include "emulator/run/cluster.hpp"
#include "emulator/tensor_map.hpp"

namespace warpcheck::emu {
namespace bulk {

constexpr u32 kPieceBytes = 16, kBoxAlignment = 128;

/// One lane's part in an instruction.
class Lane {
 public:
  Lane(Warp& warp, const Instruction& instruction, u32 lane, atomic::Update reduce)
      : warp_(warp), instruction_(instruction), lane_(lane), reduce_(reduce) {}

  u32 count() const { return instruction_.operands.size(); }
  u64 value(u32 operand) const { return warp_.get(instruction_.operands[operand], lane_); }
  const Modes& modes() const { return instruction_.modes; }

  Address address(u32 operand, Space space, u32 alignment) const {
    Addresses addresses;
    load_addresses(warp_, instruction_.operands[operand], space, addresses);
    if (addresses[lane_] % alignment != 0) {
      const Buffer* const buffer = warp_.block.find(addresses[lane_]);
      stop(Finding::Kind::misaligned,
           fmt::format("an asynchronous copy uses {}, which is not aligned to {}",
                       buffer != nullptr ? buffer->element_at(addresses[lane_]) : "an address",
                       alignment));
    }
    return addresses[lane_];
  }

  [[noreturn]] void stop(Finding::Kind kind, std::string summary) const {
    warp_.stop(kind, std::move(summary), instruction_, lane_);
  }

  Copy copy_of(u64 bytes) const {
    if (bytes > kPackedSharedBytes) {
      stop(Finding::Kind::out_of_bounds,
           fmt::format("a bulk copy of {} bytes is larger than shared memory", bytes));
    }
    Copy copy{.warp = &warp_, .instruction = &instruction_, .lane = lane_, .reduce = reduce_};
    copy.type = modes().types[0];
    copy.reserve(bytes);
    return copy;
  }

  void issue(Copy copy) const { warp_.block.cluster->copies.issue(std::move(copy)); }

  /// Calls `aim(copy, to)` and issues the copy, for each block that it goes to. The mbarrier is the
  /// last operand, or comes before the mask of a multicast.
  void send(const Copy& model, Address to, const auto& aim) const {
    const bool multicasts = instruction_.form->sources().back() == 'h';
    const Address mbarrier = address(count() - (multicasts ? 2 : 1), Space::shared, 8);
    for (const u32 rank : LanesOf{multicasts ? static_cast<u16>(value(count() - 1)) : 1U}) {
      const auto in_block = [&](Address own) {
        return multicasts ? (own & ~u64{0xff000000}) | rank_tag(rank) : own;
      };
      Copy copy = model;
      copy.mbarrier = in_block(mbarrier);
      aim(copy, in_block(to));
      issue(std::move(copy));
    }
  }

  TensorMap tensor_map(u32 operand, u32 axes) const;

 private:
  Warp& warp_;
  const Instruction& instruction_;
  u32 lane_;
  atomic::Update reduce_;
};

TensorMap Lane::tensor_map(u32 operand, u32 axes) const {
  const Address place = address(operand, Space::generic, TensorMap::kAlignment);
  const Buffer* const buffer = warp_.block.find(place);
  if (buffer == nullptr || !buffer->holds(place, sizeof(TensorMap)))
    stop(Finding::Kind::out_of_bounds, "a tensor map is not in the device's memory");
  if (buffer->space == Space::local || buffer->space == Space::shared) {
    stop(Finding::Kind::out_of_bounds,
         "a tensor map is in local or shared memory; a parameter needs __grid_constant__");
  }
  TensorMap map;
  std::memcpy(&map, buffer->data + (place - buffer->base), sizeof map);
  for (Observer* observer : warp_.launch.observers)
    observer->tensor_map_used(warp_, instruction_, lane_, *buffer, place);
  if (const std::string flaw = map.flaw(); !flaw.empty())
    stop(Finding::Kind::trap, "a tensor map is not valid: " + flaw);
  if (map.axes() != axes) {
    stop(Finding::Kind::trap,
         fmt::format("a copy has {} coordinates, and its tensor map {} axes", axes, map.axes()));
  }
  if (map.interleave != 0) throw Unsupported("emu does not implement interleaved tensor maps");
  return map;
}

u32 size_of(const Lane& own) {
  const u32 bytes = own.value(2);
  if (bytes % kPieceBytes == 0) return bytes;
  own.stop(Finding::Kind::misaligned,
           fmt::format("a bulk copy of {} bytes is not a multiple of 16", bytes));
}

template <Space kFrom>
void copy_in(const Lane& own) {
  const u32 bytes = size_of(own);
  Copy model = own.copy_of(bytes);
  if (bytes != 0) model.read(own.address(1, kFrom, kPieceBytes), bytes, 0);
  own.send(model, own.address(0, Space::shared, kPieceBytes), [&](Copy& copy, Address to) {
    if (bytes != 0) copy.write(to, bytes, 0);
  });
}

void copy_out(const Lane& own) {
  const u32 bytes = size_of(own);
  if (bytes == 0) return;
  Copy copy = own.copy_of(bytes);
  copy.read(own.address(1, Space::shared, kPieceBytes), bytes, 0);
  copy.write(own.address(0, Space::global, kPieceBytes), bytes, 0);
  own.issue(std::move(copy));
}

/// A tensor map, and the coordinates that follow it among the operands.
struct Box {
  Box(const Lane& own, u32 operand, u32 axes) : map(own.tensor_map(operand, axes)), start(axes) {
    for (u32 axis = 0; axis < axes; ++axis)
      start[axis] = static_cast<s32>(own.value(operand + 1 + axis));
    if (s64{start[0]} * map.type().bytes() % kPieceBytes == 0) return;
    own.stop(Finding::Kind::misaligned,
             fmt::format("a box starts at element {} of its rows, which is not aligned to 16 bytes",
                         start[0]));
  }

  Copy copy_for(const Lane& own) const {
    using enum TensorMap::Element;
    Copy copy = own.copy_of(map.box_bytes());
    copy.type = map.type();
    copy.flushes = map.element == f32_ftz || map.element == tf32_ftz;
    return copy;
  }

  TensorMap map;
  std::vector<s32> start;
};

template <u32 kAxes>
void load_box(const Lane& own) {
  constexpr u16 kNan = 0x7ff7;  // In every real type.
  const Box box(own, 1, kAxes);
  Copy model = box.copy_for(own);
  model.rounds_to_tf32 = box.map.element >= TensorMap::Element::tf32;
  for (u32 at = 0; box.map.fills_with_nan != 0 && at < model.data.size(); at += sizeof kNan)
    std::memcpy(&model.data[at], &kNan, sizeof kNan);
  box.map.for_each_row(box.start, false,
                       [&](Address from, u32 bytes, u32 at) { model.read(from, bytes, at); });
  own.send(model, own.address(0, Space::shared, kBoxAlignment), [&](Copy& copy, Address to) {
    for (u32 at = 0; at < copy.data.size(); at += kPieceBytes)
      copy.write(box.map.place_in_shared(to, at), kPieceBytes, at);
  });
}

template <u32 kAxes>
void store_box(const Lane& own) {
  const Box box(own, 0, kAxes);
  if (std::ranges::min(box.start) < 0)
    own.stop(Finding::Kind::out_of_bounds, "a box is stored at a negative coordinate");
  Copy copy = box.copy_for(own);
  const Address from = own.address(1 + kAxes, Space::shared, kBoxAlignment);
  for (u32 at = 0; at < copy.data.size(); at += kPieceBytes)
    copy.read(box.map.place_in_shared(from, at), kPieceBytes, at);
  box.map.for_each_row(box.start, true,
                       [&](Address to, u32 bytes, u32 at) { copy.write(to, bytes, at); });
  own.issue(std::move(copy));
}

/// `st.async` and `red.async`.
void store_registers(const Lane& own) {
  const u32 size = own.modes().types[0].bytes(), bytes = size * own.modes().vector;
  Copy copy = own.copy_of(bytes);
  for (u32 i = 0; i < own.modes().vector; ++i) {
    const u64 value = own.value(1 + i);
    std::memcpy(&copy.data[std::size_t{i} * size], &value, size);
  }
  copy.write(own.address(0, own.modes().space, bytes), bytes, 0);
  copy.mbarrier = own.address(own.count() - 1, own.modes().space, 8);
  own.issue(std::move(copy));
}

/// CUTLASS has a whole warp issue one store. Its repeats change nothing.
Mask without_repeats(const Warp& warp, const Instruction& instruction, Mask lanes) {
  const u32 first = first_lane(lanes);
  for (const u32 lane : LanesOf{lanes & ~lane_bit(first)}) {
    if (std::ranges::all_of(instruction.operands, [&](const Operand& operand) {
          return warp.get(operand, lane) == warp.get(operand, first);
        }))
      lanes &= ~lane_bit(lane);
  }
  return lanes;
}

template <void (*operate)(const Lane&), atomic::Update reduce = nullptr>
constexpr Semantics issues(std::string_view signature) {
  return {signature,
          [](Warp& warp, const Instruction& instruction, Mask lanes) {
            if (reduce == nullptr && instruction.modes.space == Space::global)
              lanes = without_repeats(warp, instruction, lanes);
            for (const u32 lane : LanesOf{lanes}) operate({warp, instruction, lane, reduce});
          },
          Kind::memory};
}

void commit(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for (const u32 lane : LanesOf{lanes}) ++warp.threads[lane].committed_bulk_groups;
}

template <bool kOnlyReads>
void wait(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const u32 lane : LanesOf{lanes & warp.lanes_with_bulk_groups}) {
    const u32 committed = warp.threads[lane].committed_bulk_groups;
    const u32 groups =
        committed - std::min<u32>(committed, warp.get(instruction.operands[0], lane));
    warp.block.cluster->copies.wait(warp, lane, groups, kOnlyReads);
    for (Observer* observer : warp.launch.observers)
      observer->copies_awaited(warp, lane, groups, kOnlyReads);
  }
}

void fence_proxy(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (Observer* observer : warp.launch.observers) observer->proxy_fenced(warp, instruction, lanes);
}

// clang-format off
#define WARPCHECK_SIGNALS ".mbarrier::complete_tx::bytes"
#define WARPCHECK_COPY_IN ".shared::cluster.global" WARPCHECK_SIGNALS
#define WARPCHECK_COPY_OUT ".global.shared::cta.bulk_group"
#define WARPCHECK_COPY_ACROSS ".shared::cluster.shared::cta" WARPCHECK_SIGNALS
#define WARPCHECK_WORDS "{b32,b64,u32,u64,s32,s64,f32,f64}"

/// A row for each operation. The types follow, as the place that is reduced into allows.
#define WARPCHECK_REDUCTIONS(head, operate, signature, sums, extremes, counts, bits)  \
  {head ".add" sums, issues<operate, atomic::add_of_any_type>(signature)},            \
  {head ".min" extremes, issues<operate, atomic::extreme<true>>(signature)},          \
  {head ".max" extremes, issues<operate, atomic::extreme<false>>(signature)},         \
  {head ".inc" counts, issues<operate, atomic::increment>(signature)},                \
  {head ".dec" counts, issues<operate, atomic::decrement>(signature)},                \
  {head ".and" bits, issues<operate, atomic::both>(signature)},                       \
  {head ".or" bits, issues<operate, atomic::either>(signature)},                      \
  {head ".xor" bits, issues<operate, atomic::differ>(signature)}

#define WARPCHECK_BOXES(axes, coordinates)                                                        \
  {"cp.async.bulk.tensor." #axes "d" WARPCHECK_COPY_IN, issues<load_box<(axes)>>("=mm" coordinates "m")}, \
  {"cp.async.bulk.tensor." #axes "d" WARPCHECK_COPY_IN ".multicast::cluster",                     \
   issues<load_box<(axes)>>("=mm" coordinates "mh")},                                               \
  {"cp.async.bulk.tensor." #axes "d" WARPCHECK_COPY_OUT, issues<store_box<(axes)>>("=m" coordinates "m")}, \
  {"cp.async.bulk.prefetch.tensor." #axes "d.L2.global", {"=m" coordinates, ignore, Kind::effect}}, \
  WARPCHECK_REDUCTIONS("cp.reduce.async.bulk.tensor." #axes "d" WARPCHECK_COPY_OUT,               \
                       store_box<(axes)>, "=m" coordinates "m", "", "", "", "")

constexpr Row kRows[] = {
    {"cp.async.bulk" WARPCHECK_COPY_IN, issues<copy_in<Space::global>>("=mmrm")},
    {"cp.async.bulk" WARPCHECK_COPY_IN ".multicast::cluster", issues<copy_in<Space::global>>("=mmrmh")},
    {"cp.async.bulk" WARPCHECK_COPY_ACROSS, issues<copy_in<Space::shared>>("=mmrm")},
    {"cp.async.bulk" WARPCHECK_COPY_OUT, issues<copy_out>("=mmr")},
    WARPCHECK_REDUCTIONS("cp.reduce.async.bulk" WARPCHECK_COPY_ACROSS, copy_in<Space::shared>, "=mmrm",
                         ".{u32,s32,u64}", ".{u,s}32", ".u32", ".b32"),
    WARPCHECK_REDUCTIONS("cp.reduce.async.bulk" WARPCHECK_COPY_OUT, copy_out, "=mmr",
                         ".{u32,s32,u64,f32,f64,noftz.f16,noftz.bf16}", ".{u32,s32,u64,s64,f16,bf16}",
                         ".u32", ".b{32,64}"),
    WARPCHECK_BOXES(1, "r"),
    WARPCHECK_BOXES(2, "rr"),
    WARPCHECK_BOXES(3, "rrr"),
    WARPCHECK_BOXES(4, "rrrr"),
    WARPCHECK_BOXES(5, "rrrrr"),
    {"st.async{,.shared::cluster}" WARPCHECK_SIGNALS "." WARPCHECK_WORDS, issues<store_registers>("=mxm")},
    {"st.async{,.shared::cluster}" WARPCHECK_SIGNALS ".v2." WARPCHECK_WORDS, issues<store_registers>("=mxxm")},
    {"st.async{,.shared::cluster}" WARPCHECK_SIGNALS ".v4.{b,u,s,f}32", issues<store_registers>("=mxxxxm")},
    WARPCHECK_REDUCTIONS("red.async.relaxed.cluster{,.shared::cluster}" WARPCHECK_SIGNALS, store_registers,
                         "=mxm", ".{u32,s32,u64}", ".{u,s}32", ".u32", ".b32"),
    {"cp.async.bulk.commit_group", {"=", commit, Kind::effect}},
    {"cp.async.bulk.wait_group", {"=r", wait<false>, Kind::effect}},
    {"cp.async.bulk.wait_group.read", {"=r", wait<true>, Kind::effect}},
    {"cp.async.bulk.prefetch.L2.global", {"=mr", ignore, Kind::effect}},
    {"fence.proxy.async{,.global,.shared::cta}", {"=", fence_proxy, Kind::effect}},
    {"fence.proxy.async::generic.{acquire.sync_restrict::shared::cluster,release.sync_restrict::shared::cta}.cluster",
     {"=", fence_proxy, Kind::effect}},
};
// clang-format on

}  // namespace bulk

Rows bulk_rows() { return {.hopper = bulk::kRows}; }

}  // namespace warpcheck::emu
