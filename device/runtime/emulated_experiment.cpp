// The emulated device as mutation testing uses it.

#include <algorithm>

#include "device/runtime/emulated_backend.hpp"
#include "device/runtime/registry.hpp"

namespace warpcheck::device {

void EmulatedBackend::begin_call(const Call& call) {
  call_is_watched_ = experiment_ != nullptr && call.op == experiment_->op;
  if (!call_is_watched_ || !experiment_->wants_listings || !experiment_->library.empty()) return;
  for (const auto& entry : registry().kernels) experiment_->library.push_back(entry.second.key());
}

EmulatedBackend::Work EmulatedBackend::watched_launch(const Kernel& kernel,
                                                      const emu::LaunchShape& shape,
                                                      Bytes parameters) {
  std::vector<KernelTrace>& traces = experiment_->kernels;
  const std::size_t position =
      std::ranges::find(traces, kernel.key, &KernelTrace::key) - traces.begin();
  if (position == traces.size()) {
    traces.push_back({kernel.key});
    if (experiment_->wants_listings) traces.back().listing = machine_.listing(kernel.id);
  }
  return [this, id = kernel.id, position, shape, parameters = std::move(parameters)] {
    KernelTrace& trace = experiment_->kernels[position];
    emu::RunOptions options = run_options_;
    options.warp_budget = std::min(options.warp_budget, experiment_->warp_budget);
    if (experiment_->faulty_kernel.empty()) options.coverage = &trace.coverage;
    if (experiment_->faulty_kernel == trace.key) options.fault = experiment_->fault;
    const std::uint64_t before = machine_.warp_instructions();
    std::optional<emu::Finding> finding = machine_.launch(id, shape, parameters, options);
    experiment_->warp_instructions += machine_.warp_instructions() - before;
    return finding;
  };
}

}  // namespace warpcheck::device
