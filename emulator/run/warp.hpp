#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <string>
#include <vector>

#include "emulator/run/observer.hpp"
#include "emulator/run/products.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace warpcheck::emu {

class Launch;

/// Thrown to end a launch.
struct Stop {
  Finding finding;
};

/// Lanes that are at the same place.
struct Path {
  enum class State : u8 { ready, yielded, meeting, at_barrier };
  u32 pc = 0;  ///< A path that waits is at the instruction after the one that it waits in.
  Mask lanes = 0;
  u32 depth = 0;  ///< Of calls.
  State state = State::ready;
  u8 barrier = 0;
};

/// A `cp.async`, for the lanes whose data has not arrived yet.
struct PendingCopy {
  using Pieces = std::array<std::array<u8, 16>, kLanes>;

  const Instruction* instruction;
  Buffer* target;
  u32 bytes;
  Mask lanes;
  Mask unchanged;  ///< Where the destination holds the same bytes already.
  std::array<u64, kLanes> offsets;
  std::array<u32, kLanes> groups;
  Pieces data, defined;
};

struct Activation {
  u32 function, return_pc;
  u32 frame;               ///< From the start of the thread's stack.
  std::vector<u64> saved;  ///< Registers, if the function was active already.
};

struct Thread {
  std::vector<Activation> calls;
  u32 committed_groups = 0, committed_bulk_groups = 0;
};

/// What a thread did, for a finding that may come later.
struct Event {
  const Instruction* instruction = nullptr;
  u64 block = 0;
  u32 thread = 0;
};

/// A warp's tests of an mbarrier that have failed since anything last changed.
struct FailedWaits {
  const Instruction* instruction = nullptr;  ///< The last.
  u32 lane = 0;
  Address mbarrier = 0;
  u64 count = 0;
  u64 progress = 0, executed = 0;  ///< At the first.
};

/// A bit for each lane of a predicate, whose values are 0 or 1.
inline Mask mask_of(const u32* predicate) {
#if defined(__SSE2__)
  // NOLINTBEGIN(portability-simd-intrinsics): no compiler finds this form.
  const auto half = [](const __m128i* four) -> Mask {
    const __m128i bytes =
        _mm_packs_epi16(_mm_packs_epi32(four[0], four[1]), _mm_packs_epi32(four[2], four[3]));
    return _mm_movemask_epi8(_mm_slli_epi16(bytes, 7));
  };
  // NOLINTEND(portability-simd-intrinsics)
  const auto* const vectors = reinterpret_cast<const __m128i*>(predicate);
  return half(vectors) | half(vectors + 4) << 16;
#else
  Mask mask = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) mask |= (predicate[lane] & 1) << lane;
  return mask;
#endif
}

/// 32 threads, each free to take its own path.
class Warp {
 public:
  Warp(Launch& launch, Block& block, u32 index) : launch(launch), block(block), index(index) {}

  void prepare_for_launch();
  void start();
  /// Runs until every lane waits or has exited, the warp yields, or `slice` instructions are up.
  void run(u64 slice);
  bool can_run() const {
    return running_.lanes != 0 || is_woken_ || std::ranges::any_of(paths_, [](const Path& path) {
             return path.state <= Path::State::yielded;
           });
  }
  bool all_wait_at_barrier() const;
  /// What a collective waits for may have come.
  void wake() { is_woken_ = std::ranges::count(paths_, Path::State::meeting, &Path::state) != 0; }

  template <typename T>
  T* lanes(const Operand& operand) const {
    return reinterpret_cast<T*>(banks_[static_cast<u8>(operand.bank)] + operand.slot);
  }
  u64 get(const Operand& operand, u32 lane) const {
    if (operand.wide) return lanes<u64>(operand)[lane];
    return lanes<u32>(operand)[lane] ^ (operand.negated ? 1 : 0);
  }
  void set(const Operand& operand, u32 lane, u64 value) {
    if (operand.wide) {
      lanes<u64>(operand)[lane] = value;
    } else {
      lanes<u32>(operand)[lane] = static_cast<u32>(value);
    }
  }
  /// The operand that holds a register's undefined bits, once `track_undefined` has been called.
  static Operand shadow_of(const Operand& operand) {
    return {operand.slot, Bank::undefined, operand.wide};
  }
  void track_undefined() {
    undefined.assign(registers_.size(), Slot{});
    banks_[static_cast<u8>(Bank::undefined)] = undefined.data();
    watched = true;
  }
  /// The lanes in which a predicate holds.
  Mask where(const Operand& predicate) const {
    const Mask holds = mask_of(lanes<u32>(predicate));
    return predicate.negated ? ~holds : holds;
  }

  /// Each of these takes lanes off the running path.
  void jump(Mask lanes, u32 pc);
  void call(const Instruction& instruction, Mask lanes, u32 function);
  void leave(const Instruction& instruction, Mask lanes) {
    running_.depth == 0 ? exit(lanes) : return_to_caller(instruction, lanes);
  }
  void exit(Mask lanes);
  void wait_at_barrier(Mask lanes, u32 barrier);

  void pass_barrier(u32 barrier);
  /// Tells the scheduler that the warp may be waiting for another thread's store.
  void note_poll(u32 weight) { polls_ += weight; }
  void note_failed_wait(const Instruction& instruction, u32 lane, Address mbarrier);
  /// Whether it has long done nothing but test an mbarrier.
  bool is_spinning() const;
  u32 thread_index(u32 lane) const { return index * kLanes + lane; }
  /// How many bytes of its stack a thread is using.
  u32 stack_top(u32 lane) const;
  std::span<const Path> parked() const { return paths_; }

  /// "kernel, block (0,0,0), thread (3,0,0), scan.cu:12"
  Site site(std::string action, const Instruction& instruction, u32 lane) const;
  Event event(const Instruction& instruction, u32 lane) const;
  [[noreturn]] void stop(Finding::Kind kind, std::string summary, const Instruction& instruction,
                         u32 lane) const;

  Launch& launch;
  Block& block;
  const u32 index;
  Mask present = 0, live = 0;
  u64 executed = 0;
  bool watched = false;
  std::array<Thread, kLanes> threads;
  bool has_thread_state = false;
  std::list<PendingCopy> copies;  ///< The oldest first.
  /// A bit for each bit of the registers, set where that is undefined. It is kept by an observer,
  /// and lies here so that recursion saves it.
  std::vector<Slot> undefined;
  /// Holds a result of all lanes, of which only some are kept.
  std::array<Slot, 2> spare{};
  FailedWaits failed_waits;

  // On Hopper.
  Products products;
  Mask lanes_with_bulk_groups = 0;
  u32 cluster_arrivals = 0, cluster_waits = 0;  ///< In phases of the cluster's barrier.
  u32 register_count = 0;                       ///< Of each thread, as far as it is known.

 private:
  bool select_path();
  void park(Path path);
  void split_off(const Path& path);
  template <bool kObserved>
  void run_straight();
  void step(const Instruction& instruction, Mask lanes) {
    if (watched) [[unlikely]]
      show_before(instruction, lanes);
    instruction.execute(*this, instruction, lanes);
  }
  [[gnu::noinline]] void show_before(const Instruction& instruction, Mask lanes);
  void show_selection(const Instruction& selp, Mask lanes);
  void finish_run(const Instruction& instruction, Mask lanes);

  Mask members(const Instruction& instruction, u32 lane) const;
  bool all_members_present(const Instruction& instruction, Mask lanes) const;
  bool is_ready_for(const Instruction& instruction) const;
  void run_collective(const Instruction& instruction, Mask lanes);
  bool complete_a_meeting();
  void meet_across_instructions(const Instruction& model, Mask lanes);

  void enter(u32 lane, const Function& function, u32 frame);
  void return_to_caller(const Instruction& instruction, Mask lanes);
  void call_builtin(const Instruction& instruction, Mask lanes, const Function& function);

  std::array<Slot*, 5> banks_{};
  std::vector<Slot> registers_;
  std::array<Slot, kWarpIdCount> ids_{};
  Path running_;
  std::vector<Path> paths_;
  u32 polls_ = 0;
  bool is_woken_ = false;
};

/// The weight of an access that changed nothing, as a failed attempt at a lock does.
constexpr u32 kIdlePoll = 64;

}  // namespace warpcheck::emu
