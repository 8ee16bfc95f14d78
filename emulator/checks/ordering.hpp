#pragma once

#include <map>
#include <queue>
#include <unordered_map>

#include "emulator/checks/checks.hpp"

namespace warpcheck::emu {

/// Who made an access, and when. The launch's clock ticks at each synchronisation.
struct Stamp {
  u32 time = 0;  ///< 0 for no access.
  u32 block = 0;
  u32 site = 0;  ///< The thread in the low bits, so that adding a lane gives its neighbour.

  static Stamp of(u32 time, u32 block, u32 thread, u32 pc, bool wrote) {
    return {time, block, thread | (wrote ? 1024 : 0) | pc << 11};
  }
  u32 thread() const { return site % 1024; }
  bool wrote() const { return (site & 1024) != 0; }
  u32 pc() const { return site >> 11; }
  const char* verb() const { return wrote() ? "write" : "read"; }
};

/// Sets of facts such as "all that this warp did before that time". A set is a node of a graph that
/// only grows, so that passing one on through an atomic, or joining two, takes constant time.
class Knowledge {
 public:
  using Set = u32;  ///< 0 is empty.
  static constexpr u32 kFirstWarp = 1024, kWholeBlock = 2047;

  void clear();
  /// `who` is a thread, `kFirstWarp` plus a warp, or `kWholeBlock`.
  Set with_fact(Set set, u32 block, u32 who, u32 time);
  /// That something which is no thread's access has happened, such as the end of a copy.
  Set with_event(Set set, u64 event, u32 time);
  Set join(Set a, Set b);

  /// Looks through one set, newest facts first, and remembers what it has seen.
  class Search {
   public:
    bool covers(const Knowledge& knowledge, Set set, const Stamp& stamp);
    /// The event has happened after `since`, if at all.
    bool has_event(const Knowledge& knowledge, Set set, u64 event, u32 since);

   private:
    bool finds(const Knowledge& knowledge, Set set, std::span<const u64> keys, u32 after);

    Set root_ = 0;
    std::priority_queue<Set> open_;
    std::unordered_map<u64, u32> times_;
  };

 private:
  struct Node {
    u64 key;
    u32 time;
    Set left, right;
    u32 newest;  ///< The latest time in this node or any before it.
  };
  std::vector<Node> nodes_{Node{}};
  /// Lanes often make the same join one after another, and can then share it and its search.
  std::array<Set, 4> recent_joins_{};
};

/// Happens-before: through barriers, mbarriers, `__syncwarp`, and a fence followed by an atomic or
/// volatile store that another thread reads.
class Ordering {
 public:
  /// When the lanes of a warp last met.
  struct WarpClock {
    u32 all = 0;
    bool has_pairs = false;
    std::array<std::array<u32, kLanes>, kLanes> pairs;

    void meet(Mask lanes, Mask live, u32 time);
    u32 between(u32 a, u32 b) const { return has_pairs ? std::max(all, pairs[a][b]) : all; }
  };

  struct Sets {
    Knowledge::Set known = 0, released_to_block = 0, released_to_device = 0;
  };

  /// What has arrived at an mbarrier or a cluster's barrier, and what its ended phases have
  /// brought.
  struct Phases {
    Knowledge::Set open = 0, ended = 0;
  };
  /// In the place of an mbarrier's address, with the first block of the cluster.
  static constexpr Address kClusterBarrier = 0;

  struct BlockState {
    u32 index = 0, started = 0, last_barrier = 0;
    /// At a barrier of the warp, and at any collective instruction.
    std::array<WarpClock, kLanes> synced, converged;
    Sets common;
    std::vector<Sets> threads;  ///< Empty until one has any.
    Knowledge::Search search;
    std::unordered_map<Address, Phases> barriers;
  };

  void start_launch();
  void start_block(const Block& block);
  void meet(const Warp& warp, Mask lanes, bool orders_stores);
  void pass_barrier(const Block& block, const Barrier& barrier);
  void release(const Warp& warp, u32 lane, bool block_scope);
  /// An atomic or volatile access passes knowledge to and from its address.
  void exchange(const Warp& warp, u32 lane, const Access& access);

  /// A relaxed arrival brings only what a fence has released.
  void arrive(const Warp& warp, Mask lanes, const Block& owner, Address barrier, bool is_relaxed);
  void signal(const Block& owner, Address barrier, Knowledge::Set news);
  void end_phase(const Block& owner, Address barrier);
  void pass(const Warp& warp, Mask lanes, const Block& owner, Address barrier);
  void learn(const Warp& warp, Mask lanes, Knowledge::Set news);

  Knowledge::Set with_event(Knowledge::Set set, u64 event) {
    return knowledge_.with_event(set, event, tick());
  }
  bool has_heard_of(u64 event, u32 since, const Block& block, u32 thread);
  /// What any of those threads has acquired.
  Knowledge::Set known_to(const Warp& warp, Mask lanes);
  Knowledge::Set known_to_any(const Block& block);
  Knowledge& knowledge() { return knowledge_; }

  u32 now() const { return now_; }
  u32 tick() { return ++now_; }
  BlockState& of(const Block& block) { return blocks_[block]; }

  /// By program order, or through barriers of the whole block or of a warp.
  static bool precedes_nearby(const Stamp& earlier, const BlockState& block, u32 thread) {
    if (earlier.block != block.index) return false;
    if (earlier.time < block.last_barrier || earlier.thread() == thread) return true;
    return have_met(block.synced, earlier, thread);
  }
  /// Whether the thread and that of the earlier access have met in their warp since.
  static bool have_met(const std::array<WarpClock, kLanes>& clocks, const Stamp& earlier,
                       u32 thread) {
    const u32 warp = thread / kLanes;
    return earlier.thread() / kLanes == warp &&
           earlier.time < clocks[warp].between(thread % kLanes, earlier.thread() % kLanes);
  }
  /// In any other way. This is a search.
  bool is_known(const Stamp& earlier, BlockState& block, u32 thread);
  bool precedes(const Stamp& earlier, const Block& block, u32 thread) {
    BlockState& state = of(block);
    return precedes_nearby(earlier, state, thread) || is_known(earlier, state, thread);
  }

 private:
  struct Published {
    Knowledge::Set to_device = 0, to_block = 0;
    u32 block = 0;
  };

  Sets& sets_of(const Warp& warp, u32 lane);
  Knowledge::Set past_of(const Warp& warp, u32 lane);
  void merge(Sets& into, const Sets& from);

  u32 now_ = 1;
  Knowledge knowledge_;
  Knowledge::Search thread_search_;
  PerBlock<BlockState> blocks_;
  std::map<std::pair<Address, u32>, Published> published_;  // Shared addresses are per block.
};

}  // namespace warpcheck::emu
