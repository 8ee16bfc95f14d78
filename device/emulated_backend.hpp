#pragma once

#include "device/backend.hpp"
#include "interposer/case_runner.hpp"

namespace warpcheck::device {

/// The device `emu`, as the executor uses it.
class EmulatedBackend final : public Backend {
 public:
  explicit EmulatedBackend(const emu::Target& target) : runner_(target) {}

  Info info() const override;
  bool is_emulated() const override { return true; }
  void admit(const Implementation& implementation) override;
  void admit_framework() override { has_framework_ = true; }
  bool usable() const override { return !must_run_again() && !runner_.has_other_state(); }
  bool must_run_again() const override { return gpu_.kernels.has_used_old_limit(); }
  CUstream_st* stream() override { return static_cast<CUstream_st*>(streams_[turn_ % 2]); }
  void on_refusal(const std::function<void(const std::string&)>& handler) override {
    runner_.on_refusal(handler);
  }
  void allow_sampling(const Stretch& stretch) override;
  std::optional<Runs> written_by_sample(const std::byte* allocation) override;
  void repeat(std::byte* to, Range pattern, std::size_t bytes) override;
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
  void begin_capture() override { runner_.begin_capture(stream()); }
  std::optional<int> end_capture() override { return runner_.end_capture(stream()); }
  void launch_graph(int graph) override { runner_.launch_graph(graph, stream()); }
  std::optional<Failure> finish(Outcome& outcome) override;

 private:
  interposer::CaseRunner runner_;
  interposer::EmulatedGpu& gpu_ = runner_.gpu();
  emu::Machine& machine_ = gpu_.machine;
  Experiment* experiment_ = nullptr;
  std::vector<emu::Address> case_regions_;
  std::optional<interposer::BlockSampler> sampler_;
  std::array<void*, 2> streams_{gpu_.streams.create(cudaStreamNonBlocking, 0),
                                gpu_.streams.create(cudaStreamNonBlocking, 0)};
  unsigned turn_ = 0;
  bool has_framework_ = false;
};

}  // namespace warpcheck::device
