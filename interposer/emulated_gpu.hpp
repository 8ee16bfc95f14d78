#pragma once

#include <functional>
#include <map>

#include "emulator/machine.hpp"
#include "emulator/target.hpp"
#include "interposer/experiment.hpp"

namespace warpcheck::interposer {

/// How a call ended. The runtime and the driver each have their own names for these.
enum class Status {
  success,
  invalid_value,
  invalid_shape,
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
  };
  struct Kernel {
    emu::Machine::KernelId id;
    std::size_t dynamic_shared_limit;
    std::string key;  ///< See `kernel_key`.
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
  /// The PTX of a fat binary.
  std::string ptx_in(const void* fat_binary) const;
  Kernel& kernel(const Module& module, const std::string& name);
  Status allow_shared_memory(Kernel& kernel, int dynamic_bytes);

  Status launch(const Kernel& kernel, const emu::LaunchShape& shape, void** arguments,
                Stream stream);
  Status copy(void* to, const void* from, Rows rows, Stream stream);
  Status fill(void* to, int value, Rows rows, Stream stream);
  Status allocate(void** pointer, std::size_t bytes);
  Status free(void* pointer);
  /// A call that waits for the device, or otherwise cannot be captured.
  Status synchronise();
  bool is_capturing(Stream stream) const { return capture_ && capture_->stream == stream; }
  bool holds(const void* pointer) const;

  // ---- For whoever runs the program ----

  /// For the work that runs from now on. Without options, launches are only held to the limits.
  void run_with(std::optional<emu::RunOptions> options) { options_ = options; }
  /// The launches that are enqueued from now on take part in it. May be null.
  void watch(Experiment* experiment) { experiment_ = experiment; }

  void begin_capture(Stream stream) { capture_ = {stream}; }
  /// The graph's number, or nothing if a call broke the capture.
  std::optional<int> end_capture();
  void launch_graph(int graph);

  const std::optional<emu::Finding>& finding() const { return finding_; }
  /// Empty if nothing was refused.
  const std::string& refusal() const { return refusal_; }
  /// Forgets those two and all graphs, and releases what was freed.
  void reset();

 private:
  using Work = std::function<std::optional<emu::Finding>()>;
  struct Capture {
    Stream stream;
    std::vector<Work> work;
    bool is_broken = false;
  };

  Status enqueue(Stream stream, Work work);
  void perform(const Work& work);
  Work watched_launch(const Kernel& kernel, const emu::LaunchShape& shape,
                      std::vector<std::byte> parameters);

  const emu::Target& target_;
  emu::Machine machine_;
  std::optional<emu::RunOptions> options_ = emu::RunOptions();
  Experiment* experiment_ = nullptr;
  std::map<std::string, Module> modules_;
  std::map<std::string, Kernel> kernels_;
  std::vector<emu::Address> freed_;
  std::optional<Capture> capture_;
  std::vector<std::vector<Work>> graphs_;
  std::optional<emu::Finding> finding_;
  std::string refusal_;
};

/// Two modules may each have a kernel of one name.
inline std::string kernel_key(const std::string& name, const std::string& module_label) {
  return name + " " + module_label;
}

}  // namespace warpcheck::interposer
