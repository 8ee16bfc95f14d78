// Races with bulk copies and `wgmma`. Each uses its memory from its issue until a wait that covers
// it, and a thread may use that memory only if the wait happens before it. So no finding depends on
// when the work really lands.

#include <fmt/core.h>

#include "emulator/checks/proxies.hpp"
#include "emulator/checks/word_set.hpp"
#include "emulator/run/access.hpp"
#include "emulator/run/copies.hpp"

namespace warpcheck::emu {
namespace {

/// What one piece of asynchronous work does to one block's shared memory.
struct Use {
  enum class Wait { products, bulk_groups, mbarrier };

  Stamp issue;
  Wait wait;
  u32 queue = 0;  ///< The warpgroup or the thread that waits.
  u64 number;     ///< Of the product, the bulk group or the copy.
  WordSet words = {};
  std::array<Stamp, kGroupWarps> waits = {};  ///< The first that covered it, of each warp.
  std::array<Mask, kLanes> informed = {};     ///< The block's threads that know it to be over.
};

/// A copy to global memory.
struct Store {
  Stamp issue;
  u32 group;
  Stamp wait = {};
};

class AsynchronousCheck : public Observer {
 public:
  explicit AsynchronousCheck(RaceState& state)
      : state_(state), ordering_(state.ordering), fences_(state) {}

  void launch_started() override {
    fences_.start_launch();
    stores_.clear();
    issuers_.clear();
  }

  void block_started(Block& block) override {
    fences_.start_block(block);
    blocks_[block].uses.clear();
    blocks_[block].stores.clear();
  }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    if (access.buffer.space == Space::shared) return check_shared(warp, instruction, access);
    if (access.buffer.space == Space::global && access.buffer.role != Role::input)
      check_global(warp, instruction, access);
  }

  void product_issued(Warp& warp, const Product& product) override {
    Use use{state_.stamp(warp, *product.instruction, 0, false), Use::Wait::products,
            warp.index / kGroupWarps, product.number};
    blocks_[warp.block].issue_times[warp.index][product.number % kKeptTimes] = ordering_.now();
    for (const SharedMatrix* matrix : {&product.a, &product.b}) {
      if (matrix->pieces.empty()) continue;
      const auto [low, high] = std::ranges::minmax(matrix->pieces);
      use.words.cover(low, high + SharedMatrix::kPieceBytes);
      const bool has_cells = state_.shared[warp.block].has_any(kSharedWindow + low, high - low + 1);
      for (const u32 piece : matrix->pieces) {
        if (piece == 0) continue;
        use.words.add(piece, SharedMatrix::kPieceBytes);
        if (has_cells)
          check_earlier(use.issue, warp.block, warp.block, kSharedWindow + piece,
                        SharedMatrix::kPieceBytes);
      }
    }
    begin(std::move(use), warp, 0, warp.block);
  }

  void products_awaited(Warp& warp, u64 count) override {
    if (count == 0) return;
    OfBlock& block = blocks_[warp.block];
    const Stamp wait = Stamp::of(ordering_.now(), warp.block.index, warp.thread_index(0), 0, false);
    for (Use& use : block.uses) {
      Stamp& first = use.waits[warp.index % kGroupWarps];
      if (use.wait == Use::Wait::products && use.queue == warp.index / kGroupWarps &&
          use.number <= count && first.time == 0)
        first = wait;
    }
    ordering_.meet(warp, kAllLanes, true);
    // The other warps have issued the product, so what they did before that is over. CUTLASS has
    // one thread release a buffer for its whole warpgroup.
    Knowledge::Set others = 0;
    for (const auto& other : warp.block.warpgroup_of(warp)) {
      others = ordering_.knowledge().with_fact(others, warp.block.index,
                                               Knowledge::kFirstWarp + other->index,
                                               block.issue_times[other->index][count % kKeptTimes]);
    }
    ordering_.learn(warp, kAllLanes, others);
  }

  void copy_issued(const Copy& copy) override {
    const Warp& warp = *copy.warp;
    if (copy.mbarrier != 0) check_initialised(copy);
    use_shared(copy, copy.from, false);
    use_shared(copy, copy.to, true);
    if (copy.mbarrier != 0) {
      issuers_[copy.number] = ordering_.knowledge().with_fact(
          0, warp.block.index, warp.thread_index(copy.lane), ordering_.tick());
      return;
    }
    const auto store = std::make_shared<Store>(
        Store{state_.stamp(warp, *copy.instruction, copy.lane, true), copy.group});
    blocks_[warp.block].stores.push_back(store);
    for (const Stretch& stretch : copy.to) {
      const Address start = stretch.buffer->base + stretch.offset;
      stores_[start] = {start + stretch.bytes, store};
    }
  }

  // Whoever sees the phase end also follows the copy's reads of global memory, which are recorded
  // as those of its thread.
  void copy_landed(const Copy& copy) override {
    if (copy.mbarrier == 0) return;
    const Buffer& buffer = *copy.warp->block.find(copy.mbarrier);
    ordering_.signal(*buffer.owner, buffer.home_of(copy.mbarrier - buffer.base),
                     ordering_.with_event(issuers_.extract(copy.number).mapped(), copy.number));
  }

  void copies_awaited(Warp& warp, u32 lane, u32 groups, bool only_reads) override {
    OfBlock& block = blocks_[warp.block];
    const Stamp wait =
        Stamp::of(ordering_.now(), warp.block.index, warp.thread_index(lane), 0, false);
    for (Use& use : block.uses) {
      if (use.wait == Use::Wait::bulk_groups && use.queue == wait.thread() && use.number < groups &&
          use.waits[0].time == 0)
        use.waits[0] = wait;
    }
    if (only_reads) return;
    std::erase_if(block.stores, [&](const std::shared_ptr<Store>& store) {
      if (store->issue.thread() == wait.thread() && store->group < groups) store->wait = wait;
      return store->wait.time != 0;
    });
  }

  void proxy_fenced(Warp& warp, const Instruction& fence, Mask lanes) override {
    fences_.note(warp, fence, lanes);
  }

  void tensor_map_acquired(Warp& warp, Address map) override { fences_.note_acquired(warp, map); }

  void tensor_map_used(Warp& warp, const Instruction& copy, u32 lane, const Buffer& buffer,
                       Address map) override {
    fences_.check_map(state_.stamp(warp, copy, lane, false), warp.block, buffer, map);
  }

  void block_exited(Block& block) override {
    const Knowledge::Set known = ordering_.known_to_any(block);
    Knowledge::Search search;
    for (const Use& use : blocks_[block].uses) {
      if (use.wait == Use::Wait::products || use.waits[0].time != 0 ||
          (use.wait == Use::Wait::mbarrier &&
           search.has_event(ordering_.knowledge(), known, use.number, use.issue.time)))
        continue;
      const Address address = kSharedWindow + *use.words.first();
      report_use_after_exit(
          *block.find(address), address,
          {state_.reports.code_of(use.issue), use.issue.block, use.issue.thread()});
    }
  }

 private:
  static constexpr u32 kKeptTimes = 64;

  struct OfBlock {
    /// Of its shared memory. A use drops the words that a later one has been checked against.
    std::vector<Use> uses;
    std::vector<std::shared_ptr<Store>> stores;  ///< That its threads have not waited for.
    std::array<std::array<u32, kKeptTimes>, kLanes> issue_times;  ///< Of each warp's last products.
  };

  bool is_reduction(const Stamp& stamp) const {
    return state_.reports.code_of(stamp)->modes.order != Order::weak;
  }

  bool is_over(Use& use, const Block& owner, const Warp& warp, u32 lane) {
    const bool is_own = &warp.block == &owner;
    if (is_own && has_lane(use.informed[warp.index], lane)) return true;
    const u32 thread = warp.thread_index(lane);
    const bool over = use.wait == Use::Wait::mbarrier
                          ? ordering_.has_heard_of(use.number, use.issue.time, warp.block, thread)
                          : std::ranges::any_of(use.waits, [&](const Stamp& wait) {
                              return wait.time != 0 && ordering_.precedes(wait, warp.block, thread);
                            });
    if (over && is_own) use.informed[warp.index] |= lane_bit(lane);
    return over;
  }

  void report(const Use& use, const Stamp& later, Block& owner, Address address) {
    if (is_reduction(use.issue) && is_reduction(later)) return;
    state_.reports.add(use.issue, later, address, [&] {
      const char* const danger =
          use.wait == Use::Wait::products ? "while a wgmma may still read it"
          : use.issue.wrote() ? "before the mbarrier of the copy that fills it has ended its phase"
                              : "while a bulk copy may still read it";
      return fmt::format("a race on {}: it is {} {}", owner.find(address)->element_at(address),
                         later.wrote() ? "overwritten" : "read", danger);
    });
  }

  void check_shared(const Warp& warp, const Instruction& instruction, const Access& access) {
    Block& owner = *access.buffer.owner;
    std::vector<Use>& uses = blocks_[owner].uses;
    if (uses.empty()) return;
    const auto address = [&](u32 lane) -> u32 {
      return access.buffer.home_of(access.offsets[lane]);
    };
    u32 low = ~0U, high = 0;
    for (const u32 lane : LanesOf{access.lanes}) {
      low = std::min(low, address(lane));
      high = std::max(high, address(lane));
    }
    const bool writes = access.kind != Access::Kind::read;
    for (Use& use : uses) {
      if (!use.words.may_hold(low, high)) continue;
      Mask lanes = use.issue.wrote() ? access.lanes : writes ? access.lanes & ~access.unchanged : 0;
      if (&warp.block == &owner) lanes &= ~use.informed[warp.index];
      for (const u32 lane : LanesOf{lanes}) {
        if (use.words.holds_any(address(lane), access.bytes) && !is_over(use, owner, warp, lane))
          report(use, state_.stamp(warp, instruction, lane, writes), owner,
                 kSharedWindow + address(lane));
      }
    }
  }

  void check_global(const Warp& warp, const Instruction& instruction, const Access& access) {
    const bool writes = access.kind != Access::Kind::read;
    const bool needs_fence =
        !writes && instruction.form->needs_hopper && instruction.modes.asynchronous;
    if (stores_.empty() && !needs_fence) return;
    for (const u32 lane : LanesOf{access.lanes}) {
      const Address start = access.buffer.base + access.offsets[lane];
      const Stamp later = state_.stamp(warp, instruction, lane, writes);
      if (needs_fence) {
        state_.global.visit(start, access.bytes, [&](const Cell& cell, Address address) {
          const Stamp& store = cell.last_store();
          if (store.time != 0 && ordering_.precedes(store, warp.block, later.thread()))
            fences_.check(store, later, warp.block, access.buffer, address);
        });
      }
      const auto after = stores_.lower_bound(start + access.bytes);
      if (after == stores_.begin()) continue;
      const auto found = std::prev(after);
      if (found->second.first <= start) continue;
      const Store& store = *found->second.second;
      if ((store.wait.time != 0 && ordering_.precedes(store.wait, warp.block, later.thread())) ||
          (is_reduction(store.issue) && is_reduction(later)))
        continue;
      const Address address = std::max(start, found->first);
      state_.reports.add(store.issue, later, address, [&] {
        return fmt::format("a race on {}: it is {} before the bulk copy to it has been waited for",
                           access.buffer.element_at(address), writes ? "overwritten" : "read");
      });
    }
  }

  /// Against what threads have done there.
  void check_earlier(const Stamp& issue, const Block& issuer, Block& owner, Address start,
                     u32 bytes) {
    state_.shared[owner].visit(start, bytes, [&](Cell& cell, Address address) {
      const auto is_ordered = [&](const Stamp& earlier) {
        if (earlier.time == 0 || ordering_.precedes(earlier, issuer, issue.thread()) ||
            (is_reduction(earlier) && is_reduction(issue)))
          return true;
        state_.reports.add(earlier, issue, address, [&] {
          return fmt::format("a race on {}: nothing orders a {} before an asynchronous {}",
                             owner.find(address)->element_at(address), earlier.verb(),
                             issue.verb());
        });
        return false;
      };
      const Stamp& store = cell.last_store();
      if (is_ordered(store) && store.time != 0 && !issue.wrote())
        fences_.check(store, issue, issuer, *owner.find(address), address);
      if (!issue.wrote()) return;
      is_ordered(cell.read);
      is_ordered(cell.stranger);
      cell = {};
    });
  }

  void check_initialised(const Copy& copy) {
    const Buffer& buffer = *copy.warp->block.find(copy.mbarrier);
    const Stamp signal = state_.stamp(*copy.warp, *copy.instruction, copy.lane, true);
    state_.cells_of(buffer).visit(
        buffer.home_of(copy.mbarrier - buffer.base), 8, [&](const Cell& cell, Address address) {
          if (cell.store.time == 0 ||
              ordering_.precedes(cell.store, copy.warp->block, signal.thread()))
            return;
          state_.reports.add(cell.store, signal, address, [&] {
            return fmt::format(
                "a race on {}: a copy may signal the mbarrier before it is initialised",
                buffer.element_at(copy.mbarrier));
          });
        });
  }

  void use_shared(const Copy& copy, std::span<const Stretch> side, bool writes) {
    if (side.empty() || side[0].buffer->space != Space::shared) return;
    const Warp& warp = *copy.warp;
    Block& owner = *side[0].buffer->owner;
    const bool signals = copy.mbarrier != 0;
    Use use{state_.stamp(warp, *copy.instruction, copy.lane, writes),
            signals ? Use::Wait::mbarrier : Use::Wait::bulk_groups, warp.thread_index(copy.lane),
            signals ? copy.number : copy.group};
    for (const Stretch& stretch : side) {
      const Address start = stretch.buffer->home_of(stretch.offset);
      use.words.cover(start, start + stretch.bytes);
      use.words.add(start, stretch.bytes);
      check_earlier(use.issue, warp.block, owner, start, stretch.bytes);
    }
    begin(std::move(use), warp, copy.lane, owner);
  }

  void begin(Use use, const Warp& warp, u32 lane, Block& owner) {
    std::vector<Use>& uses = blocks_[owner].uses;
    Use* same = nullptr;
    bool has_emptied = false;
    for (Use& earlier : uses) {
      const bool in_line =
          use.wait != Use::Wait::mbarrier && earlier.wait == use.wait && earlier.queue == use.queue;
      if (in_line && earlier.number == use.number && use.wait == Use::Wait::products)
        same = &earlier;
      const bool conflicts = earlier.issue.wrote() || use.issue.wrote();
      if (!conflicts && !(in_line && earlier.number < use.number)) continue;
      const std::optional<u32> address = earlier.words.common(use.words);
      if (!address) continue;
      if (conflicts && !is_over(earlier, owner, warp, lane))
        report(earlier, use.issue, owner, kSharedWindow + *address);
      if (conflicts && (!use.issue.wrote() || is_reduction(use.issue))) continue;
      earlier.words.remove(use.words);
      has_emptied = true;
    }
    same != nullptr ? same->words.add(use.words) : uses.push_back(std::move(use));
    if (has_emptied) std::erase_if(uses, [](const Use& one) { return !one.words.first(); });
  }

  RaceState& state_;
  Ordering& ordering_;
  ProxyFences fences_;
  PerBlock<OfBlock> blocks_;
  /// By the start of each stretch, with its end.
  std::map<Address, std::pair<Address, std::shared_ptr<Store>>> stores_;
  std::unordered_map<u64, Knowledge::Set> issuers_;  ///< By the number of a copy.
};

}  // namespace

std::unique_ptr<Observer> make_asynchronous_check(RaceState& state) {
  return std::make_unique<AsynchronousCheck>(state);
}

}  // namespace warpcheck::emu
