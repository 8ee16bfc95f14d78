#pragma once

#include "emulator/checks/races.hpp"

namespace warpcheck::emu {

/// Runs launches under the observers that their options ask for, on one thread or on several.
class Executor {
 public:
  Executor(GlobalMemory& memory, const Target& target) : launch(memory, target) {}

  /// Throws Stop.
  void run(const Program& program, const LaunchShape& shape, std::span<const std::byte> parameters,
           const RunOptions& options);

  Launch launch;
  u64 blocks_shared_out = 0;

 private:
  void choose_observers(const Program& program, const RunOptions& options);
  /// Runs those blocks side by side. Unless they prove independent and faultless, it undoes their
  /// work and returns false.
  bool share_out(Speculation::Range blocks, u64 instructions, const LaunchShape& shape,
                 std::span<const std::byte> parameters);

  RaceState races_{launch};
  std::array<std::unique_ptr<Observer>, 3> hopper_checks_{make_lifetime_check(races_),
                                                          make_asynchronous_check(races_),
                                                          make_prerequisite_check(races_)};
  // A race comes first: it is the cause where a read comes too early and finds nothing written.
  std::array<std::unique_ptr<Observer>, 3> checks_{
      make_race_check(races_), make_undefined_check(launch), make_barrier_check(launch)};
  std::unique_ptr<Observer> write_log_ = make_write_log(launch),
                            footprint_ = make_footprint_log(launch);
  std::vector<std::unique_ptr<Executor>> helpers_;
};

}  // namespace warpcheck::emu
