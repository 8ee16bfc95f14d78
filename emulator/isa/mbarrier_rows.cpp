// PTX ISA, "mbarrier", as sm_80 has it. To the observers an arrival is a releasing store, and a
// test that succeeds an acquiring load.

#include <cstring>

#include "emulator/run/access.hpp"

namespace warpcheck::emu {
namespace mbarrier {

constexpr u32 kMostArrivals = (1 << 20) - 1;

/// The object, and the token that an arrival returns. Both are opaque to a kernel.
struct State {
  u64 pending : 21, expected : 21, mark : 21, phase : 1;
};
constexpr u64 kValidMark = 0x15a5a5;

/// One lane's hold on an object.
class Object {
 public:
  Object(Warp& warp, const Instruction& instruction, u32 lane, Address address)
      : warp_(warp),
        instruction_(instruction),
        lane_(lane),
        address_(address),
        buffer_(checked_buffer(warp, instruction, lane, address, {Access::Kind::update, 8})) {
    require(buffer_.space == Space::shared, "an mbarrier is not in shared memory");
  }

  u64 source(u32 index) const { return warp_.get(instruction_.sources()[index], lane_); }
  void give(u64 value) const { warp_.set(instruction_.operands[0], lane_, value); }
  void require(bool holds, const char* fault) const {
    if (!holds) warp_.stop(Finding::Kind::barrier, fault, instruction_, lane_);
  }

  State read() const {
    State state;
    std::memcpy(&state, buffer_.data + (address_ - buffer_.base), sizeof state);
    require(state.mark == kValidMark, "an mbarrier is used that has not been initialised");
    return state;
  }

  void write_unseen(State state) const {
    write_bytes(buffer_, address_ - buffer_.base, &state, sizeof state);
    ++warp_.launch.progress;
  }

  void write(State state) const {
    write_unseen(state);
    show(Access::Kind::write);
  }

  void arrive(u32 count, bool drops) const {
    State state = read();
    require(count <= state.pending, "more threads arrive at an mbarrier than it expects");
    state.expected -= drops ? count : 0;
    state.pending -= count;
    if (state.pending == 0) state = {state.expected, state.expected, kValidMark, state.phase == 0};
    write(state);
  }

  void test(u64 phase) const {
    const bool has_ended = read().phase != phase;
    give(has_ended ? 1 : 0);
    has_ended ? show(Access::Kind::read) : warp_.note_poll(8 * kIdlePoll);
  }

  void land_own_copies() const { land_copies(warp_, lane_, std::nullopt); }

 private:
  void show(Access::Kind kind) const {
    notify_lane(warp_, instruction_, lane_, kind, buffer_, address_, 8);
  }

  Warp& warp_;
  const Instruction& instruction_;
  u32 lane_;
  Address address_;
  Buffer& buffer_;
};

void initialise(const Object& object) {
  const u64 count = object.source(1);
  object.require(count >= 1 && count <= kMostArrivals,
                 "an mbarrier's count is not from 1 to 2^20 - 1");
  object.write({count, count, kValidMark, 0});
}

/// cuda::pipeline orders this after other lanes' arrivals by a `match` alone, so it races with
/// nothing. A use that does come later is found by the missing mark.
void invalidate(const Object& object) { object.write_unseen({}); }

template <bool kDrops, bool kCounted>
void arrive(const Object& object) {
  const u32 count = kCounted ? object.source(1) : 1;
  const State before = object.read();
  object.require(!kCounted || count != before.pending,
                 "an arrival with .noComplete completes its phase");
  object.arrive(count, kDrops);
  object.give(std::bit_cast<u64>(before));
}

void test_token(const Object& object) { object.test(std::bit_cast<State>(object.source(1)).phase); }
void test_parity(const Object& object) { object.test(object.source(1) & 1); }

/// Without `.noinc`, the arrival is one more that the phase expects.
template <bool kExpected>
void arrive_after_copies(const Object& object) {
  object.land_own_copies();
  object.arrive(kExpected ? 1 : 0, false);
}

u32 pending_count(u64 token) { return std::bit_cast<State>(token).pending; }

template <void (*operate)(const Object&)>
void for_each_lane(Warp& warp, const Instruction& instruction, Mask lanes) {
  Addresses addresses;
  load_addresses(warp, instruction.sources()[0], instruction.modes.space, addresses);
  for (const u32 lane : LanesOf{lanes}) {
    operate({warp, instruction, lane, addresses[lane]});
    if (warp.watched && instruction.results != 0)
      warp.set(Warp::shadow_of(instruction.operands[0]), lane, 0);
  }
}

template <void (*operate)(const Object&)>
constexpr Semantics operates(std::string_view signature) {
  return {signature, for_each_lane<operate>, Kind::memory};
}

constexpr Row kRows[] = {
    {"mbarrier.init{,.shared}.b64", operates<initialise>("=mr")},
    {"mbarrier.inval{,.shared}.b64", operates<invalidate>("=m")},
    {"mbarrier.arrive{,.shared}.b64", operates<arrive<false, false>>("l=m")},
    {"mbarrier.arrive.noComplete{,.shared}.b64", operates<arrive<false, true>>("l=mr")},
    {"mbarrier.arrive_drop{,.shared}.b64", operates<arrive<true, false>>("l=m")},
    {"mbarrier.arrive_drop.noComplete{,.shared}.b64", operates<arrive<true, true>>("l=mr")},
    {"mbarrier.test_wait{,.shared}.b64", operates<test_token>("p=ml")},
    {"mbarrier.test_wait.parity{,.shared}.b64", operates<test_parity>("p=mr")},
    {"mbarrier.pending_count.b64", per_lane<pending_count>},
    {"cp.async.mbarrier.arrive{,.shared}.b64", operates<arrive_after_copies<false>>("=m")},
    {"cp.async.mbarrier.arrive.noinc{,.shared}.b64", operates<arrive_after_copies<true>>("=m")},
};

}  // namespace mbarrier

std::span<const Row> mbarrier_rows() { return mbarrier::kRows; }

}  // namespace warpcheck::emu
