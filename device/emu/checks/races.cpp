// Finds two accesses to the same bytes, one of them a store that changes them, that nothing orders.

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "device/emu/checks/ordering.hpp"

namespace warpcheck::emu {
namespace {

/// The recent accesses to a few bytes. A store that changes nothing counts as a read.
struct Cell {
  Stamp store;   ///< The last plain one.
  Stamp atomic;  ///< The last atomic or volatile one since.
  Stamp read;    ///< The last.
  Stamp stranger;  ///< An earlier read that nothing orders before that, from as far away as any.
};

/// Cells for a stretch of memory, as fine as the narrowest access to it so far.
struct CellPage {
  static constexpr u32 kBytes = 1024;
  u32 shift = 0;
  std::vector<Cell> cells;

  void refine(u32 finer) {
    const bool fresh = cells.empty();
    cells.resize(kBytes >> finer);
    for (u32 i = fresh ? 0 : cells.size(); i-- > 0;) cells[i] = cells[i >> (shift - finer)];
    shift = finer;
  }
};

class CellTable {
 public:
  void clear() {
    if (used_ > kKeptPages) pages_.resize(kKeptPages);
    used_ = 0;
    index_.clear();
    recent_ = {};
  }

  CellPage& page(u64 number) {
    auto& [known, page] = recent_[(number ^ number >> 12 ^ number >> 30) % recent_.size()];
    if (known == number) return *page;
    CellPage*& entry = index_[number];
    if (entry == nullptr) {
      if (used_ == pages_.size()) pages_.emplace_back();
      entry = &pages_[used_++];
      entry->cells.clear();
    }
    known = number;
    return *(page = entry);
  }

 private:
  static constexpr std::size_t kKeptPages = 4096;
  std::deque<CellPage> pages_;
  std::size_t used_ = 0;
  std::unordered_map<u64, CellPage*> index_;
  std::array<std::pair<u64, CellPage*>, 61> recent_{};
};

/// 0 for one thread, 1 for one warp, 2 for one block, 3 beyond.
u32 distance(const Stamp& a, const Stamp& b) {
  if (a.block != b.block) return 3;
  return a.thread == b.thread ? 0 : a.thread / kLanes == b.thread / kLanes ? 1 : 2;
}

class RaceCheck : public Observer {
 public:
  explicit RaceCheck(Launch& launch) : launch_(launch) {}

  void launch_started() override {
    ordering_.start_launch();
    global_.clear();
    repeaters_.clear();
  }

  void block_started(Block& block) override {
    ordering_.start_block(block);
    shared_[block].clear();
  }

  void lanes_met(Warp& warp, const Instruction& instruction, Mask lanes) override {
    const bool named = instruction.form->semantics->signature.ends_with('w');
    // Tiles of a warp run one instruction together, but each meets alone.
    while (lanes != 0) {
      const u32 lane = first_lane(lanes);
      const Mask group = named ? lanes & (warp.get(instruction.operands.back(), lane) | lane_bit(lane)) : lanes;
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

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    const Buffer& buffer = access.buffer;
    const bool shared = buffer.space == Space::shared;
    if (!shared && (buffer.space != Space::global || buffer.role == Role::input)) return;
    const bool strong = is_strong(instruction, shared);
    if (instruction.modes.order >= Order::release) fenced(warp, instruction, access.lanes);
    if (strong) {
      for (const u32 lane : LanesOf{access.lanes}) ordering_.exchange(warp, lane, access);
    }
    CellTable& table = shared ? shared_[warp.block] : global_;
    Current current{access, ordering_.of(warp.block), strong};
    current.stamp = {ordering_.now(), current.block.index, 0, launch_.program->pc_of(instruction),
                     access.kind != Access::Kind::read};
    const u32 shift = std::countr_zero(access.bytes | 16);
    CellPage* page = nullptr;
    u64 page_number = 0;
    for (const u32 lane : LanesOf{access.lanes}) {
      current.stamp.thread = warp.thread_index(lane);
      current.address = buffer.base + access.offsets[lane];
      if (page == nullptr || current.address / CellPage::kBytes != page_number) {
        page_number = current.address / CellPage::kBytes;
        page = &table.page(page_number);
        if (page->cells.empty() || page->shift > shift) page->refine(shift);
      }
      const bool changes = access.kind != Access::Kind::read && !has_lane(access.unchanged, lane);
      Cell* cell = &page->cells[current.address % CellPage::kBytes >> page->shift];
      for (const Cell* const end = cell + (access.bytes >> page->shift); cell != end; ++cell) {
        changes ? write(*cell, current) : read(*cell, current);
        current.address += u64{1} << page->shift;
      }
    }
  }

 private:
  struct Current {
    const Access& access;
    Ordering::BlockState& block;
    bool strong;
    Stamp stamp{};
    Address address = 0;
  };

  /// Volatile shared memory in a kernel with no fence is the old warp-synchronous style, which
  /// independent thread scheduling broke.
  bool is_strong(const Instruction& instruction, bool shared) const {
    if (instruction.modes.order == Order::volatile_access) return !shared || launch_.program->has_fence;
    return instruction.modes.order != Order::weak;
  }

  static bool is_ordered(const Stamp& earlier, const Current& current) {
    return earlier.time == 0 ||
           Ordering::precedes_nearby(earlier, current.block, current.stamp.thread);
  }

  bool is_known(const Stamp& earlier, const Current& current) {
    return ordering_.is_known(earlier, current.block, current.stamp.thread);
  }

  void read(Cell& cell, const Current& current) {
    if (current.access.kind != Access::Kind::write) {
      if (!is_ordered(cell.store, current)) conflict(cell.store, current);
      if (!is_ordered(cell.atomic, current)) conflict(cell.atomic, current);
    } else if (!is_ordered(cell.store, current)) {
      note_repeater(cell.store, current);
    }
    if (!is_ordered(cell.read, current) &&
        (distance(cell.read, current.stamp) >= distance(cell.stranger, current.stamp) ||
         is_ordered(cell.stranger, current))) {
      cell.stranger = cell.read;
    }
    cell.read = current.stamp;
  }

  void write(Cell& cell, const Current& current) {
    for (const Stamp* earlier : {&cell.store, &cell.atomic, &cell.read, &cell.stranger}) {
      if (!is_ordered(*earlier, current)) conflict(*earlier, current);
    }
    if (current.strong) {
      cell.atomic = current.stamp;
    } else {
      cell = {.store = current.stamp};
    }
  }

  /// Threads that stored the same value again. To follow any of them is to follow the first.
  struct Repeaters {
    Stamp first;
    std::deque<Stamp> others;
  };

  std::pair<Address, u32> repeater_key(const Current& current) const {
    return {current.address, current.access.buffer.space == Space::shared ? current.stamp.block : 0};
  }

  void note_repeater(const Stamp& first, const Current& current) {
    constexpr std::size_t kMostRepeaters = 4096;
    Repeaters& repeaters = repeaters_[repeater_key(current)];
    if (repeaters.first.time != first.time || distance(repeaters.first, first) != 0) repeaters = {first, {}};
    if (repeaters.others.size() == kMostRepeaters) repeaters.others.pop_back();
    repeaters.others.push_front(current.stamp);
  }

  bool follows_a_repeater(const Stamp& first, const Current& current) {
    const auto found = repeaters_.find(repeater_key(current));
    return found != repeaters_.end() && found->second.first.time == first.time &&
           std::ranges::any_of(found->second.others, [&](const Stamp& other) { return is_ordered(other, current) || is_known(other, current); });
  }

  /// Stops the launch, unless the two accesses may go unordered, or are ordered from afar.
  [[gnu::noinline]] void conflict(const Stamp& earlier, const Current& current) {
    const Instruction& first = launch_.program->code[earlier.pc];
    const Instruction& second = launch_.program->code[current.stamp.pc];
    const Buffer& buffer = current.access.buffer;
    const bool in_scope = earlier.block == current.stamp.block || !(first.modes.block_scope || second.modes.block_scope);
    if (current.strong && is_strong(first, buffer.space == Space::shared) && in_scope) return;
    // A compare-and-swap loop starts from a plain read, and checks it.
    if ((first.modes.compares && current.stamp.wrote == 0) || (second.modes.compares && earlier.wrote == 0)) return;
    if (is_known(earlier, current)) return;
    if (current.stamp.wrote == 0 && earlier.wrote != 0 && follows_a_repeater(earlier, current)) return;
    const auto verb = [](const Stamp& stamp) { return stamp.wrote != 0 ? "write" : "read"; };
    const auto place = [&](const Stamp& stamp, const Instruction& instruction) {
      return fmt::format("{}: {}", verb(stamp), launch_.describe(instruction, stamp.block, stamp.thread));
    };
    constexpr std::string_view kWhere[] = {"", "lanes of one warp", "warps of one block", "blocks"};
    throw Stop{{Finding::Kind::race,
                fmt::format("a race on {}: nothing orders a {} and a {} by two {}", buffer.element_at(current.address),
                            verb(earlier), verb(current.stamp), kWhere[distance(earlier, current.stamp)]),
                {place(earlier, first), place(current.stamp, second)}}};
  }

  Launch& launch_;
  Ordering ordering_;
  CellTable global_;
  PerBlock<CellTable> shared_;
  std::map<std::pair<Address, u32>, Repeaters> repeaters_;
};

}  // namespace

std::unique_ptr<Observer> make_race_check(Launch& launch) { return std::make_unique<RaceCheck>(launch); }

}  // namespace warpcheck::emu
