// Barriers that a card lets pass although not all threads reach them. One that hangs a card is a
// deadlock, which the scheduler reports.

#include <algorithm>
#include <map>

#include "emulator/checks/checks.hpp"

namespace warpcheck::emu {
namespace {

class BarrierCheck : public Observer {
 public:
  explicit BarrierCheck(Launch& launch) : launch_(launch) {}

  void launch_started() override { reachable_.clear(); }
  void block_started(Block& block) override { forget_accesses(block); }

  void accessed(Warp& warp, const Instruction& instruction, const Access& access) override {
    if (access.buffer.space != Space::global && access.buffer.space != Space::shared) return;
    std::vector<Visit>& visits = last_accesses_[warp.block][warp.index];
    if (visits.size() == 1 && visits[0].lanes == access.lanes) {
      visits[0].instruction = &instruction;
      return;
    }
    std::erase_if(visits, [&](Visit& visit) { return (visit.lanes &= ~access.lanes) == 0; });
    visits.push_back({&instruction, access.lanes});
  }

  void lanes_met(Warp& warp, const Instruction& instruction, Mask lanes) override {
    if (!instruction.form->semantics->signature.ends_with('w')) return;
    const u32* const members = warp.lanes<u32>(instruction.operands.back());
    Mask differing = 0;
    for (u32 lane = 0; lane < kLanes; ++lane) differing |= members[lane] ^ lanes;
    if (differing == 0) return;
    Mask named = 0;
    for (u32 lane = 0; lane < kLanes; ++lane) named |= members[lane] & lane_bit(lane);
    const auto flag = [&](const char* flaw, u32 lane) {
      launch_.report(&instruction, nullptr, [&] {
        return Finding{Finding::Kind::barrier,
                       "a thread runs " + instruction.form->mnemonic + flaw,
                       {warp.site("", instruction, lane)}};
      });
    };
    if ((lanes & ~named) != 0) flag(" with a mask that leaves it out", first_lane(lanes & ~named));
    // Every thread in a mask must give that same mask.
    for (Mask left = lanes; left != 0;) {
      const Mask group = members[first_lane(left)] & lanes;
      for (const u32 lane : LanesOf{group}) {
        if ((members[lane] & lanes) != group) flag(" with a mask that overlaps another's", lane);
      }
      left &= ~(group | lane_bit(first_lane(left)));
    }
  }

  void barrier_opened(Block& block, u32 id) override {
    const Barrier& barrier = block.barriers[id];
    if (barrier.expected_threads != 0) return;
    const Barrier::Arrival& first = barrier.arrivals.front();
    for (const Barrier::Arrival& other : barrier.arrivals) {
      if (other.instruction != first.instruction && first.instruction->modes.aligned &&
          other.instruction->modes.aligned) {
        report("threads of one block wait at different barriers", first, "waits", other);
      }
    }
    // A warp that exits no longer counts, but the lanes of one warp must all take a barrier's
    // branch.
    for (const auto& warp : block.warps()) {
      if (warp->live == 0) continue;
      for (const Visit& visit : last_accesses_[block][warp->index]) {
        const Mask exited = visit.lanes & ~warp->live;
        if (exited == 0 || !comes_after(*visit.instruction, *first.instruction)) continue;
        report("a barrier is in a branch that only some threads take", first, "goes past it",
               {warp.get(), visit.instruction, exited});
      }
    }
    forget_accesses(block);
  }

 private:
  struct Visit {
    const Instruction* instruction;
    Mask lanes;
  };

  void forget_accesses(const Block& block) {
    for (const auto& warp : block.warps()) last_accesses_[block][warp->index].clear();
  }

  /// A thread may exit ahead of a barrier. It went round the barrier if it ran what follows it.
  bool comes_after(const Instruction& access, const Instruction& barrier) {
    // The compiler gives no line to a store into which it has merged those of several branches.
    const bool merged = access.source_line == 0 && barrier.source_line != 0;
    if (access.function != barrier.function || access.rank < barrier.rank || merged) return false;
    const Program& program = *launch_.program;
    std::vector<bool>& reached = reachable_[&barrier];
    if (reached.empty()) {
      reached.resize(program.code.size());
      for (std::vector<u32> open{program.pc_of(barrier)}; !open.empty();) {
        const u32 pc = open.back();
        open.pop_back();
        for (const u32 next : program.successors(pc)) {
          if (!reached[next]) open.push_back(next);
          reached[next] = true;
        }
      }
    }
    return reached[program.pc_of(access)];
  }

  void report(const char* summary, const Barrier::Arrival& waiter, const std::string& verb,
              const Barrier::Arrival& other) {
    const auto site = [](const std::string& action, const Barrier::Arrival& at) {
      return at.warp->site(action, *at.instruction, first_lane(at.lanes));
    };
    launch_.report(waiter.instruction, other.instruction, [&] {
      return Finding{Finding::Kind::barrier, summary, {site("waits", waiter), site(verb, other)}};
    });
  }

  Launch& launch_;
  /// For each warp, each lane's last access since a barrier.
  PerBlock<std::array<std::vector<Visit>, kLanes>> last_accesses_;
  std::map<const Instruction*, std::vector<bool>> reachable_;
};

}  // namespace

std::unique_ptr<Observer> make_barrier_check(Launch& launch) {
  return std::make_unique<BarrierCheck>(launch);
}

}  // namespace warpcheck::emu
