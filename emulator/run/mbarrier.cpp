#include "emulator/run/mbarrier.hpp"

#include <fmt/core.h>

#include <cstring>

#include "emulator/run/cluster.hpp"
#include "support/text.hpp"

namespace warpcheck::emu {
namespace {

constexpr s64 kLargestCount = (1 << 20) - 1;
constexpr u64 kValidMark = 0x5a5a5;

}  // namespace

Mbarrier::Mbarrier(Warp& warp, const Instruction& instruction, u32 lane, Address address)
    : warp_(warp),
      instruction_(instruction),
      lane_(lane),
      buffer_(checked_buffer(warp, instruction, lane, address, {Access::Kind::update, 8})),
      offset_(address - buffer_.base) {
  require(buffer_.space == Space::shared, "an mbarrier is not in shared memory");
}

void Mbarrier::require(bool holds, const char* fault) const {
  if (!holds) warp_.stop(Finding::Kind::barrier, fault, instruction_, lane_);
}

void Mbarrier::stop(const std::string& summary, const char* action) const {
  Finding finding{Finding::Kind::barrier, summary};
  if (std::optional<Site> site = expectation()) finding.sites.push_back(std::move(*site));
  finding.sites.push_back(warp_.site(action, instruction_, lane_));
  throw Stop{std::move(finding)};
}

Mbarrier::State Mbarrier::read() const {
  State state;
  std::memcpy(&state, buffer_.data + offset_, sizeof state);
  require(state.mark == kValidMark, "an mbarrier is used that has not been initialised");
  return state;
}

void Mbarrier::store(State state) const {
  const bool ends = state.mark == kValidMark && state.pending == 0 && state.awaits_bytes == 0;
  if (ends) state = {state.expected, state.expected, kValidMark, 0, state.phase == 0};
  write_bytes(buffer_, offset_, &state, sizeof state);
  ++warp_.launch.progress;
  if (!ends) return;
  for (Observer* observer : warp_.launch.observers)
    observer->phase_ended(*owner(), buffer_.home_of(offset_));
}

void Mbarrier::show(Access::Kind kind, Mask lanes) const {
  if (warp_.launch.observers.empty()) return;
  Addresses offsets;
  offsets.fill(offset_);
  notify(warp_, instruction_, {kind, buffer_, offsets.data(), lanes, 8, {}});
}

void Mbarrier::initialise(u64 count) const {
  require(count >= 1 && count <= kLargestCount, "an mbarrier's count is not from 1 to 2^20 - 1");
  notes() = {.initialised = warp_.event(instruction_, lane_)};
  show(Access::Kind::write, lane_bit(lane_));
  store({count, count, kValidMark, 0, 0});
}

// cuda::pipeline orders this after other lanes' arrivals by a `match` alone, so it races with
// nothing. A use that does come later is found by the missing mark.
void Mbarrier::invalidate() const { store({}); }

void Mbarrier::arrive(u32 count, bool drops) const {
  State state = read();
  if (count > state.pending) {
    notes().expected = {};
    stop(fmt::format("more threads arrive at an mbarrier than it expects: {} waits for {}", name(),
                     u64{state.expected}),
         "arrives");
  }
  state.expected -= drops ? count : 0;
  state.pending -= count;
  if (state.awaits_bytes != 0) add_bytes(0, state);
  show(Access::Kind::write, lane_bit(lane_));
  store(state);
}

// The count may be negative while an arrival is still to come, which may bring the expectation.
void Mbarrier::add_bytes(s64 bytes, State& state) const {
  s64& count = notes().bytes;
  count += bytes;
  require(std::abs(count) <= kLargestCount, "an mbarrier's count of bytes is beyond 2^20 - 1");
  if (count < 0 && state.pending == 0) {
    stop(fmt::format("the mbarrier at {} gets {} more than it expects", name(),
                     count_of(-count, "byte")),
         bytes == 0 ? "arrives" : "copies");
  }
  state.awaits_bytes = count != 0 ? 1 : 0;
}

void Mbarrier::expect_bytes(u32 bytes) const {
  State state = read();
  notes().expected = warp_.event(instruction_, lane_);
  add_bytes(bytes, state);
  store(state);
}

void Mbarrier::complete_bytes(u32 bytes) const {
  State state = read();
  add_bytes(-s64{bytes}, state);
  if (instruction_.modes.on_mbarrier) show(Access::Kind::write, lane_bit(lane_));
  store(state);
}

bool Mbarrier::test(u64 parity, Mask lanes) const {
  require(owner() == &warp_.block, "a thread waits at an mbarrier of another block");
  Launch& launch = warp_.launch;
  Cluster* const cluster = warp_.block.cluster.get();
  if (cluster != nullptr && (!launch.is_adversarial() || launch.random.below(4) == 0)) {
    while (read().phase == parity && cluster->copies.land_one_for(buffer_, offset_)) continue;
  }
  const bool has_ended = read().phase != parity;
  if (has_ended) {
    show(Access::Kind::read, lanes);
  } else {
    warp_.note_failed_wait(instruction_, lane_, buffer_.base + offset_);
  }
  return has_ended;
}

std::string Mbarrier::shortfall() const {
  const State state = read();
  if (state.pending == 0) return count_of(notes().bytes, "more byte");
  return fmt::format("{} of {}", u64{state.pending}, count_of(state.expected, "arrival"));
}

std::optional<Site> Mbarrier::expectation() const {
  const bool by_bytes = notes().expected.instruction != nullptr && notes().bytes != 0;
  const Event& event = by_bytes ? notes().expected : notes().initialised;
  if (event.instruction == nullptr) return std::nullopt;
  return warp_.launch.site(by_bytes ? "expects" : "sets up", event);
}

}  // namespace warpcheck::emu
