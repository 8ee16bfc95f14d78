// PTX ISA, "atom" and "red". Each operation is a pure function of the old value and the sources.

#include <algorithm>
#include <cstring>

#include "emulator/isa/arithmetic.hpp"
#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace atomic {

/// `modes.space` is where the address turned out to be.
using Update = u64 (*)(const Modes& modes, u64 old, u64 a, u64 b);

u64 add(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old + a; }
u64 both(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old & a; }
u64 either(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old | a; }
u64 differ(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old ^ a; }
u64 exchange(const Modes& /*modes*/, u64 /*old*/, u64 a, u64 /*b*/) { return a; }
u64 swap_if_equal(const Modes& /*modes*/, u64 old, u64 a, u64 b) { return old == a ? b : old; }
u64 increment(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) { return old >= a ? 0 : old + 1; }
u64 decrement(const Modes& /*modes*/, u64 old, u64 a, u64 /*b*/) {
  return old == 0 || old > a ? a : old - 1;
}

template <bool kLeast>
u64 extreme(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  const Type& type = modes.types[0];
  const bool less =
      type.is_signed() ? sign_extend(a, type.bits) < sign_extend(old, type.bits) : a < old;
  return less == kLeast ? a : old;
}

/// In global memory, subnormals are flushed.
u64 add_single(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  return to_bits(real::Lift<real::add<float>>::single({.ftz = modes.space == Space::global},
                                                      from_bits<float>(old), from_bits<float>(a)));
}

/// In global memory, a NaN is not made quiet.
u64 add_double(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  const auto x = from_bits<double>(old), y = from_bits<double>(a);
  if (modes.space == Space::global && std::isunordered(x, y)) return std::isnan(y) ? a : old;
  return to_bits(real::Lift<real::add<double>>::wide<0, 1>(x, y));
}

u64 add_narrow(const Modes& modes, u64 old, u64 a, u64 /*b*/) {
  return real::Lift<real::add_to_odd>::narrow(modes, old, a);
}

void run(Warp& warp, const Instruction& instruction, Mask lanes, Update update) {
  const std::span<const Operand> sources = instruction.sources();
  Modes modes = instruction.modes;
  const u32 bytes = modes.types[0].bytes();
  const u64 mask = low_bits(8 * bytes);
  const auto apply = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    std::array<u32, kLanes> order;
    std::size_t count = 0;
    for (const u32 lane : LanesOf{within}) order[count++] = lane;
    if (warp.launch.is_adversarial()) warp.launch.shuffle({order.data(), count});
    modes.space = buffer.space;
    Access access{Access::Kind::update, buffer, offsets.data(), within, bytes, sources.subspan(1)};
    for (const u32 lane : std::span(order.data(), count)) {
      u64 old = 0;
      std::memcpy(&old, buffer.data + offsets[lane], bytes);
      const u64 value =
          update(modes, old, warp.get(sources[1], lane) & mask, warp.get(sources.back(), lane)) &
          mask;
      std::memcpy(buffer.data + offsets[lane], &value, bytes);
      if (instruction.results != 0) warp.set(instruction.operands[0], lane, old);
      if (value == old) access.unchanged |= lane_bit(lane);
      // Otherwise the observer of undefined values keeps this.
      if (!warp.launch.options.deep_checks)
        std::memset(buffer.defined + offsets[lane], 0xff, bytes);
    }
    if (access.unchanged != within) ++warp.launch.progress;
    if (buffer.may_change_unseen() && access.unchanged != 0)
      warp.launch.polled_host_at = warp.launch.progress;
    if (instruction.results != 0) warp.note_poll(access.unchanged != 0 ? kIdlePoll : 1);
    notify(warp, instruction, access);
  };
  Addresses addresses;
  load_addresses(warp, sources[0], instruction.modes.space, addresses);
  for_each_buffer(warp, instruction, lanes, addresses, {Access::Kind::update, bytes}, apply);
}

template <Update update>
constexpr Semantics updates(std::string_view signature) {
  return {signature,
          [](Warp& warp, const Instruction& instruction, Mask lanes) {
            run(warp, instruction, lanes, update);
          },
          Kind::memory};
}

#define WARPCHECK_ATOM "atom{,.global,.shared}"
#define WARPCHECK_RED "red{,.global,.shared}"

constexpr Row kRows[] = {
    {WARPCHECK_ATOM ".exch.b{32,64}", updates<exchange>("x=mx")},
    {WARPCHECK_ATOM ".cas.b{16,32,64}", updates<swap_if_equal>("x=mxx")},
    {WARPCHECK_ATOM ".add.{s32,u32,u64}", updates<add>("x=mx")},
    {WARPCHECK_ATOM ".add.f32", updates<add_single>("x=mx")},
    {WARPCHECK_ATOM ".add.f64", updates<add_double>("x=mx")},
    {WARPCHECK_ATOM ".add.noftz.{,b}f16{,x2}", updates<add_narrow>("x=mx")},
    {WARPCHECK_ATOM ".and.b{32,64}", updates<both>("x=mx")},
    {WARPCHECK_ATOM ".or.b{32,64}", updates<either>("x=mx")},
    {WARPCHECK_ATOM ".xor.b{32,64}", updates<differ>("x=mx")},
    {WARPCHECK_ATOM ".inc.u32", updates<increment>("x=mx")},
    {WARPCHECK_ATOM ".dec.u32", updates<decrement>("x=mx")},
    {WARPCHECK_ATOM ".min.{s,u}{32,64}", updates<extreme<true>>("x=mx")},
    {WARPCHECK_ATOM ".max.{s,u}{32,64}", updates<extreme<false>>("x=mx")},
    {WARPCHECK_RED ".add.{s32,u32,u64}", updates<add>("=mx")},
    {WARPCHECK_RED ".add.f32", updates<add_single>("=mx")},
    {WARPCHECK_RED ".add.f64", updates<add_double>("=mx")},
    {WARPCHECK_RED ".add.noftz.{,b}f16{,x2}", updates<add_narrow>("=mx")},
    {WARPCHECK_RED ".and.b{32,64}", updates<both>("=mx")},
    {WARPCHECK_RED ".or.b{32,64}", updates<either>("=mx")},
    {WARPCHECK_RED ".xor.b{32,64}", updates<differ>("=mx")},
    {WARPCHECK_RED ".inc.u32", updates<increment>("=mx")},
    {WARPCHECK_RED ".dec.u32", updates<decrement>("=mx")},
    {WARPCHECK_RED ".min.{s,u}{32,64}", updates<extreme<true>>("=mx")},
    {WARPCHECK_RED ".max.{s,u}{32,64}", updates<extreme<false>>("=mx")},
};

}  // namespace atomic

std::span<const Row> atomic_rows() { return atomic::kRows; }

}  // namespace warpcheck::emu
