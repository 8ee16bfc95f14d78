#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "emulator/run/block.hpp"
#include "emulator/run/speculation.hpp"

namespace warpcheck::emu {

/// Runs one launch after another, and keeps its blocks' memory between them.
class Launch {
 public:
  Launch(GlobalMemory& memory, const Target& target) : memory(memory), target(target) {}

  /// Throws Stop.
  void run(const Program& kernel, const LaunchShape& launch_shape,
           std::span<const std::byte> arguments, const RunOptions& run_options);

  /// "kernel, block (0,0,0), thread (3,0,0), scan.cu:12"
  Site site(std::string action, const Instruction& instruction, u64 block, u32 thread) const;
  Site site(std::string action, const Event& event) const {
    return site(std::move(action), *event.instruction, event.block, event.thread);
  }
  /// Of a fault that a card survives, at one instruction or two. Throws Stop unless the launch goes
  /// on.
  void report(const Instruction* first, const Instruction* second, const auto& make_finding) {
    require_order();
    if (!options.on_finding) throw Stop{make_finding()};
    if (reported_.emplace(first, second).second) options.on_finding(make_finding());
  }
  /// Due before whatever depends on the order of blocks, or is shared by them but for memory.
  void require_order() {
    if (speculation != nullptr) throw GivenUp{};
    may_hand_over_ = false;
  }
  /// Due before a store.
  void prepare_store(const Buffer& buffer) {
    if (speculation == nullptr || buffer.space != Space::global || &buffer == last_kept_) return;
    speculation->keep(buffer);
    last_kept_ = &buffer;
  }
  bool has_reported(const Instruction* first, const Instruction* second) const {
    return reported_.contains({first, second});
  }
  /// What a stray access goes to in place of memory.
  Buffer& void_at(Address address, u32 bytes);
  bool is_adversarial() const { return options.schedule != 0; }
  bool is_observed() const { return !observers.empty() || options.coverage != nullptr; }
  void shuffle(std::span<u32> values);
  /// Throws Unsupported if the launch is stuck on memory that the host could still write.
  void refuse_to_wait_for_host() const;

  GlobalMemory& memory;
  const Target& target;
  std::vector<Observer*> observers;
  const Program* program = nullptr;
  LaunchShape shape;
  Dim3 cluster_size;
  RunOptions options;
  u32 threads_per_block = 0;
  /// Each warp runs the invariant instructions once, ahead of its first block, and then skips them.
  bool hoists_invariants = false;
  Random random{0};
  Buffer parameters;
  std::vector<Region> shared_variables;
  std::string printed;
  u64 warp_instructions = 0, copies_issued = 0;
  /// Counts stores and exits: while it stands still, polling cannot end.
  u64 progress = 0;
  /// The value of that when a thread last polled memory that the host can write.
  std::optional<u64> polled_host_at;
  /// Is offered the rest of a long launch, with a guess of its instructions. Returns whether it
  /// ran.
  std::function<bool(Speculation::Range, u64)> hand_over;
  /// Set for a launch that runs part of such a rest.
  Speculation* speculation = nullptr;

 private:
  /// Starts the next block, or the next cluster.
  bool start_next();
  Block& vacant_block();
  void start_cluster(u64 index);
  void run_blocks();
  /// Between two blocks, after that many instructions.
  void offer_the_rest(u64 instructions);
  [[noreturn]] void report_livelock() const;

  std::vector<u8> parameter_bytes_;
  std::set<std::pair<const Instruction*, const Instruction*>> reported_;
  Buffer void_;
  alignas(32) std::array<u8, 128> void_bytes_{};
  std::vector<std::unique_ptr<Block>> blocks_;  // The resident ones come first.
  std::size_t resident_ = 0, prepared_ = 0;
  u64 next_block_ = 0, block_count_ = 0;  // Or of clusters.
  std::vector<u32> block_order_;
  bool may_hand_over_ = false;
  const Buffer* last_kept_ = nullptr;
};

/// The coordinates of a position in a grid or a block.
constexpr std::array<u32, 3> coordinates(u64 position, Dim3 extent) {
  if (position < extent.x) return {static_cast<u32>(position), 0, 0};  // Division is slow.
  return {static_cast<u32>(position % extent.x), static_cast<u32>(position / extent.x % extent.y),
          static_cast<u32>(position / extent.x / extent.y)};
}

}  // namespace warpcheck::emu
