#include "emulator/executor.hpp"

#include <system_error>
#include <thread>

#include "emulator/footprint.hpp"

namespace warpcheck::emu {
namespace {

/// Keeping this many bytes takes less time than a checked instruction.
constexpr u64 kBytesKeptForAnInstruction = 32;

/// Only a footprint shows that blocks are independent, and the rest would depend on their order.
bool may_share_out(const Program& program, const RunOptions& options) {
  return options.threads > 1 && options.footprint != nullptr && options.schedule == 0 &&
         !program.signature.blocks_may_communicate && options.only_blocks.empty() &&
         options.writes == nullptr && options.coverage == nullptr &&
         options.prerequisite == nullptr && options.launch_budget == UINT64_MAX;
}

}  // namespace

void Executor::choose_observers(const Program& program, const RunOptions& options) {
  std::vector<Observer*>& observers = launch.observers;
  observers.clear();
  if (options.deep_checks && program.is_for_hopper) {
    for (const auto& check : hopper_checks_) observers.push_back(check.get());
  }
  if (options.deep_checks) {
    for (const auto& check : checks_) observers.push_back(check.get());
  }
  if (options.writes != nullptr) observers.push_back(write_log_.get());
  if (options.footprint != nullptr) observers.push_back(footprint_.get());
}

void Executor::run(const Program& program, const LaunchShape& shape,
                   std::span<const std::byte> parameters, const RunOptions& options) {
  choose_observers(program, options);
  launch.hand_over = nullptr;
  if (may_share_out(program, options)) {
    launch.hand_over = [&](Speculation::Range blocks, u64 instructions) {
      return share_out(blocks, instructions, shape, parameters);
    };
  }
  launch.run(program, shape, parameters, options);
}

bool Executor::share_out(Speculation::Range blocks, u64 instructions, const LaunchShape& shape,
                         std::span<const std::byte> parameters) {
  const u32 count = std::min<u64>(launch.options.threads, blocks.end - blocks.first);
  while (helpers_.size() < count)
    helpers_.push_back(std::make_unique<Executor>(launch.memory, launch.target));
  Speculation speculation(blocks, count,
                          std::min<u64>(instructions * kBytesKeptForAnInstruction, kHugeBytes));
  std::vector<Footprint> footprints(count);
  const auto work = [&](u32 index) {
    RunOptions options = launch.options;
    options.threads = 1;
    options.footprint = &footprints[index];
    Executor& helper = *helpers_[index];
    helper.launch.speculation = &speculation;
    helper.launch.warp_instructions = 0;
    try {
      helper.run(*launch.program, shape, parameters, options);
    } catch (...) {  // Whatever it was, running in order meets it again.
      speculation.give_up();
    }
  };
  try {
    std::vector<std::jthread> threads;
    for (u32 index = 1; index < count; ++index) threads.emplace_back(work, index);
    work(0);
  } catch (const std::system_error&) {
    speculation.give_up();
  }
  Footprint& whole = *launch.options.footprint;
  Footprint rest;
  bool is_independent = !speculation.has_given_up();
  for (Footprint& one : footprints) {
    is_independent = is_independent && !rest.meets(one);
    if (is_independent) rest.absorb(std::move(one));
  }
  if (!is_independent || whole.meets(rest)) {
    speculation.restore();
    return false;
  }
  whole.absorb(std::move(rest));
  blocks_shared_out += blocks.end - blocks.first;
  for (u32 index = 0; index < count; ++index)
    launch.warp_instructions += helpers_[index]->launch.warp_instructions;
  return true;
}

}  // namespace warpcheck::emu
