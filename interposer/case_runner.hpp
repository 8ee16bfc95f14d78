#pragma once

#include "interposer/block_sampler.hpp"
#include "interposer/emulated_gpu.hpp"
#include "interposer/experiment.hpp"

namespace warpcheck::interposer {

/// Runs the work of one case after another. After a finding or a refusal no more runs, until
/// `reset`.
class CaseRunner final : public Runner {
 public:
  explicit CaseRunner(const emu::Target& target);

  EmulatedGpu& gpu() { return gpu_; }
  const EmulatedGpu& gpu() const { return gpu_; }

  /// For the work that runs from now on. Without options, launches are only held to the limits.
  void run_with(std::optional<emu::RunOptions> options) { options_ = std::move(options); }
  /// The launches that are enqueued from now on take part in it. May be null.
  void watch(Experiment* experiment);
  /// Until `reset`, a huge grid runs only a sample of its blocks.
  void sample_with(BlockSampler* sampler) { sampler_ = sampler; }
  /// Called at once, before the launcher hears of a refusal and perhaps exits over it.
  void on_refusal(std::function<void(const std::string&)> handler) {
    on_refusal_ = std::move(handler);
  }

  void begin_capture(const void* stream);
  /// The graph's number, or nothing if a call broke the capture.
  std::optional<int> end_capture(const void* stream);
  void launch_graph(int graph, const void* stream);

  const std::optional<emu::Finding>& finding() const { return finding_; }
  /// Empty if nothing was refused.
  const std::string& refusal() const { return refusal_; }
  /// Why the work could not be tried as it was asked for, in a sample or without running it.
  const std::string& obstacle() const { return obstacle_; }
  /// Forgets those and all graphs.
  void reset();

  /// Waits for the stream, and says whether work on others may still be running then.
  bool has_work_beside(const void* stream);

  /// Takes the state as it is for that which a fresh process has.
  void keep_state();
  /// Whether a variable or an allocation would outlive `reset`.
  bool has_other_state() const;

  bool owns_device() const override { return false; }
  void admit(Work& work) override;
  void run(const Work& work, Timeline& timeline) override;
  void host_has_waited(const Clock& done) override;
  void refuse(const std::string& reason) override;
  emu::Region next_region(std::size_t bytes) override;

 private:
  void admit_unrun(const Copy& copy);
  KernelTrace& trace_of(const Kernel& kernel);
  std::optional<emu::Finding> run_launch(const Work& work, const KernelLaunch& launch,
                                         Timeline& timeline);

  EmulatedGpu gpu_;
  std::optional<emu::RunOptions> options_ = emu::RunOptions();
  Experiment* experiment_ = nullptr;
  bool is_watching_ = false;
  BlockSampler* sampler_ = nullptr;
  std::vector<emu::Address> allocated_at_first_;
  std::vector<void*> graphs_;
  std::vector<Tick> unawaited_;
  std::optional<emu::Finding> finding_;
  std::string refusal_, obstacle_;
  std::function<void(const std::string&)> on_refusal_;
};

}  // namespace warpcheck::interposer
