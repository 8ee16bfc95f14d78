// PTX ISA, "tensormap.replace" and the fences of a tensor map that a kernel builds.

#include <cstddef>
#include <cstring>

#include "emulator/isa/fragments.hpp"
#include "emulator/run/access.hpp"
#include "emulator/tensor_map.hpp"

namespace warpcheck::emu {
namespace tensor_maps {

/// The field at `kOffset`, or with an operand for the axis, one of `kAxes` such fields.
template <std::size_t kOffset, typename T, u32 kAxes = 1, u32 kLess = 0>
void replace(Warp& warp, const Instruction& instruction, Mask lanes) {
  Addresses addresses;
  load_addresses(warp, instruction.operands[0], instruction.modes.space, addresses);
  for (const u32 lane : LanesOf{lanes}) {
    const u64 axis = kAxes == 1 ? 0 : warp.get(instruction.operands[1], lane);
    if (axis >= kAxes) continue;
    const Address address = addresses[lane] + kOffset + axis * sizeof(T);
    Buffer& buffer =
        checked_buffer(warp, instruction, lane, address, {Access::Kind::write, sizeof(T)});
    const auto value = static_cast<T>(warp.get(instruction.operands.back(), lane) - kLess);
    const bool changed = write_bytes(buffer, address - buffer.base, &value, sizeof value);
    notify_lane(warp, instruction, lane, Access::Kind::write, buffer, address, sizeof value,
                !changed);
  }
}

/// Each lane moves a word.
void publish(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(warp, instruction, lanes);
  Addresses to, from;
  load_addresses(warp, instruction.operands[0], Space::global, to);
  load_addresses(warp, instruction.operands[1], Space::shared, from);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    to[lane] += 4 * lane;
    from[lane] += 4 * lane;
  }
  const Operand word{};  // One of the reserved slots.
  transfer_part(warp, instruction, lanes, from, {Access::Kind::read, 4}, word, 0);
  transfer_part(warp, instruction, lanes, to, {Access::Kind::write, 4}, word, 0);
  for (Observer* observer : warp.launch.observers) observer->lanes_met(warp, instruction, lanes);
  fence(warp, instruction, lanes);
}

void acquire(Warp& warp, const Instruction& instruction, Mask lanes) {
  Addresses addresses;
  load_addresses(warp, instruction.operands[0], Space::generic, addresses);
  for (const u32 lane : LanesOf{lanes}) {
    for (Observer* observer : warp.launch.observers)
      observer->tensor_map_acquired(warp, addresses[lane]);
  }
}

// clang-format off
#define WARPCHECK_FIELD(name, type) "tensormap.replace.tile." name "{,.global,.shared::cta}.b1024." type
#define WARPCHECK_AT(field) offsetof(TensorMap, field)

constexpr Row kRows[] = {
    {WARPCHECK_FIELD("global_address", "b64"), {"=ml", replace<WARPCHECK_AT(address), u64>, Kind::memory}},
    {WARPCHECK_FIELD("rank", "b32"), {"=mr", replace<WARPCHECK_AT(last_axis), u32>, Kind::memory}},
    {WARPCHECK_FIELD("global_dim", "b32"), {"=mrr", replace<WARPCHECK_AT(last_index), u32, 5, 1>, Kind::memory}},
    {WARPCHECK_FIELD("global_stride", "b64"), {"=mrl", replace<WARPCHECK_AT(strides), u64, 4>, Kind::memory}},
    {WARPCHECK_FIELD("box_dim", "b32"), {"=mrr", replace<WARPCHECK_AT(last_in_box), u32, 5, 1>, Kind::memory}},
    {WARPCHECK_FIELD("element_stride", "b32"), {"=mrr", replace<WARPCHECK_AT(step_less_one), u32, 5, 1>, Kind::memory}},
    {WARPCHECK_FIELD("elemtype", "b32"), {"=mr", replace<WARPCHECK_AT(element), u8>, Kind::memory}},
    {WARPCHECK_FIELD("interleave_layout", "b32"), {"=mr", replace<WARPCHECK_AT(interleave), u8>, Kind::memory}},
    {WARPCHECK_FIELD("swizzle_mode", "b32"), {"=mr", replace<WARPCHECK_AT(swizzle), u8>, Kind::memory}},
    {WARPCHECK_FIELD("fill_mode", "b32"), {"=mr", replace<WARPCHECK_AT(fills_with_nan), u8>, Kind::memory}},
    {"tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned",
     {"=mmr", publish, Kind::collective_memory}},
    {"fence.proxy.tensormap::generic.release.gpu", {"=", fence, Kind::effect}},
    {"fence.proxy.tensormap::generic.acquire.gpu", {"=mr", acquire, Kind::effect}},
    {"prefetch{,.const,.param}.tensormap", {"=m", ignore, Kind::effect}},
};
// clang-format on

}  // namespace tensor_maps

Rows tensor_map_rows() { return {.hopper = tensor_maps::kRows}; }

}  // namespace warpcheck::emu
