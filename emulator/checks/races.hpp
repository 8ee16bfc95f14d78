#pragma once

#include <tuple>

#include "emulator/checks/cells.hpp"
#include "emulator/checks/used_reads.hpp"

namespace warpcheck::emu {

/// Reports races. One with a read waits until the value of that read has mattered.
class RaceReports {
 public:
  explicit RaceReports(Launch& launch) : launch_(launch) {}

  void start_launch() {
    reads.start_launch(*launch_.program);
    undecided_.clear();
  }

  void finish_launch() {
    for (const auto& [key, race] : undecided_) {
      if (reads.is_used(race.read()))
        launch_.report(code_of(race.earlier), code_of(race.later), [&] { return race.finding; });
    }
  }

  const Instruction* code_of(const Stamp& stamp) const {
    return &launch_.program->code[stamp.pc()];
  }

  bool has(const Stamp& earlier, const Stamp& later) const {
    return launch_.has_reported(code_of(earlier), code_of(later));
  }

  void add(const Stamp& earlier, const Stamp& later, Address address, const auto& make_summary) {
    launch_.require_order();
    const auto place = [&](const Stamp& stamp) {
      return launch_.site(stamp.verb(), *code_of(stamp), stamp.block, stamp.thread());
    };
    const auto finding = [&] {
      return Finding{Finding::Kind::race, make_summary(), {place(earlier), place(later)}, address};
    };
    const Stamp& read = earlier.wrote() ? later : earlier;
    if (read.wrote() || code_of(read)->modes.asynchronous || reads.is_plainly_used(read))
      return launch_.report(code_of(earlier), code_of(later), finding);
    const auto [race, is_new] = undecided_.try_emplace({earlier.pc(), later.pc(), read.thread()});
    if (is_new) race->second = {earlier, later, finding()};
  }

  UsedReads reads;

 private:
  struct Undecided {
    Stamp earlier, later;
    Finding finding;

    const Stamp& read() const { return earlier.wrote() ? later : earlier; }
  };

  Launch& launch_;
  std::map<std::tuple<u32, u32, u32>, Undecided> undecided_;
};

/// What the race check knows, and shares with the checks of Hopper's asynchronous work.
struct RaceState {
  explicit RaceState(Launch& launch) : launch(launch), reports(launch) {}

  CellTable& cells_of(const Buffer& buffer) {
    return buffer.space == Space::shared ? shared[*buffer.owner] : global;
  }
  Stamp stamp(const Warp& warp, const Instruction& instruction, u32 lane, bool wrote) const {
    return Stamp::of(ordering.now(), warp.block.index, warp.thread_index(lane),
                     launch.program->pc_of(instruction), wrote);
  }

  Launch& launch;
  Ordering ordering;
  RaceReports reports;
  CellTable global;
  PerBlock<CellTable> shared;
};

std::unique_ptr<Observer> make_race_check(RaceState& state);
/// These must see an access before the race check has recorded it.
std::unique_ptr<Observer> make_asynchronous_check(RaceState& state);
std::unique_ptr<Observer> make_lifetime_check(RaceState& state);
std::unique_ptr<Observer> make_prerequisite_check(RaceState& state);

}  // namespace warpcheck::emu
