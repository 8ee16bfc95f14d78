#include "emulator/checks/ordering.hpp"

#include <algorithm>
#include <utility>

namespace warpcheck::emu {
namespace {

constexpr u64 fact_key(u32 block, u32 who) { return u64{block} << 11 | who; }
constexpr u64 event_key(u64 event) { return u64{1} << 63 | event; }

}  // namespace

void Knowledge::clear() {
  nodes_.resize(1);
  recent_joins_ = {};
}

Knowledge::Set Knowledge::with_fact(Set set, u32 block, u32 who, u32 time) {
  nodes_.push_back({fact_key(block, who), time, set, 0, std::max(time, nodes_.back().newest)});
  return nodes_.size() - 1;
}

Knowledge::Set Knowledge::with_event(Set set, u64 event, u32 time) {
  const Set added = with_fact(set, 0, 0, time);
  nodes_[added].key = event_key(event);
  return added;
}

Knowledge::Set Knowledge::join(Set a, Set b) {
  const auto [older, newer] = std::minmax(a, b);
  if (older == 0 || older == newer || nodes_[newer].left == older || nodes_[newer].right == older) {
    return newer;
  }
  for (const Set recent : recent_joins_) {
    if (nodes_[recent].left == a && nodes_[recent].right == b) return recent;
  }
  nodes_.push_back({0, 0, a, b, nodes_.back().newest});
  return *std::ranges::min_element(recent_joins_) = nodes_.size() - 1;
}

bool Knowledge::Search::covers(const Knowledge& knowledge, Set set, const Stamp& stamp) {
  const std::array keys{fact_key(stamp.block, stamp.thread()),
                        fact_key(stamp.block, kFirstWarp + stamp.thread() / kLanes),
                        fact_key(stamp.block, kWholeBlock)};
  return finds(knowledge, set, keys, stamp.time);
}

bool Knowledge::Search::has_event(const Knowledge& knowledge, Set set, u64 event, u32 since) {
  return finds(knowledge, set, std::array{event_key(event)}, since);
}

bool Knowledge::Search::finds(const Knowledge& knowledge, Set set, std::span<const u64> keys,
                              u32 after) {
  if (set == 0) return false;
  if (std::exchange(root_, set) != set) {
    open_ = {};
    open_.push(set);
    times_ = {};
  }
  bool found = std::ranges::any_of(keys, [&](u64 key) {
    const auto known = times_.find(key);
    return known != times_.end() && after < known->second;
  });
  while (!found && !open_.empty() && knowledge.nodes_[open_.top()].newest > after) {
    const Set next = open_.top();
    while (!open_.empty() && open_.top() == next) open_.pop();
    const Node& node = knowledge.nodes_[next];
    if (node.left != 0) open_.push(node.left);
    if (node.right != 0) open_.push(node.right);
    if (node.time == 0) continue;
    u32& time = times_[node.key];
    time = std::max(time, node.time);
    found = after < time && std::ranges::count(keys, node.key) != 0;
  }
  return found;
}

void Ordering::WarpClock::meet(Mask lanes, Mask live, u32 time) {
  if (lanes == live) {
    all = time;
    has_pairs = false;
    return;
  }
  if (!std::exchange(has_pairs, true)) pairs = {};
  std::array<u32, kLanes> pooled{};
  for (const u32 lane : LanesOf{lanes}) {
    for (u32 other = 0; other < kLanes; ++other)
      pooled[other] = std::max(pooled[other], pairs[lane][other]);
  }
  for (const u32 lane : LanesOf{lanes}) pooled[lane] = time;
  for (const u32 lane : LanesOf{lanes}) pairs[lane] = pooled;
}

void Ordering::start_launch() {
  now_ = 1;
  knowledge_.clear();
  thread_search_ = {};
  published_.clear();
}

void Ordering::start_block(const Block& block) {
  BlockState& state = of(block);
  state.index = block.index;
  state.started = state.last_barrier = ++now_;
  for (const auto& warp : block.warps()) {
    state.synced[warp->index].meet(kAllLanes, kAllLanes, 0);
    state.converged[warp->index].meet(kAllLanes, kAllLanes, 0);
  }
  if (!state.barriers.empty()) state.barriers.clear();
  if (state.threads.empty()) return;
  state.common = {};
  state.threads.clear();
  state.search = {};
}

void Ordering::merge(Sets& into, const Sets& from) {
  into = {knowledge_.join(into.known, from.known),
          knowledge_.join(into.released_to_block, from.released_to_block),
          knowledge_.join(into.released_to_device, from.released_to_device)};
}

Ordering::Sets& Ordering::sets_of(const Warp& warp, u32 lane) {
  std::vector<Sets>& threads = of(warp.block).threads;
  threads.resize(warp.block.warps().size() * kLanes);
  return threads[warp.thread_index(lane)];
}

// Lanes that meet pool what they have acquired, also at a shuffle: one lane often waits for a flag
// and hands the news to the others.
void Ordering::meet(const Warp& warp, Mask lanes, bool orders_stores) {
  BlockState& state = of(warp.block);
  state.converged[warp.index].meet(lanes, warp.live, ++now_);
  if (orders_stores) state.synced[warp.index].meet(lanes, warp.live, now_);
  if (state.threads.empty()) return;
  Sets pooled;
  for (const u32 lane : LanesOf{lanes}) merge(pooled, sets_of(warp, lane));
  for (const u32 lane : LanesOf{lanes}) sets_of(warp, lane) = pooled;
}

void Ordering::pass_barrier(const Block& block, const Barrier& barrier) {
  BlockState& state = of(block);
  ++now_;
  const bool everyone_waits = std::ranges::all_of(block.warps(), [&](const auto& warp) {
    return warp->live == 0 ||
           (has_lane(barrier.complete_warps, warp->index) && warp->all_wait_at_barrier());
  });
  if (everyone_waits) {
    state.last_barrier = now_;
    for (Sets& thread : state.threads) merge(state.common, std::exchange(thread, {}));
    return;
  }
  Sets pooled;
  for (const u32 index : LanesOf{barrier.complete_warps}) {
    pooled.known =
        knowledge_.with_fact(pooled.known, state.index, Knowledge::kFirstWarp + index, now_);
    for (u32 lane = 0; lane < kLanes; ++lane) merge(pooled, sets_of(*block.warps()[index], lane));
  }
  for (const u32 index : LanesOf{barrier.complete_warps}) {
    const Warp& warp = *block.warps()[index];
    if (!warp.all_wait_at_barrier()) continue;
    for (u32 lane = 0; lane < kLanes; ++lane) sets_of(warp, lane) = pooled;
  }
}

Knowledge::Set Ordering::past_of(const Warp& warp, u32 lane) {
  const BlockState& state = of(warp.block);
  const WarpClock& clock = state.synced[warp.index];
  Knowledge::Set past = knowledge_.join(state.common.known, sets_of(warp, lane).known);
  const auto add = [&](u32 who, u32 time, u32 implied) {
    if (time > implied) past = knowledge_.with_fact(past, state.index, who, time);
  };
  add(Knowledge::kWholeBlock, state.last_barrier, state.started);
  add(Knowledge::kFirstWarp + warp.index, clock.all, state.last_barrier);
  for (const u32 other : LanesOf{clock.has_pairs ? kAllLanes : 0}) {
    add(warp.thread_index(other), clock.pairs[lane][other], state.last_barrier);
  }
  add(warp.thread_index(lane), ++now_, 0);
  return past;
}

void Ordering::release(const Warp& warp, u32 lane, bool block_scope) {
  const Knowledge::Set past = past_of(warp, lane);
  Sets& sets = sets_of(warp, lane);
  sets.released_to_block = past;
  if (!block_scope) sets.released_to_device = past;
}

// A read acquires without a fence after it: the usual lock and "last block" idioms have none.
void Ordering::exchange(const Warp& warp, u32 lane, const Access& access) {
  BlockState& state = of(warp.block);
  if (state.threads.empty() && published_.empty()) return;
  const Buffer& buffer = access.buffer;
  const std::pair<Address, u32> key{buffer.home_of(access.offsets[lane]),
                                    buffer.space == Space::shared ? buffer.owner->index : 0};
  Sets& own = sets_of(warp, lane);
  if (const auto found = published_.find(key);
      found != published_.end() && access.kind != Access::Kind::write) {
    const Published& from = found->second;
    own.known = knowledge_.join(own.known, from.to_device);
    if (from.block == state.index) own.known = knowledge_.join(own.known, from.to_block);
  }
  if (access.kind == Access::Kind::read) return;
  if (own.released_to_block == 0 && state.common.released_to_block == 0) return;
  Published& to = published_[key];
  if (std::exchange(to.block, state.index) != state.index) to.to_block = 0;
  for (const Sets* sets : {&state.common, &own}) {
    to.to_device = knowledge_.join(to.to_device, sets->released_to_device);
    if (sets->released_to_block == sets->released_to_device) continue;
    to.to_block = knowledge_.join(to.to_block, sets->released_to_block);
  }
}

void Ordering::arrive(const Warp& warp, Mask lanes, const Block& owner, Address barrier,
                      bool is_relaxed) {
  for (const u32 lane : LanesOf{lanes}) {
    signal(owner, barrier,
           is_relaxed ? knowledge_.join(of(warp.block).common.released_to_device,
                                        sets_of(warp, lane).released_to_device)
                      : past_of(warp, lane));
  }
}

void Ordering::signal(const Block& owner, Address barrier, Knowledge::Set news) {
  Phases& phases = of(owner).barriers[barrier];
  phases.open = knowledge_.join(phases.open, news);
}

void Ordering::end_phase(const Block& owner, Address barrier) {
  Phases& phases = of(owner).barriers[barrier];
  phases.ended = phases.open;
}

void Ordering::pass(const Warp& warp, Mask lanes, const Block& owner, Address barrier) {
  learn(warp, lanes, of(owner).barriers[barrier].ended);
}

void Ordering::learn(const Warp& warp, Mask lanes, Knowledge::Set news) {
  for (const u32 lane : LanesOf{lanes}) {
    Knowledge::Set& known = sets_of(warp, lane).known;
    known = knowledge_.join(known, news);
  }
}

bool Ordering::has_heard_of(u64 event, u32 since, const Block& block, u32 thread) {
  BlockState& state = of(block);
  if (state.threads.empty()) return false;
  return thread_search_.has_event(knowledge_, state.threads[thread].known, event, since) ||
         state.search.has_event(knowledge_, state.common.known, event, since);
}

Knowledge::Set Ordering::known_to(const Warp& warp, Mask lanes) {
  const BlockState& state = of(warp.block);
  Knowledge::Set known = state.common.known;
  for (const u32 lane : LanesOf{state.threads.empty() ? 0 : lanes})
    known = knowledge_.join(known, state.threads[warp.thread_index(lane)].known);
  return known;
}

Knowledge::Set Ordering::known_to_any(const Block& block) {
  Knowledge::Set known = 0;
  for (const auto& warp : block.warps()) known = knowledge_.join(known, known_to(*warp, kAllLanes));
  return known;
}

bool Ordering::is_known(const Stamp& earlier, BlockState& block, u32 thread) {
  if (block.threads.empty()) return false;
  return thread_search_.covers(knowledge_, block.threads[thread].known, earlier) ||
         block.search.covers(knowledge_, block.common.known, earlier);
}

}  // namespace warpcheck::emu
