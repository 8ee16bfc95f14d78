#include "emulator/run/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "emulator/run/cluster.hpp"
#include "emulator/run/deadlock.hpp"

namespace warpcheck::emu {
namespace {

/// An adversarial schedule shuffles this many blocks at a time, or as many as the card holds at
/// once, so a block may still wait for any block before it.
constexpr u64 kShuffledBlocks = 64;
constexpr std::size_t kAdversarialResidents = 3;
/// Hoisting also runs the invariants of branches that are never taken.
constexpr u64 kFewestBlocksToHoist = 8;
/// Threads that poll for this long, while none stores or exits, will never stop.
constexpr u64 kLongestIdleSpell = 20'000'000;
/// A few milliseconds, beside which the start of threads is small.
constexpr u64 kInstructionsBeforeHandOver = 40'000;

}  // namespace

void Launch::run(const Program& kernel, const LaunchShape& launch_shape,
                 std::span<const std::byte> arguments, const RunOptions& run_options) {
  static const Region kParameters{.name = "the kernel's parameters"};
  program = &kernel;
  shape = launch_shape;
  if (!shape.cluster) shape.cluster = kernel.signature.cluster;
  cluster_size = kernel.is_for_hopper ? shape.cluster.value_or(Dim3{}) : Dim3{};
  options = run_options;
  random = Random(options.schedule);
  threads_per_block = shape.block.x * shape.block.y * shape.block.z;

  const std::size_t bytes = kernel.signature.parameter_bytes;
  const std::size_t padded = round_up(bytes + 1, 16);
  parameter_bytes_.assign(2 * padded, 0xff);
  std::ranges::copy(arguments.first(bytes), reinterpret_cast<std::byte*>(parameter_bytes_.data()));
  parameters = {kParameterWindow,
                bytes,
                parameter_bytes_.data(),
                &parameter_bytes_[padded],
                Space::parameter,
                Role::input,
                &kParameters};
  shared_variables = kernel.shared;
  shared_variables[0].bytes = shape.dynamic_shared_bytes;

  reported_.clear();
  polled_host_at.reset();
  resident_ = prepared_ = next_block_ = 0;
  block_count_ = threads_per_block == 0 ? 0 : u64{shape.grid.x} * shape.grid.y * shape.grid.z;
  if (!options.only_blocks.empty()) block_count_ = options.only_blocks.size();
  const u64 warps = std::max<u64>(round_up(threads_per_block, kLanes) / kLanes, 1);
  if (block_count_ > options.warp_budget / warps) {
    throw Unsupported(
        fmt::format("emu would take too long over {}: {} blocks of {} threads for so small a case",
                    kernel.functions[0].name, block_count_, threads_per_block));
  }
  const bool is_faulty = options.fault && kernel.code[options.fault->instruction].invariants != 0;
  hoists_invariants = block_count_ >= kFewestBlocksToHoist && !is_observed() && !is_faulty;
  block_count_ = speculation != nullptr ? 0 : block_count_ / cluster_size.volume();
  may_hand_over_ = hand_over != nullptr;
  last_kept_ = nullptr;
  std::ranges::sort(blocks_, {}, [](const auto& block) { return block->slot; });
  for (Observer* observer : observers) observer->launch_started();
  run_blocks();
  for (Observer* observer : observers) observer->launch_finished();
}

Buffer& Launch::void_at(Address address, u32 bytes) {
  static const Region kVoid{.name = "no memory"};
  constexpr u32 kHalf = sizeof void_bytes_ / 2;
  std::memset(void_bytes_.data(), 0, kHalf);
  std::memset(void_bytes_.data() + kHalf, 0xff, kHalf);
  return void_ = {
             address,       bytes, void_bytes_.data(), void_bytes_.data() + kHalf, Space::generic,
             Role::scratch, &kVoid};
}

void Launch::shuffle(std::span<u32> values) {
  for (std::size_t i = values.size(); i > 1; --i) std::swap(values[i - 1], values[random.below(i)]);
}

Block& Launch::vacant_block() {
  if (resident_ == blocks_.size()) blocks_.push_back(std::make_unique<Block>(*this, resident_));
  if (resident_ == prepared_) {
    blocks_[prepared_]->cluster.reset();
    blocks_[prepared_++]->prepare_for_launch();
  }
  return *blocks_[resident_++];
}

void Launch::start_cluster(u64 index) {
  const Dim3 grid = shape.grid, size = cluster_size;
  const auto cluster = std::make_shared<Cluster>();
  while (cluster->blocks.size() < size.volume()) {
    Block& block = vacant_block();
    block.cluster = cluster;
    block.rank = cluster->blocks.size();
    cluster->blocks.push_back(&block);
  }
  const auto [x, y, z] = coordinates(index, {grid.x / size.x, grid.y / size.y, grid.z / size.z});
  for (Block* block : cluster->blocks) {
    const auto [dx, dy, dz] = coordinates(block->rank, size);
    block->start(x * size.x + dx + grid.x * (y * size.y + dy + u64{grid.y} * (z * size.z + dz)));
  }
}

bool Launch::start_next() {
  const u64 together = cluster_size.volume();
  const u64 room = std::max<u64>(options.resident_blocks / together, 1);
  if (speculation != nullptr && speculation->has_given_up()) throw GivenUp{};
  if (speculation != nullptr && next_block_ == block_count_) {
    const Speculation::Range more = speculation->take_blocks();
    next_block_ = more.first;
    block_count_ = more.end;
  }
  if (next_block_ == block_count_ || resident_ + together > room * together) return false;
  u64 index = next_block_++;
  if (is_adversarial()) {
    const u64 at_a_time = std::min(kShuffledBlocks, room), place = index % at_a_time;
    if (place == 0) {
      block_order_.resize(std::min(at_a_time, block_count_ - index));
      std::iota(block_order_.begin(), block_order_.end(), 0);
      shuffle(block_order_);
    }
    index = index - place + block_order_[place];
  }
  if (!options.only_blocks.empty()) index = options.only_blocks[index];
  program->is_for_hopper ? start_cluster(index) : vacant_block().start(index);
  return true;
}

void Launch::offer_the_rest(u64 instructions) {
  const u64 left = block_count_ - next_block_;
  if (instructions < kInstructionsBeforeHandOver || left < 2) return;
  may_hand_over_ = false;
  const u64 expected = instructions / next_block_ * left;
  if (expected >= kInstructionsBeforeHandOver && hand_over({next_block_, block_count_}, expected))
    next_block_ = block_count_;
}

// One block runs at a time, until it waits for a store: then another joins it.
void Launch::run_blocks() {
  const std::size_t wanted = is_adversarial() ? kAdversarialResidents : 1;
  u64 last_progress = progress, instructions_then = warp_instructions;
  for (const u64 at_the_start = warp_instructions;;) {
    if (warp_instructions - at_the_start > options.launch_budget)
      throw Stop{{Finding::Kind::endless_loop, "the launch outran its budget of instructions"}};
    if (may_hand_over_ && resident_ == 0) offer_the_rest(warp_instructions - at_the_start);
    while (resident_ < wanted && start_next()) continue;
    if (resident_ == 0) return;
    bool all_polling = true;
    for (std::size_t i = 0; i < resident_;) {
      Block& block = *blocks_[i];
      const bool finished = (!is_adversarial() || random.below(4) != 0) && block.run_round();
      all_polling = all_polling && !finished && block.polled;
      if (!finished) {
        ++i;
      } else if (cluster_size.volume() == 1) {
        std::swap(blocks_[i], blocks_[--resident_]);
      } else {
        const auto residents = std::span(blocks_).first(resident_);
        resident_ -= std::ranges::stable_partition(residents, [&](const auto& other) {
                       return other->cluster != block.cluster;
                     }).size();
      }
    }
    if (progress != last_progress) {
      last_progress = progress;
      instructions_then = warp_instructions;
    }
    if (!all_polling) continue;
    if (speculation != nullptr && speculation->has_given_up()) throw GivenUp{};
    for (std::size_t i = 0; i < resident_; ++i) blocks_[i]->polled = false;
    if (start_next()) continue;
    if (std::ranges::all_of(std::span(blocks_).first(resident_),
                            [](const auto& block) { return only_spins(*block); }))
      report_deadlock(*blocks_[0]);
    if (warp_instructions - instructions_then > std::min(options.warp_budget, kLongestIdleSpell))
      report_livelock();
  }
}

void Launch::refuse_to_wait_for_host() const {
  if (polled_host_at == progress) {
    throw Unsupported(fmt::format(
        "{} waits for the host while it runs, and emu runs a kernel to its end when it is launched",
        program->functions[0].name));
  }
}

void Launch::report_livelock() const {
  refuse_to_wait_for_host();
  const auto warps = (*std::ranges::find_if_not(blocks_, [](const auto& block) {
                       return block->has_exited();
                     }))->warps();
  const Warp& warp = **std::ranges::max_element(
      warps, {}, [](const auto& one) { return std::pair(one->can_run(), one->live); });
  const Path& path = *std::ranges::min_element(warp.parked(), {}, &Path::state);
  std::string summary = "an endless loop: threads wait for a store that never comes";
  if (next_block_ != block_count_)
    summary += fmt::format("; only {} of the {} blocks fit on the device at once", resident_,
                           block_count_ * cluster_size.volume());
  warp.stop(Finding::Kind::endless_loop, summary, program->code[path.pc], first_lane(path.lanes));
}

Site Launch::site(std::string action, const Instruction& instruction, u64 block, u32 thread) const {
  const auto [bx, by, bz] = coordinates(block, shape.grid);
  const auto [tx, ty, tz] = coordinates(thread, shape.block);
  const auto file = program->files.find(instruction.source_file);
  const bool has_source = file != program->files.end() && instruction.source_line != 0;
  Site site{std::move(action), program->functions[0].name, {bx, by, bz}, {tx, ty, tz}};
  site.ptx_line = instruction.ptx_line;
  if (!has_source) return site;
  site.file = file->second;
  site.line = instruction.source_line;
  const std::vector<ptx::Location>& callers = program->functions[instruction.function].callers;
  for (u32 caller = instruction.source_caller; caller != 0; caller = callers[caller - 1].caller) {
    if (const auto known = program->files.find(callers[caller - 1].file);
        known != program->files.end())
      site.inlined_at.emplace_back(known->second, callers[caller - 1].line);
  }
  return site;
}

}  // namespace warpcheck::emu
