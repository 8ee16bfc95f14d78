#include "emulator/run/warp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "emulator/run/launch.hpp"

namespace warpcheck::emu {
namespace {

/// A path that has polled this much gives way at its next backward branch.
constexpr u32 kPollsBeforeYield = 8 * kIdlePoll;
constexpr u32 kFewestRegisters = 24;

}  // namespace

void Warp::prepare_for_launch() {
  const Program& program = *launch.program;
  // Cleared, so that not even a kernel that reads an unset register sees an earlier launch.
  registers_.assign(program.register_slots, Slot{});
  banks_ = {registers_.data(), const_cast<Slot*>(program.constants.data()), ids_.data(),
            block.ids.data()};
  present = low_bits(std::min(kLanes, launch.threads_per_block - index * kLanes));
  const Dim3 extent = launch.shape.block;
  auto [x, y, z] = coordinates(thread_index(0), extent);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    ids_[kThreadX].lanes[lane] = x;
    ids_[kThreadY].lanes[lane] = y;
    ids_[kThreadZ].lanes[lane] = z;
    if (++x < extent.x) continue;
    x = 0;
    y = y + 1 < extent.y ? y + 1 : 0;
    z += y == 0 ? 1 : 0;
  }
  ids_[kWarpIndex].lanes.fill(index);
  products.reset();
  if (!launch.hoists_invariants) return;
  for (const u32 pc : program.invariant_code)
    program.code[pc].execute(*this, program.code[pc], present);
}

void Warp::start() {
  live = present;
  executed = polls_ = 0;
  watched = is_woken_ = false;
  failed_waits.count = 0;
  undefined.clear();
  paths_.clear();
  running_ = {.lanes = present};
  if (std::exchange(has_thread_state, false)) {
    for (Thread& thread : threads) thread.calls.clear();
  }
  copies.clear();
  if (launch.program->is_for_hopper) {
    products.reset();
    lanes_with_bulk_groups = cluster_arrivals = cluster_waits = 0;
    register_count = kFewestRegisters;
  }
  const Function& kernel = launch.program->functions[0];
  if (kernel.frame_bytes == 0) return;
  for (const u32 lane : LanesOf{present}) enter(lane, kernel, 0);
}

bool Warp::all_wait_at_barrier() const {
  return running_.lanes == 0 && std::ranges::all_of(paths_, [](const Path& path) {
           return path.state == Path::State::at_barrier;
         });
}

void Warp::note_failed_wait(const Instruction& instruction, u32 lane, Address mbarrier) {
  note_poll(kPollsBeforeYield);
  if (failed_waits.count == 0 || failed_waits.progress != launch.progress)
    failed_waits = {.progress = launch.progress, .executed = executed};
  failed_waits.instruction = &instruction;
  failed_waits.lane = lane;
  failed_waits.mbarrier = mbarrier;
  ++failed_waits.count;
}

bool Warp::is_spinning() const {
  constexpr u64 kFewestTests = 1000, kLongestLoop = 100;
  return live != 0 && failed_waits.count >= kFewestTests &&
         failed_waits.progress == launch.progress &&
         executed - failed_waits.executed <= kLongestLoop * failed_waits.count;
}

void Warp::run(u64 slice) {
  is_woken_ = false;
  for (Path& path : paths_) {
    if (path.state == Path::State::yielded) path.state = Path::State::ready;
  }
  const u64 before = executed;
  const u64 last = std::min(executed + slice, launch.options.warp_budget);
  const bool is_observed = launch.is_observed();
  while (paths_.empty() ? running_.lanes != 0 : select_path()) {
    is_observed ? run_straight<true>() : run_straight<false>();
    if (executed > last) break;
  }
  if (running_.lanes != 0) park(std::exchange(running_, {}));
  launch.warp_instructions += executed - before;
  if (executed > launch.options.warp_budget && live != 0) {
    launch.refuse_to_wait_for_host();
    const auto looping = std::ranges::min_element(paths_, {}, &Path::state);
    stop(Finding::Kind::endless_loop,
         fmt::format("an endless loop: a warp ran more than {} instructions",
                     launch.options.warp_budget),
         launch.program->code[looping->pc], first_lane(looping->lanes));
  }
  if (live != 0 && !can_run()) complete_a_meeting();
}

void Warp::park(Path path) {
  if (path.lanes == 0) return;
  for (Path& other : paths_) {
    if (other.pc == path.pc && other.depth == path.depth && other.state == path.state &&
        other.barrier == path.barrier) {
      other.lanes |= path.lanes;
      return;
    }
  }
  paths_.push_back(path);
}

// The path that is deepest in calls and earliest in the code runs, so paths meet where they join.
bool Warp::select_path() {
  if (paths_.size() == 1 && running_.lanes == 0 && paths_[0].state == Path::State::ready) {
    running_ = paths_[0];
    paths_.clear();
    return true;
  }
  park(std::exchange(running_, {}));
  const Instruction* const code = launch.program->code.data();
  do {
    const Path* best = nullptr;
    for (const Path& path : paths_) {
      if (path.state == Path::State::ready &&
          (best == nullptr || path.depth > best->depth ||
           (path.depth == best->depth && code[path.pc].rank < code[best->pc].rank))) {
        best = &path;
      }
    }
    if (best == nullptr) continue;
    running_ = *best;
    std::erase_if(paths_, [&](const Path& path) {
      const bool joins = path.state == Path::State::ready && path.pc == running_.pc &&
                         path.depth == running_.depth;
      if (joins) running_.lanes |= path.lanes;
      return joins;
    });
    return true;
  } while (complete_a_meeting());
  return false;
}

template <bool kObserved>
[[gnu::always_inline]] inline void Warp::run_straight() {
  const Instruction* const first = &launch.program->code[running_.pc];
  const Mask path_lanes = running_.lanes;
  const bool skips = !kObserved && launch.hoists_invariants;
  for (const Instruction* next = first;; ++next) {
    while (skips && next->invariants != 0) next += next->invariants;
    const Mask active = next->guarded ? path_lanes & where(next->guard) : path_lanes;
    if (kObserved && launch.options.coverage != nullptr) {
      (*launch.options.coverage)[launch.program->pc_of(*next)] |=
          (active != 0 ? kExecuted : 0) | (active != path_lanes ? kGuardedOff : 0);
    }
    if (kObserved && watched) {
      for (Observer* observer : launch.observers) observer->reached(*this, *next, path_lanes);
    }
    if (next->ends_run) {
      const u32 count = next - first + 1;
      executed += count;
      running_.pc += count;
      if (active != 0) finish_run(*next, active);
      return;
    }
    if (active == 0) continue;
    if constexpr (kObserved) {
      if (next->selects) show_selection(*next, active);
      step(*next, active);
    } else {
      next->execute(*this, *next, active);
    }
  }
}

void Warp::show_before(const Instruction& instruction, Mask lanes) {
  // A product must land before the observers look at its registers.
  if (instruction.unchecked != nullptr) products.check_registers(*this, instruction, lanes);
  for (Observer* observer : launch.observers) observer->before(*this, instruction, lanes);
}

void Warp::show_selection(const Instruction& selp, Mask lanes) {
  const Mask first = lanes & where(selp.operands.back());
  for (Observer* observer : launch.observers)
    observer->selected(*this, selp, first, lanes & ~first);
}

void Warp::finish_run(const Instruction& instruction, Mask lanes) {
  if (!is_collective(instruction.kind)) return step(instruction, lanes);
  if (all_members_present(instruction, lanes) && is_ready_for(instruction))
    return run_collective(instruction, lanes);
  split_off({running_.pc, lanes, running_.depth, Path::State::meeting});
}

void Warp::split_off(const Path& path) {
  running_.lanes &= ~path.lanes;
  park(path);
}

void Warp::jump(Mask lanes, u32 pc) {
  const Instruction* const code = launch.program->code.data();
  // A loop may close by falling through to its head, but it has a jump back in the text.
  if (polls_ >= kPollsBeforeYield &&
      (pc < running_.pc || code[pc].rank <= code[running_.pc - 1].rank)) {
    polls_ = 0;
    block.polled = true;
    split_off({pc, lanes, running_.depth, Path::State::yielded});
  } else if (lanes == running_.lanes) {
    running_.pc = pc;
  } else {
    split_off({pc, lanes, running_.depth});
  }
}

void Warp::exit(Mask lanes) {
  running_.lanes &= ~lanes;
  live &= ~lanes;
  block.note_exit(*this, launch.program->code[running_.pc - 1], lanes);
}

void Warp::wait_at_barrier(Mask lanes, u32 barrier) {
  split_off(
      {running_.pc, lanes, running_.depth, Path::State::at_barrier, static_cast<u8>(barrier)});
}

void Warp::pass_barrier(u32 barrier) {
  for (Path& path : paths_) {
    if (path.state == Path::State::at_barrier && path.barrier == barrier) {
      path = {path.pc, path.lanes, path.depth};
    }
  }
}

Site Warp::site(std::string action, const Instruction& instruction, u32 lane) const {
  return launch.site(std::move(action), instruction, block.index, thread_index(lane));
}

Event Warp::event(const Instruction& instruction, u32 lane) const {
  return {&instruction, block.index, thread_index(lane)};
}

void Warp::stop(Finding::Kind kind, std::string summary, const Instruction& instruction,
                u32 lane) const {
  throw Stop{{kind, std::move(summary), {site("", instruction, lane)}}};
}

}  // namespace warpcheck::emu
