#pragma once

#include <memory>

#include "emulator/run/launch.hpp"

// The observers behind `RunOptions::deep_checks`, with those of races.hpp.
namespace warpcheck::emu {

std::unique_ptr<Observer> make_undefined_check(Launch& launch);
std::unique_ptr<Observer> make_barrier_check(Launch& launch);
/// And those behind `RunOptions::writes` and `RunOptions::footprint`.
std::unique_ptr<Observer> make_write_log(Launch& launch);
std::unique_ptr<Observer> make_footprint_log(Launch& launch);

/// An observer's state for each resident block.
template <typename State>
class PerBlock {
 public:
  State& operator[](const Block& block) {
    while (states_.size() <= block.slot) states_.push_back(std::make_unique<State>());
    return *states_[block.slot];
  }

 private:
  std::vector<std::unique_ptr<State>> states_;
};

}  // namespace warpcheck::emu
