// Finds two accesses to the same bytes, one of them a store that changes them, that nothing orders.

#include "emulator/checks/races.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "emulator/checks/deferred_reads.hpp"
#include "emulator/checks/idioms.hpp"
#include "emulator/checks/look_back.hpp"
#include "emulator/run/cluster.hpp"
#include "support/vector_unit.hpp"

namespace warpcheck::emu {
namespace {

/// 0 for one thread, 1 for one warp, 2 for one block, 3 beyond.
u32 distance(const Stamp& a, const Stamp& b) {
  if (a.block != b.block) return 3;
  return a.thread() == b.thread() ? 0 : a.thread() / kLanes == b.thread() / kLanes ? 1 : 2;
}

bool is_farther(const Stamp& a, const Stamp& b, const Stamp& from) {
  return distance(a, from) >= distance(b, from);
}

class RaceCheck : public Observer {
 public:
  explicit RaceCheck(RaceState& state)
      : state_(state), launch_(state.launch), ordering_(state.ordering), reports_(state.reports) {}

  void launch_started() override {
    ordering_.start_launch();
    look_back_.start_launch();
    state_.global.clear();
    repeaters_.clear();
    idioms_.clear();
    reports_.start_launch();
  }

  void launch_finished() override { reports_.finish_launch(); }

  void block_started(Block& block) override {
    ordering_.start_block(block);
    look_back_.start_block(block);
    state_.shared[block].clear();
    deferred_[block].pass_barrier();
  }

  void lanes_met(Warp& warp, const Instruction& instruction, Mask lanes) override {
    const bool named = instruction.form->semantics->signature.ends_with('w');
    // Tiles of a warp run one instruction together, but each meets alone.
    while (lanes != 0) {
      const u32 lane = first_lane(lanes);
      const Mask group =
          named ? lanes & (warp.get(instruction.operands.back(), lane) | lane_bit(lane)) : lanes;
      const bool orders_stores = instruction.kind == Kind::collective_memory;
      if (orders_stores && group != warp.live) record_deferred(warp.block);
      ordering_.meet(warp, group, orders_stores);
      lanes &= ~group;
    }
  }

  void barrier_opened(Block& block, u32 barrier) override {
    ordering_.pass_barrier(block, block.barriers[barrier]);
    if (ordering_.of(block).last_barrier == ordering_.now()) deferred_[block].pass_barrier();
  }

  void phase_ended(Block& owner, Address mbarrier) override {
    ordering_.end_phase(owner, mbarrier);
  }

  void cluster_arrived(Warp& warp, const Instruction& arrival) override {
    ordering_.arrive(warp, warp.live, *warp.block.cluster->blocks[0], Ordering::kClusterBarrier,
                     arrival.modes.order == Order::relaxed);
  }

  void cluster_opened(Cluster& cluster) override {
    ordering_.end_phase(*cluster.blocks[0], Ordering::kClusterBarrier);
  }

  void cluster_passed(Warp& warp) override {
    ordering_.pass(warp, warp.live, *warp.block.cluster->blocks[0], Ordering::kClusterBarrier);
  }

  void fenced(Warp& warp, const Instruction& fence, Mask lanes) override {
    record_deferred(warp.block);
    for (const u32 lane : LanesOf{lanes}) ordering_.release(warp, lane, fence.modes.block_scope);
  }

  void selected(Warp& warp, const Instruction& selp, Mask first, Mask second) override {
    reports_.reads.note(warp, launch_.program->pc_of(selp), first, 0);
    reports_.reads.note(warp, launch_.program->pc_of(selp), second, 1);
  }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    const Buffer& buffer = access.buffer;
    reports_.reads.note(warp, launch_.program->pc_of(instruction), access.lanes);
    const bool shared = buffer.space == Space::shared;
    if (!shared && (buffer.space != Space::global || buffer.role == Role::input)) return;
    const bool strong = is_strong(instruction), read_only = instruction.modes.read_only;
    const bool on_mbarrier = instruction.modes.on_mbarrier;
    if (strong) record_deferred(warp.block);
    if (strong && !on_mbarrier) {
      if (instruction.modes.order >= Order::release) fenced(warp, instruction, access.lanes);
      for (const u32 lane : LanesOf{access.lanes}) ordering_.exchange(warp, lane, access);
    }
    Ordering::BlockState& block = ordering_.of(warp.block);
    if (strong && !shared && access.kind != Access::Kind::update)
      look_back_.exchange(warp.block, block, access);
    const Stamp first_lane =
        Stamp::of(ordering_.now(), block.index, warp.thread_index(0),
                  launch_.program->pc_of(instruction), access.kind != Access::Kind::read);
    // Hopper's checks look at the cells, and so do other blocks.
    if (shared && !launch_.program->is_for_hopper && defers(warp.block, access, first_lane, strong))
      return;
    record(state_.cells_of(buffer), {access, warp.block, block, strong, read_only}, first_lane);
    if (on_mbarrier) pass_through_mbarrier(warp, access, strong);
  }

 private:
  struct Current {
    const Access& access;
    const Block& running;
    Ordering::BlockState& block;
    bool strong, read_only;
    Stamp stamp{};
    Address address = 0;
  };

  void pass_through_mbarrier(const Warp& warp, const Access& access, bool strong) {
    const Block& owner = *access.buffer.owner;
    const Address address = access.buffer.home_of(access.offsets[first_lane(access.lanes)]);
    if (!strong) {
      ordering_.of(owner).barriers.erase(address);
    } else if (access.kind == Access::Kind::read) {
      ordering_.pass(warp, access.lanes, owner, address);
    } else {
      ordering_.arrive(warp, access.lanes, owner, address, false);
    }
  }

  static bool is_strong(const Instruction& instruction) {
    return instruction.modes.order != Order::weak;
  }

  /// Returns whether the access has been put off. If not, all that bears on it has been recorded.
  bool defers(Block& block, const Access& access, const Stamp& stamp, bool strong) {
    DeferredReads& deferred = deferred_[block];
    DeferredReads::Zones zones = 0;
    bool is_deferred = false;
    vectorised([&](auto /*width*/) {
      zones = DeferredReads::zones_of(access);
      is_deferred = access.kind == Access::Kind::read && !strong && deferred.may_defer(zones);
      if (is_deferred) deferred.defer(access, stamp, zones);
    });
    if (is_deferred) return true;
    record_deferred(block, zones);
    if (access.kind != Access::Kind::read) deferred.note_store(zones);
    return false;
  }

  /// Also due before some lanes of a warp learn or tell what the others do not: once the whole warp
  /// has met, its reads can no longer be told apart.
  void record_deferred(Block& block, DeferredReads::Zones zones = ~DeferredReads::Zones{0}) {
    deferred_[block].release(zones, [&](const Access& access, const Stamp& stamp) {
      record(state_.shared[block], {access, block, ordering_.of(block), false, false}, stamp);
    });
  }

  void record(CellTable& table, const Current& current, const Stamp& first_lane) {
    const Access& access = current.access;
    Mask left = access.lanes;
    const bool is_uniform = access.unchanged == 0 || access.unchanged == access.lanes;
    if (!current.strong && is_uniform && std::has_single_bit(access.bytes) &&
        std::popcount(access.run_starts(left)) <= std::max(std::popcount(left) / 4, 1)) {
      access.for_each_run(left, [&](u32 first, u32 count) {
        left &= ~record_run(table, current, first_lane, first, count);
      });
    }
    if (left != 0) record_each_lane(table, current, first_lane, left);
  }

  /// The common case, in which lanes take neighbours that no other thread has a claim on. Returns
  /// the lanes of which that was so.
  static Mask record_run(CellTable& table, const Current& current, Stamp stamp, u32 first,
                         u32 count) {
    const Access& access = current.access;
    const u32 shift = std::countr_zero(access.bytes), site = stamp.site;
    Mask recorded = 0;
    for (u32 lane = first, taken = 0; lane < first + count; lane += taken) {
      const Address address = access.buffer.home_of(access.offsets[lane]);
      const u32 start = address % CellPage::kBytes;
      if (start % access.bytes != 0) break;
      taken = std::min(first + count - lane, (CellPage::kBytes - start) >> shift);
      Cell* const cell = table.page(address / CellPage::kBytes)
                             .cell_of_run(start, start + (taken << shift), shift);
      stamp.site = site + lane;
      if (cell != nullptr && update_run(*cell, current, stamp)) recorded |= low_bits(taken) << lane;
    }
    return recorded;
  }

  /// Returns false where the lanes must be looked at one by one.
  static bool update_run(Cell& cell, const Current& current, const Stamp& stamp) {
    const auto is_open = [&](const Stamp& earlier) {
      return earlier.time != 0 &&
             (earlier.block != stamp.block ||
              (earlier.time >= current.block.last_barrier && earlier.thread() != stamp.thread()));
    };
    if (is_open(cell.store) || (current.read_only && cell.store.time != 0)) return false;
    const bool has_reader = is_open(cell.read), has_stranger = is_open(cell.stranger);
    if (stamp.wrote() && current.access.unchanged == 0) {
      if (has_reader || has_stranger) return false;
      cell = {.store = stamp};
      return true;
    }
    if (has_reader) {
      if (distance(cell.read, stamp) == 1 || (has_stranger && distance(cell.stranger, stamp) == 1))
        return false;
      if (!has_stranger || is_farther(cell.read, cell.stranger, stamp)) cell.stranger = cell.read;
    }
    cell.read = stamp;
    return true;
  }

  void record_each_lane(CellTable& table, Current current, const Stamp first_lane, Mask lanes) {
    const Access& access = current.access;
    const u32 finest = std::countr_zero(access.bytes | 16);
    const Mask changing = access.kind == Access::Kind::read ? 0 : ~access.unchanged;
    Cell* cells = nullptr;
    u64 page_number = 0;
    u32 shift = 0;
    for (const u32 lane : LanesOf{lanes}) {
      const Stamp stamp{first_lane.time, first_lane.block, first_lane.site + lane};
      const Address start = access.buffer.home_of(access.offsets[lane]);
      if (cells == nullptr || start / CellPage::kBytes != page_number) {
        page_number = start / CellPage::kBytes;
        CellPage& page = table.page(page_number);
        page.refine(finest);
        cells = page.cells.data();
        shift = page.shift;
      }
      for (Address address = start; address < start + access.bytes; address += u64{1} << shift) {
        Cell& cell = cells[address % CellPage::kBytes >> shift];
        const auto is_unordered = [&](const Stamp& earlier) {
          return !is_ordered(earlier, current.block, stamp.thread());
        };
        const bool changes = has_lane(changing, lane);
        if (is_unordered(cell.store) || is_unordered(cell.atomic) ||
            (current.read_only && cell.last_store().time != 0) ||
            (changes && (is_unordered(cell.read) || is_unordered(cell.stranger)))) {
          current.stamp = stamp;
          current.address = address + access.buffer.tag;
          examine(cell, current, changes);
        }
        if (!changes) {
          if (is_unordered(cell.read) &&
              (is_farther(cell.read, cell.stranger, stamp) || !is_unordered(cell.stranger))) {
            cell.stranger = cell.read;
          }
          cell.read = stamp;
        } else if (current.strong) {
          cell.atomic = stamp;
        } else {
          cell = {.store = stamp};
        }
      }
    }
  }

  static bool is_ordered(const Stamp& earlier, const Ordering::BlockState& block, u32 thread) {
    return earlier.time == 0 || Ordering::precedes_nearby(earlier, block, thread);
  }

  static bool is_ordered(const Stamp& earlier, const Current& current) {
    return is_ordered(earlier, current.block, current.stamp.thread());
  }

  bool is_known(const Stamp& earlier, const Current& current) {
    return ordering_.is_known(earlier, current.block, current.stamp.thread());
  }

  [[gnu::noinline]] void examine(const Cell& cell, const Current& current, bool changes) {
    if (current.read_only && cell.last_store().time != 0) {
      return reports_.add(cell.last_store(), current.stamp, current.address, [&] {
        return fmt::format(
            "{} is read through the read-only cache, in a kernel that has written it",
            current.access.buffer.element_at(current.address));
      });
    }
    if (!changes && current.access.kind == Access::Kind::write) {
      if (!is_ordered(cell.last_store(), current)) note_repeater(cell.last_store(), current);
      return;
    }
    const std::array earlier{cell.store, cell.atomic, cell.read, cell.stranger};
    for (const Stamp& stamp : std::span(earlier).first(changes ? 4 : 2)) {
      if (!is_ordered(stamp, current)) conflict(stamp, current);
    }
  }

  /// Threads that stored the same value again. To follow any of them is to follow the first.
  struct Repeaters {
    Stamp first;
    std::deque<Stamp> others;
  };

  std::pair<Address, u32> repeater_key(const Current& current) const {
    const Buffer& buffer = current.access.buffer;
    return {current.address - buffer.tag, buffer.space == Space::shared ? buffer.owner->index : 0};
  }

  void note_repeater(const Stamp& first, const Current& current) {
    constexpr std::size_t kMostRepeaters = 4096;
    Repeaters& repeaters = repeaters_[repeater_key(current)];
    if (repeaters.first.time != first.time || distance(repeaters.first, first) != 0)
      repeaters = {first, {}};
    if (repeaters.others.size() == kMostRepeaters) repeaters.others.pop_back();
    repeaters.others.push_front(current.stamp);
  }

  bool follows_a_repeater(const Stamp& first, const Current& current) {
    const auto found = repeaters_.find(repeater_key(current));
    return found != repeaters_.end() && found->second.first.time == first.time &&
           std::ranges::any_of(found->second.others, [&](const Stamp& other) {
             return is_ordered(other, current) || is_known(other, current);
           });
  }

  using Idiom = bool (*)(const Program&, const Instruction&);

  /// Whether that access is a read in that idiom.
  bool is_read_in(Idiom idiom, const Stamp& stamp) {
    if (stamp.wrote()) return false;
    const auto [known, is_new] =
        idioms_.try_emplace({reinterpret_cast<std::uintptr_t>(idiom), stamp.pc()});
    if (is_new) known->second = idiom(*launch_.program, launch_.program->code[stamp.pc()]);
    return known->second;
  }

  bool may_go_unordered(const Stamp& earlier, const Current& current) {
    const Stamp& later = current.stamp;
    const Modes &first = launch_.program->code[earlier.pc()].modes,
                &second = launch_.program->code[later.pc()].modes;
    if ((first.compares && is_read_in(feeds_compare_and_swap, later)) ||
        (second.compares && is_read_in(feeds_compare_and_swap, earlier)))
      return true;
    const bool in_scope =
        earlier.block == later.block || !(first.block_scope || second.block_scope);
    if (first.order == Order::weak || second.order == Order::weak || !in_scope) return false;
    // The lanes of a warp ran in step before Volta, and old code hands them data in this way.
    const bool is_warp_synchronous =
        distance(earlier, later) == 1 && current.access.buffer.space == Space::shared &&
        first.order == Order::volatile_access && second.order == Order::volatile_access;
    return !is_warp_synchronous || is_read_in(is_polling, earlier) || is_read_in(is_polling, later);
  }

  bool is_ordered_from_afar(const Stamp& earlier, const Current& current) {
    const Stamp& later = current.stamp;
    if (!earlier.wrote() && earlier.block == later.block &&
        Ordering::have_met(current.block.converged, earlier, later.thread()) &&
        is_read_in(feeds_collective, earlier))
      return true;
    if (is_read_in(arrives_before_barrier, earlier) &&
        look_back_.has_heard(current.running, earlier))
      return true;
    return is_known(earlier, current) ||
           (!later.wrote() && earlier.wrote() && follows_a_repeater(earlier, current));
  }

  void conflict(const Stamp& earlier, const Current& current) {
    if (reports_.has(earlier, current.stamp) || may_go_unordered(earlier, current) ||
        is_ordered_from_afar(earlier, current))
      return;
    constexpr std::string_view kWhere[] = {"", "lanes of one warp", "warps of one block", "blocks"};
    reports_.add(earlier, current.stamp, current.address, [&] {
      return fmt::format("a race on {}: nothing orders a {} and a {} by two {}",
                         current.access.buffer.element_at(current.address), earlier.verb(),
                         current.stamp.verb(), kWhere[distance(earlier, current.stamp)]);
    });
  }

  RaceState& state_;
  Launch& launch_;
  Ordering& ordering_;
  RaceReports& reports_;
  LookBack look_back_;
  PerBlock<DeferredReads> deferred_;
  std::map<std::pair<Address, u32>, Repeaters> repeaters_;
  std::map<std::pair<std::uintptr_t, u32>, bool> idioms_;
};

}  // namespace

std::unique_ptr<Observer> make_race_check(RaceState& state) {
  return std::make_unique<RaceCheck>(state);
}

}  // namespace warpcheck::emu
