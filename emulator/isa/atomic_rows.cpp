// PTX ISA, "atom" and "red".

#include <algorithm>
#include <cstring>

#include "emulator/isa/updates.hpp"
#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace atomic {

/// Of a vector, one element.
void run(Warp& warp, const Instruction& instruction, Mask lanes, Update update, u32 element) {
  const std::span<const Operand> sources =
      instruction.sources().subspan(1 + element, instruction.modes.compares ? 2 : 1);
  Modes modes = instruction.modes;
  const u32 bytes = modes.types[0].bytes();
  const u64 mask = low_bits(8 * bytes);
  const auto apply = [&](Buffer& buffer, const Addresses& offsets, Mask within) {
    std::array<u32, kLanes> order;
    std::size_t count = 0;
    for (const u32 lane : LanesOf{within}) order[count++] = lane;
    if (warp.launch.is_adversarial()) warp.launch.shuffle({order.data(), count});
    modes.space = buffer.space;
    Access access{Access::Kind::update, buffer, offsets.data(), within, bytes, sources};
    for (const u32 lane : std::span(order.data(), count)) {
      u64 old = 0;
      std::memcpy(&old, buffer.data + offsets[lane], bytes);
      const u64 value =
          update(modes, old, warp.get(sources[0], lane) & mask, warp.get(sources.back(), lane)) &
          mask;
      std::memcpy(buffer.data + offsets[lane], &value, bytes);
      if (instruction.results != 0) warp.set(instruction.operands[element], lane, old);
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
  load_addresses(warp, instruction.sources()[0], modes.space, addresses);
  for (Address& address : addresses) address += u64{element} * bytes;
  for_each_buffer(warp, instruction, lanes, addresses,
                  {Access::Kind::update, bytes, element == 0 ? bytes * modes.vector : bytes},
                  apply);
}

template <Update update>
constexpr Semantics updates(std::string_view signature) {
  return {signature,
          [](Warp& warp, const Instruction& instruction, Mask lanes) {
            for (u32 element = 0; element < instruction.modes.vector; ++element)
              run(warp, instruction, lanes, update, element);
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

constexpr Row kHopperRows[] = {
    {"atom{,.global}.add.v2.f32", updates<add_single>("xx=mxx")},
    {"atom{,.global}.add.noftz.v2.{,b}f16{,x2}", updates<add_narrow>("xx=mxx")},
    {"atom{,.global}.min.noftz.v2.{,b}f16{,x2}", updates<extreme<true>>("xx=mxx")},
    {"atom{,.global}.max.noftz.v2.{,b}f16{,x2}", updates<extreme<false>>("xx=mxx")},
    {"atom{,.global}.add.v4.f32", updates<add_single>("xxxx=mxxxx")},
    {"atom{,.global}.add.noftz.v4.{,b}f16{,x2}", updates<add_narrow>("xxxx=mxxxx")},
    {"atom{,.global}.min.noftz.v4.{,b}f16{,x2}", updates<extreme<true>>("xxxx=mxxxx")},
    {"atom{,.global}.max.noftz.v4.{,b}f16{,x2}", updates<extreme<false>>("xxxx=mxxxx")},
    {"atom{,.global}.add.noftz.v8.{,b}f16", updates<add_narrow>("xxxxxxxx=mxxxxxxxx")},
    {"atom{,.global}.min.noftz.v8.{,b}f16", updates<extreme<true>>("xxxxxxxx=mxxxxxxxx")},
    {"atom{,.global}.max.noftz.v8.{,b}f16", updates<extreme<false>>("xxxxxxxx=mxxxxxxxx")},
    {"red{,.global}.add.v2.f32", updates<add_single>("=mxx")},
    {"red{,.global}.add.noftz.v2.{,b}f16{,x2}", updates<add_narrow>("=mxx")},
    {"red{,.global}.min.noftz.v2.{,b}f16{,x2}", updates<extreme<true>>("=mxx")},
    {"red{,.global}.max.noftz.v2.{,b}f16{,x2}", updates<extreme<false>>("=mxx")},
    {"red{,.global}.add.v4.f32", updates<add_single>("=mxxxx")},
    {"red{,.global}.add.noftz.v4.{,b}f16{,x2}", updates<add_narrow>("=mxxxx")},
    {"red{,.global}.min.noftz.v4.{,b}f16{,x2}", updates<extreme<true>>("=mxxxx")},
    {"red{,.global}.max.noftz.v4.{,b}f16{,x2}", updates<extreme<false>>("=mxxxx")},
    {"red{,.global}.add.noftz.v8.{,b}f16", updates<add_narrow>("=mxxxxxxxx")},
    {"red{,.global}.min.noftz.v8.{,b}f16", updates<extreme<true>>("=mxxxxxxxx")},
    {"red{,.global}.max.noftz.v8.{,b}f16", updates<extreme<false>>("=mxxxxxxxx")},
};

}  // namespace atomic

Rows atomic_rows() { return {atomic::kRows, atomic::kHopperRows}; }

}  // namespace warpcheck::emu
