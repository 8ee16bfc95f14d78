// Finds two accesses to the same bytes, one of them a store that changes them, that nothing orders.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <tuple>

#include "emulator/checks/cells.hpp"
#include "emulator/checks/idioms.hpp"
#include "emulator/checks/look_back.hpp"
#include "emulator/checks/used_reads.hpp"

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
  explicit RaceCheck(Launch& launch) : launch_(launch) {}

  void launch_started() override {
    ordering_.start_launch();
    look_back_.start_launch();
    global_.clear();
    repeaters_.clear();
    idioms_.clear();
    reads_.start_launch(*launch_.program);
    undecided_.clear();
  }

  void launch_finished() override {
    for (const auto& [key, race] : undecided_) {
      if (reads_.is_used(race.read()))
        report(race.earlier, race.later, [&] { return race.finding; });
    }
  }

  void block_started(Block& block) override {
    ordering_.start_block(block);
    look_back_.start_block(block);
    shared_[block].clear();
  }

  void lanes_met(Warp& warp, const Instruction& instruction, Mask lanes) override {
    const bool named = instruction.form->semantics->signature.ends_with('w');
    // Tiles of a warp run one instruction together, but each meets alone.
    while (lanes != 0) {
      const u32 lane = first_lane(lanes);
      const Mask group =
          named ? lanes & (warp.get(instruction.operands.back(), lane) | lane_bit(lane)) : lanes;
      ordering_.meet(warp, group, instruction.kind == Kind::collective_memory);
      lanes &= ~group;
    }
  }

  void barrier_opened(Block& block, u32 barrier) override {
    ordering_.pass_barrier(block, block.barriers[barrier]);
  }

  void fenced(Warp& warp, const Instruction& fence, Mask lanes) override {
    for (const u32 lane : LanesOf{lanes}) ordering_.release(warp, lane, fence.modes.block_scope);
  }

  void selected(Warp& warp, const Instruction& selp, Mask first, Mask second) override {
    reads_.note(warp, launch_.program->pc_of(selp), first, 0);
    reads_.note(warp, launch_.program->pc_of(selp), second, 1);
  }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    const Buffer& buffer = access.buffer;
    reads_.note(warp, launch_.program->pc_of(instruction), access.lanes);
    const bool shared = buffer.space == Space::shared;
    if (!shared && (buffer.space != Space::global || buffer.role == Role::input)) return;
    const bool strong = is_strong(instruction), read_only = instruction.modes.read_only;
    if (instruction.modes.order >= Order::release) fenced(warp, instruction, access.lanes);
    if (strong) {
      for (const u32 lane : LanesOf{access.lanes}) ordering_.exchange(warp, lane, access);
    }
    CellTable& table = shared ? shared_[warp.block] : global_;
    Ordering::BlockState& block = ordering_.of(warp.block);
    if (strong && !shared && access.kind != Access::Kind::update)
      look_back_.exchange(warp.block, block, access);
    const Stamp first_lane =
        Stamp::of(ordering_.now(), block.index, warp.thread_index(0),
                  launch_.program->pc_of(instruction), access.kind != Access::Kind::read);
    const Current current{access, warp.block, block, strong, read_only};
    if (strong || !record_whole_warp(table, current, first_lane)) {
      record_each_lane(table, current, first_lane);
    }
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

  /// Between a write and a read whose value has not been used so far.
  struct Undecided {
    Stamp earlier, later;
    Finding finding;

    const Stamp& read() const { return earlier.wrote() ? later : earlier; }
  };

  static bool is_strong(const Instruction& instruction) {
    return instruction.modes.order != Order::weak;
  }

  /// The common case, in which 32 lanes take 32 neighbours that no other warp has a claim on.
  static bool record_whole_warp(CellTable& table, const Current& current, const Stamp& stamp) {
    const Access& access = current.access;
    const Ordering::BlockState& block = current.block;
    const u64 span = u64{access.bytes} * kLanes;
    if (access.lanes != kAllLanes || !std::has_single_bit(span) || span > CellPage::kBytes)
      return false;
    const Address address = access.buffer.base + access.offsets[0];
    u64 irregular = address & (span - 1);
    for (u32 lane = 1; lane < kLanes; ++lane) {
      irregular |= access.offsets[lane] - access.offsets[lane - 1] - access.bytes;
    }
    if (irregular != 0 || (access.unchanged != 0 && access.unchanged != kAllLanes)) return false;
    CellPage& page = table.page(address / CellPage::kBytes);
    const u32 shift = std::countr_zero(access.bytes);
    if (page.cells.empty()) {
      page.shift = shift;
      page.by_warp = true;
      page.cells.resize(CellPage::kBytes / span);
    }
    if (!page.by_warp || page.shift != shift) return false;
    Cell& cell = page.cells[address % CellPage::kBytes >> shift >> 5];
    if (current.read_only && cell.store.time != 0) return false;
    for (const Stamp* earlier : {&cell.store, &cell.read}) {
      const bool own = earlier->thread() == stamp.thread() || earlier->time < block.last_barrier;
      if (earlier->time != 0 && (earlier->block != block.index || !own)) return false;
    }
    if (stamp.wrote() && access.unchanged == 0) {
      cell = {.store = stamp};
    } else {
      cell.read = stamp;
    }
    return true;
  }

  void record_each_lane(CellTable& table, Current current, const Stamp first_lane) {
    const Access& access = current.access;
    const u32 finest = std::countr_zero(access.bytes | 16);
    const Mask changing = access.kind == Access::Kind::read ? 0 : ~access.unchanged;
    Cell* cells = nullptr;
    u64 page_number = 0;
    u32 shift = 0;
    for (const u32 lane : LanesOf{access.lanes}) {
      const Stamp stamp{first_lane.time, first_lane.block, first_lane.site + lane};
      const Address start = access.buffer.base + access.offsets[lane];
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
          current.address = address;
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
      return report_if_used(cell.last_store(), current, [&] {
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
    return {current.address,
            current.access.buffer.space == Space::shared ? current.stamp.block : 0};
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

  static const char* verb_of(const Stamp& stamp) { return stamp.wrote() ? "write" : "read"; }

  void conflict(const Stamp& earlier, const Current& current) {
    if (launch_.has_reported(code_of(earlier), code_of(current.stamp)) ||
        may_go_unordered(earlier, current) || is_ordered_from_afar(earlier, current))
      return;
    constexpr std::string_view kWhere[] = {"", "lanes of one warp", "warps of one block", "blocks"};
    report_if_used(earlier, current, [&] {
      return fmt::format("a race on {}: nothing orders a {} and a {} by two {}",
                         current.access.buffer.element_at(current.address), verb_of(earlier),
                         verb_of(current.stamp), kWhere[distance(earlier, current.stamp)]);
    });
  }

  const Instruction* code_of(const Stamp& stamp) const {
    return &launch_.program->code[stamp.pc()];
  }

  void report(const Stamp& earlier, const Stamp& later, const auto& make_finding) {
    launch_.report(code_of(earlier), code_of(later), make_finding);
  }

  void report_if_used(const Stamp& earlier, const Current& current, const auto& make_summary) {
    const Stamp& later = current.stamp;
    const auto place = [&](const Stamp& stamp) {
      return launch_.site(verb_of(stamp), *code_of(stamp), stamp.block, stamp.thread());
    };
    const auto finding = [&] {
      return Finding{
          Finding::Kind::race, make_summary(), {place(earlier), place(later)}, current.address};
    };
    const Stamp& read = earlier.wrote() ? later : earlier;
    if (read.wrote() || reads_.is_plainly_used(read)) return report(earlier, later, finding);
    const auto [race, is_new] = undecided_.try_emplace({earlier.pc(), later.pc(), read.thread()});
    if (is_new) race->second = {earlier, later, finding()};
  }

  Launch& launch_;
  Ordering ordering_;
  LookBack look_back_;
  UsedReads reads_;
  std::map<std::tuple<u32, u32, u32>, Undecided> undecided_;
  CellTable global_;
  PerBlock<CellTable> shared_;
  std::map<std::pair<Address, u32>, Repeaters> repeaters_;
  std::map<std::pair<std::uintptr_t, u32>, bool> idioms_;
};

}  // namespace

std::unique_ptr<Observer> make_race_check(Launch& launch) {
  return std::make_unique<RaceCheck>(launch);
}

}  // namespace warpcheck::emu
