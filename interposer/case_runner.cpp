#include "interposer/case_runner.hpp"

#include <cstring>
#include <utility>

namespace warpcheck::interposer {

CaseRunner::CaseRunner(const emu::Target& target) : gpu_(target, *this) {
  gpu_.contexts.is_started = true;
  gpu_.contexts.bind_primary();
}

void CaseRunner::watch(Experiment* experiment) {
  is_watching_ = experiment != nullptr;
  if (is_watching_) experiment_ = experiment;
}

void CaseRunner::refuse(const std::string& reason) {
  if (refusal_.empty()) refusal_ = reason;
  if (on_refusal_) on_refusal_(refusal_);
}

emu::Region CaseRunner::next_region(std::size_t bytes) {
  return {"the launcher's allocation", bytes};
}

void CaseRunner::admit(Work& work) {
  if (const auto* copy = std::get_if<Copy>(&work.step); copy != nullptr && !options_)
    admit_unrun(*copy);
  auto* const launch = std::get_if<KernelLaunch>(&work.step);
  if (launch == nullptr || !is_watching_) return;
  launch->is_watched = true;
  trace_of(*launch->kernel);
}

KernelTrace& CaseRunner::trace_of(const Kernel& kernel) {
  std::vector<KernelTrace>& traces = experiment_->kernels;
  const auto known = std::ranges::find(traces, kernel.key, &KernelTrace::key);
  if (known != traces.end()) return *known;
  traces.push_back({kernel.key});
  if (experiment_->wants_listings) traces.back().listing = gpu_.machine.listing(kernel.id);
  return traces.back();
}

void CaseRunner::admit_unrun(const Copy& copy) {
  if (!gpu_.machine.contains(copy.from.start) || emu::is_device_address(copy.to.start)) return;
  obstacle_ = "launches cannot be tried without running them, as the launcher reads their results";
  for (std::size_t row = 0; row < copy.box.height; ++row)
    std::memset(pointer_to(copy.to.start + row * copy.to.row_pitch), 0, copy.box.width);
}

void CaseRunner::host_has_waited(const Clock& done) {
  std::erase_if(unawaited_, [&](Tick tick) { return done.covers(tick); });
}

bool CaseRunner::has_work_beside(const void* stream) {
  gpu_.streams.synchronise_stream(stream);
  return !std::exchange(unawaited_, {}).empty();
}

void CaseRunner::run(const Work& work, Timeline& timeline) {
  if (gpu_.streams.has_several()) unawaited_.push_back(timeline.advance());
  const bool has_stopped = finding_ || !refusal_.empty() || !obstacle_.empty() ||
                           gpu_.kernels.has_used_old_limit() || !options_;
  // The launcher may be waiting for a host function.
  if (has_stopped && !std::holds_alternative<HostCall>(work.step)) return;
  try {
    if (const auto* copy = std::get_if<Copy>(&work.step); copy != nullptr && sampler_ != nullptr)
      sampler_->admit_transfer(copy->box.bytes());
    if (const auto* fill = std::get_if<Fill>(&work.step); fill != nullptr && sampler_ != nullptr)
      sampler_->admit_transfer(fill->box.bytes() > fill->box.width ? fill->box.bytes() : 0);
    const auto* launch = std::get_if<KernelLaunch>(&work.step);
    if (auto stop = launch != nullptr ? run_launch(work, *launch, timeline)
                                      : perform(gpu_.machine, work, {}, timeline, nullptr))
      finding_ = std::move(stop);
  } catch (const emu::Unsupported& error) {
    refuse(error.what());
  } catch (const CannotSample& obstacle) {
    obstacle_ = std::string("emu cannot sample ") + obstacle.what;
  }
}

std::optional<emu::Finding> CaseRunner::run_launch(const Work& work, const KernelLaunch& launch,
                                                   Timeline& timeline) {
  emu::RunOptions options = *options_;
  // A launcher's own graph may outlive the experiment.
  const bool is_watched = launch.is_watched && experiment_ != nullptr;
  if (is_watched) {
    KernelTrace& trace = trace_of(*launch.kernel);
    options.warp_budget = std::min(options.warp_budget, experiment_->warp_budget);
    if (experiment_->faulty_kernel.empty()) options.coverage = &trace.coverage;
    if (experiment_->faulty_kernel == trace.key) options.fault = experiment_->fault;
  }
  if (sampler_ != nullptr) sampler_->limit(launch.kernel->signature, launch.shape, options);
  const std::uint64_t before = gpu_.machine.warp_instructions();
  const bool may_have_dependents = options.deep_checks && gpu_.target.is_hopper();
  std::optional<emu::Finding> finding =
      perform(gpu_.machine, work, std::move(options), timeline,
              may_have_dependents ? std::make_shared<emu::Footprint>() : nullptr);
  if (is_watched) experiment_->warp_instructions += gpu_.machine.warp_instructions() - before;
  return finding;
}

void CaseRunner::begin_capture(const void* stream) {
  gpu_.streams.begin_capture(stream, cudaStreamCaptureModeGlobal);
}

std::optional<int> CaseRunner::end_capture(const void* stream) {
  cudaGraph_t graph = nullptr;
  try {
    gpu_.streams.end_capture(stream, &graph);
  } catch (const Error&) {
    return std::nullopt;
  }
  graphs_.push_back(
      gpu_.streams.executables.add(ExecutableGraph(std::move(gpu_.streams.graphs.at(graph)))));
  gpu_.streams.graphs.erase(graph);
  return graphs_.size() - 1;
}

void CaseRunner::launch_graph(int graph, const void* stream) {
  gpu_.streams.launch(graphs_[graph], stream);
}

void CaseRunner::reset() {
  for (const void* graph : std::exchange(graphs_, {})) gpu_.streams.executables.erase(graph);
  gpu_.streams.abandon_captures();
  gpu_.streams.synchronise_device();
  unawaited_.clear();
  gpu_.kernels.begin_case();
  obstacle_.clear();
  sampler_ = nullptr;
  finding_.reset();
  refusal_.clear();
  options_.emplace();
  watch(experiment_ = nullptr);
}

void CaseRunner::keep_state() {
  gpu_.machine.keep_variables();
  gpu_.kernels.keep_limits();
  allocated_at_first_ = gpu_.allocations.starts();
}

bool CaseRunner::has_other_state() const {
  return gpu_.allocations.starts() != allocated_at_first_ || gpu_.machine.variables_have_changed();
}

}  // namespace warpcheck::interposer
