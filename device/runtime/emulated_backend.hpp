#pragma once

#include <cuda_runtime_api.h>

#include <functional>

#include "device/backend.hpp"
#include "device/emu/machine.hpp"

namespace warpcheck::device {

/// The device `emu`: the executor's backend, and the CUDA runtime that launchers then see. Work
/// runs as it is enqueued, unless a capture holds it back.
class EmulatedBackend final : public Backend {
 public:
  EmulatedBackend();
  ~EmulatedBackend() override;
  /// The one that serves this process's runtime calls, if any.
  static EmulatedBackend* serving();
  /// Whether a kernel is being decoded or run just now.
  static bool is_busy();

  Info info() const override;
  void admit(const Implementation& implementation) override;
  bool usable() const override { return true; }
  CUstream_st* stream() override { return reinterpret_cast<CUstream_st*>(this); }
  void set_experiment(Experiment* experiment) override { experiment_ = experiment; }
  void begin_call(const Call& call) override;
  void end_case() override;
  void begin_step(const Checks& checks, std::uint64_t schedule,
                  std::uint64_t instructions) override;
  std::byte* allocate(const Buffer& buffer) override;
  void set_use(std::byte* allocation, Use use) override;
  void upload(std::byte* to, std::span<const std::byte> from) override;
  void download(std::span<std::byte> to, const std::byte* from) override;
  std::vector<Range> inspect(const std::vector<Range>& allocations) override;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override;
  void poison(std::byte* to, std::uint8_t value, std::size_t bytes) override;
  void begin_capture() override;
  std::optional<int> end_capture() override;
  void launch_graph(int graph) override;
  std::optional<Failure> finish(Outcome& outcome) override;

  // ---- The runtime, for the interposer ----

  struct Rows {
    std::size_t width, height = 1, to_pitch = 0, from_pitch = 0;
  };
  cudaError_t launch(const void* function, dim3 grid, dim3 block, void** arguments,
                     std::size_t shared_bytes, cudaStream_t stream);
  cudaError_t transfer(void* to, const void* from, Rows rows, cudaStream_t stream);
  cudaError_t fill(void* to, int value, Rows rows, cudaStream_t stream);
  cudaError_t allocate_for_launcher(void** pointer, std::size_t bytes);
  cudaError_t free_for_launcher(void* pointer);
  cudaError_t symbol_address(void** pointer, const void* symbol);
  cudaError_t set_attribute(const void* function, cudaFuncAttribute attribute, int value);
  cudaError_t attributes(cudaFuncAttributes* attributes, const void* function);
  /// A call that waits for the device, or otherwise cannot be captured.
  cudaError_t block();
  bool is_capturing(cudaStream_t stream) { return capture_ && stream == this->stream(); }
  bool holds(const void* pointer) const {
    return machine_.contains(reinterpret_cast<emu::Address>(pointer));
  }
  cudaError_t fail(cudaError_t error) { return last_error_ = error; }
  cudaError_t last_error(bool clear) {
    return std::exchange(last_error_, clear ? cudaSuccess : last_error_);
  }
  /// Ends the case as not checkable.
  cudaError_t refuse(std::string reason);

 private:
  using Work = std::function<std::optional<emu::Finding>()>;
  struct Kernel {
    emu::Machine::KernelId id;
    std::size_t dynamic_shared_limit;
    std::string key;
  };

  emu::Machine::ModuleId module_of(std::size_t image);
  Kernel* kernel_of(const void* function);
  cudaError_t enqueue(cudaStream_t stream, Work work);
  Work watched_launch(const Kernel& kernel, const emu::LaunchShape& shape, Bytes parameters);
  void perform(const Work& work);

  emu::Machine machine_;
  emu::RunOptions run_options_;
  bool runs_work_ = true;
  Experiment* experiment_ = nullptr;
  bool call_is_watched_ = false;
  std::map<std::size_t, emu::Machine::ModuleId> modules_;
  std::map<const void*, Kernel> kernels_;
  std::vector<emu::Address> case_regions_;
  std::optional<std::vector<Work>> capture_;
  bool capture_broken_ = false;
  std::vector<std::vector<Work>> graphs_;
  std::optional<emu::Finding> finding_;
  std::string refusal_;
  cudaError_t last_error_ = cudaSuccess;
};

/// The card that `emu` says it is: an A100's limits, on few multiprocessors so that grids that are
/// sized by them stay small.
cudaDeviceProp emulated_properties();
std::optional<int> emulated_attribute(cudaDeviceAttr attribute);

}  // namespace warpcheck::device
