// PTX ISA, "mbarrier".

#include "emulator/run/mbarrier.hpp"

namespace warpcheck::emu {
namespace mbarrier {

/// One lane's part in an instruction.
struct Lane {
  Warp& warp;
  const Instruction& instruction;
  u32 lane;
  Mbarrier object;

  u64 operand() const { return warp.get(instruction.sources()[1], lane); }
  void give(u64 value) const { warp.set(instruction.operands[0], lane, value); }
};

void initialise(const Lane& own) { own.object.initialise(own.operand()); }
void invalidate(const Lane& own) { own.object.invalidate(); }
void expect_bytes(const Lane& own) { own.object.expect_bytes(own.operand()); }
void complete_bytes(const Lane& own) { own.object.complete_bytes(own.operand()); }

/// What the operand of an arrival says.
enum class With { nothing, count, count_that_leaves_some, bytes };

template <bool kDrops, With kWith>
void arrive(const Lane& own) {
  const u32 count = kWith == With::nothing || kWith == With::bytes ? 1 : own.operand();
  const Mbarrier::State before = own.object.read();
  own.object.require(kWith != With::count_that_leaves_some || count != before.pending,
                     "an arrival with .noComplete completes its phase");
  if (kWith == With::bytes) expect_bytes(own);
  own.object.arrive(count, kDrops);
  own.give(std::bit_cast<u64>(before));
}

/// Without `.noinc`, the arrival is one more that the phase expects.
template <bool kExpected>
void arrive_after_copies(const Lane& own) {
  land_copies(own.warp, lane_bit(own.lane), std::nullopt);
  own.object.arrive(kExpected ? 1 : 0, false);
}

u32 pending_count(u64 token) { return std::bit_cast<Mbarrier::State>(token).pending; }

void define_result(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!warp.watched || instruction.results == 0) return;
  for (const u32 lane : LanesOf{lanes}) warp.set(Warp::shadow_of(instruction.operands[0]), lane, 0);
}

template <void (*operate)(const Lane&)>
void for_each_lane(Warp& warp, const Instruction& instruction, Mask lanes) {
  Addresses addresses;
  load_addresses(warp, instruction.sources()[0], instruction.modes.space, addresses);
  for (const u32 lane : LanesOf{lanes})
    operate({warp, instruction, lane, {warp, instruction, lane, addresses[lane]}});
  define_result(warp, instruction, lanes);
}

/// Lanes that ask the same get the same answer. `try_wait` never waits, which it need not.
template <bool kByParity>
void test(Warp& warp, const Instruction& instruction, Mask lanes) {
  Addresses addresses;
  load_addresses(warp, instruction.sources()[0], instruction.modes.space, addresses);
  const auto parity = [&](u32 lane) -> u64 {
    const u64 value = warp.get(instruction.sources()[1], lane);
    return kByParity ? value & 1 : std::bit_cast<Mbarrier::State>(value).phase;
  };
  for (Mask left = lanes; left != 0;) {
    const u32 first = first_lane(left);
    Mask same = 0;
    for (const u32 lane : LanesOf{left})
      same |=
          addresses[lane] == addresses[first] && parity(lane) == parity(first) ? lane_bit(lane) : 0;
    const bool has_ended =
        Mbarrier(warp, instruction, first, addresses[first]).test(parity(first), same);
    for (const u32 lane : LanesOf{same}) warp.set(instruction.operands[0], lane, has_ended ? 1 : 0);
    left &= ~same;
  }
  define_result(warp, instruction, lanes);
}

template <void (*operate)(const Lane&)>
constexpr Semantics operates(std::string_view signature) {
  return {signature, for_each_lane<operate>, Kind::memory};
}

constexpr Row kRows[] = {
    {"mbarrier.init{,.shared}.b64", operates<initialise>("=mr")},
    {"mbarrier.inval{,.shared}.b64", operates<invalidate>("=m")},
    {"mbarrier.arrive{,.shared}.b64", operates<arrive<false, With::nothing>>("l=m")},
    {"mbarrier.arrive.noComplete{,.shared}.b64",
     operates<arrive<false, With::count_that_leaves_some>>("l=mr")},
    {"mbarrier.arrive_drop{,.shared}.b64", operates<arrive<true, With::nothing>>("l=m")},
    {"mbarrier.arrive_drop.noComplete{,.shared}.b64",
     operates<arrive<true, With::count_that_leaves_some>>("l=mr")},
    {"mbarrier.test_wait{,.shared}.b64", {"p=ml", test<false>, Kind::memory}},
    {"mbarrier.test_wait.parity{,.shared}.b64", {"p=mr", test<true>, Kind::memory}},
    {"mbarrier.pending_count.b64", per_lane<pending_count>},
    {"cp.async.mbarrier.arrive{,.shared}.b64", operates<arrive_after_copies<false>>("=m")},
    {"cp.async.mbarrier.arrive.noinc{,.shared}.b64", operates<arrive_after_copies<true>>("=m")},
};

constexpr Row kHopperRows[] = {
    {"mbarrier.arrive{,.shared}.b64", operates<arrive<false, With::count>>("l=mr")},
    {"mbarrier.arrive_drop{,.shared}.b64", operates<arrive<true, With::count>>("l=mr")},
    {"mbarrier.arrive.expect_tx{,.shared}.b64", operates<arrive<false, With::bytes>>("l=mr")},
    {"mbarrier.arrive_drop.expect_tx{,.shared}.b64", operates<arrive<true, With::bytes>>("l=mr")},
    {"mbarrier.expect_tx{,.shared}.b64", operates<expect_bytes>("=mr")},
    {"mbarrier.complete_tx{,.shared}.b64", operates<complete_bytes>("=mr")},
    {"mbarrier.try_wait{,.shared}.b64", {"p=ml", test<false>, Kind::memory}},
    {"mbarrier.try_wait{,.shared}.b64", {"p=mlr", test<false>, Kind::memory}},
    {"mbarrier.try_wait.parity{,.shared}.b64", {"p=mr", test<true>, Kind::memory}},
    {"mbarrier.try_wait.parity{,.shared}.b64", {"p=mrr", test<true>, Kind::memory}},
};

}  // namespace mbarrier

Rows mbarrier_rows() { return {mbarrier::kRows, mbarrier::kHopperRows}; }

}  // namespace warpcheck::emu
