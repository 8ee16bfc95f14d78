#pragma once

#include <functional>
#include <map>
#include <set>

#include "emulator/machine.hpp"
#include "emulator/target.hpp"
#include "interposer/block_sampler.hpp"
#include "interposer/experiment.hpp"

namespace warpcheck::interposer {

/// How a call ended. The runtime and the driver each have their own names for these.
enum class Status {
  success,
  invalid_value,
  invalid_shape,
  invalid_pitch,
  out_of_registers,
  out_of_memory,
  no_such_device,
  no_such_symbol,
  not_in_capture,
  unsupported
};

/// Stores a call's result.
Status succeed_with(auto* result, auto value) {
  *result = value;
  return Status::success;
}

/// What the CUDA runtime and driver are served from on `emu`. Work runs as it is enqueued, unless a
/// capture holds it back. After a finding or a refusal no more runs, until `reset`.
class EmulatedGpu {
 public:
  using Stream = const void*;
  struct Module {
    emu::Machine::ModuleId id;
    std::string label;  ///< The same in every process.
    std::map<std::string, int> registers;
  };
  struct Kernel {
    emu::Machine::KernelId id;
    std::size_t dynamic_shared_limit;
    std::string key;  ///< See `kernel_key`.
    int registers;
    std::size_t initial_shared_limit = dynamic_shared_limit;
    bool is_limit_set = false;  ///< Since `reset`.
  };
  struct Rows {
    std::size_t width, height = 1, to_pitch = 0, from_pitch = 0;
  };

  /// While it lives, it serves this process's CUDA calls.
  explicit EmulatedGpu(const emu::Target& target);
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;
  ~EmulatedGpu();
  /// Null if calls go to a card.
  static EmulatedGpu* serving();
  /// Whether a kernel is being decoded or run just now.
  static bool is_busy();

  const emu::Target& target() const { return target_; }
  emu::Machine& machine() { return machine_; }

  // ---- For the two APIs ----

  /// Makes a call, and refuses it if it throws emu::Unsupported.
  Status serve(const auto& call) {
    try {
      return call();
    } catch (const emu::Unsupported& error) {
      return refuse(error.what());
    }
  }
  /// Notes that the program needs something that is not emulated.
  Status refuse(std::string reason);

  /// Loads a module once for each label.
  Module& module(const std::string& label, const std::function<std::string()>& ptx);
  Module& module(const std::string& label, const void* fat_binary);
  /// The PTX of a fat binary.
  std::string ptx_in(const void* fat_binary) const;
  Kernel& kernel(const Module& module, const std::string& name);
  Status allow_shared_memory(Kernel& kernel, int dynamic_bytes);
  int most_threads(const Kernel& kernel) const;
  /// The blocks that one multiprocessor holds.
  int occupancy(const Kernel& kernel, int threads, std::size_t dynamic_bytes) const;

  Status launch(const Kernel& kernel, const emu::LaunchShape& shape, void** arguments,
                Stream stream);
  Status copy(void* to, const void* from, Rows rows, Stream stream);
  Status fill(void* to, int value, Rows rows, Stream stream);
  Status allocate(void** pointer, std::size_t bytes);
  Status free(void* pointer, Stream stream);
  /// A call that waits for the device, or otherwise cannot be captured.
  Status synchronise();
  bool is_capturing(Stream stream) const { return capture_ && capture_->stream == stream; }
  bool holds(const void* pointer) const;

  // ---- For whoever runs the program ----

  /// For the work that runs from now on. Without options, launches are only held to the limits.
  void run_with(std::optional<emu::RunOptions> options) { options_ = std::move(options); }
  /// The launches that are enqueued from now on take part in it. May be null.
  void watch(Experiment* experiment) { experiment_ = experiment; }

  /// Until `reset`, a huge grid runs only a sample of its blocks.
  void sample_with(BlockSampler* sampler) { sampler_ = sampler; }
  /// Called at once, before the program hears of a refusal and perhaps exits over it.
  void on_refusal(std::function<void(const std::string&)> handler) {
    on_refusal_ = std::move(handler);
  }

  void begin_capture(Stream stream) { capture_ = {stream}; }
  /// The graph's number, or nothing if a call broke the capture.
  std::optional<int> end_capture();
  void launch_graph(int graph);

  const std::optional<emu::Finding>& finding() const { return finding_; }
  /// Empty if nothing was refused.
  const std::string& refusal() const { return refusal_; }
  /// Why the work could not be tried as it was asked for, in a sample or without running it.
  const std::string& obstacle() const { return obstacle_; }
  std::size_t most_shared_bytes() const { return most_shared_bytes_; }
  /// Forgets those and all graphs, and releases what they have freed.
  void reset();

  /// Takes the state as it is for that which a fresh process has.
  void keep_state();
  /// Whether a variable or an allocation would outlive `reset`.
  bool has_other_state() const;
  /// Whether a launch has met a limit on shared memory that was set before `reset`.
  bool has_used_old_state() const { return has_used_old_state_; }

 private:
  using Work = std::function<std::optional<emu::Finding>()>;
  struct Capture {
    Stream stream;
    std::vector<Work> work;
    bool is_broken = false;
  };

  Status enqueue(Stream stream, Work work);
  void perform(const Work& work);
  Status check_launch(const Kernel& kernel, const emu::LaunchShape& shape);
  std::optional<emu::Finding> run(const Kernel& kernel, const emu::LaunchShape& shape,
                                  std::span<const std::byte> parameters, emu::RunOptions options);
  Work watched_launch(const Kernel& kernel, const emu::LaunchShape& shape,
                      std::vector<std::byte> parameters);
  std::optional<emu::Finding> copy_row(std::byte* to, const std::byte* from, std::size_t bytes);

  const emu::Target& target_;
  emu::Machine machine_;
  std::optional<emu::RunOptions> options_ = emu::RunOptions();
  Experiment* experiment_ = nullptr;
  std::map<std::string, Module> modules_;
  std::map<std::string, Kernel> kernels_;
  std::set<emu::Address> allocated_, allocated_at_first_;
  std::vector<emu::Address> freed_in_graphs_;
  BlockSampler* sampler_ = nullptr;
  std::optional<Capture> capture_;
  std::vector<std::vector<Work>> graphs_;
  std::optional<emu::Finding> finding_;
  std::string refusal_, obstacle_;
  std::function<void(const std::string&)> on_refusal_;
  std::size_t most_shared_bytes_ = 0;
  bool has_used_old_state_ = false;
};

/// Two modules may each have a kernel of one name.
inline std::string kernel_key(const std::string& name, const std::string& module_label) {
  return name + " " + module_label;
}

}  // namespace warpcheck::interposer
