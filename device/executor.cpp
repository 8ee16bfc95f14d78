#include "device/executor.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/stretch.hpp"
#include "device/sampled.hpp"
#include "interposer/record.hpp"
#include "support/floating_point.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

double cost_of(const Case& test, const Call& call) {
  return static_cast<double>(call.contract().cost(device_sizes(test, call)));
}

std::atomic<bool> in_implementation{false};

class Execution {
 public:
  Execution(const Case& test, Timeout timeout, Implementation& implementation, Backend& backend)
      : case_(test),
        timeout_(timeout),
        implementation_(implementation),
        backend_(backend),
        mirror_(test.buffers.size()) {}

  Outcome run() {
    place_buffers();
    for (const Step& step : case_.steps) {
      outcome_.steps.emplace_back();
      if (const auto* host = std::get_if<HostStep>(&step)) {
        for (const int buffer : {host->to.buffer, host->from.buffer}) fill_mirror(buffer);
        apply(*host, case_.buffers, mirror_);
        backend_.upload(addresses_[host->to.buffer], mirror_[host->to.buffer]);
      } else if (!take(std::get<DeviceStep>(step), outcome_.steps.back())) {
        break;
      }
    }
    return std::move(outcome_);
  }

 private:
  struct Workspace {
    std::byte* address = nullptr;
    std::size_t bytes = 0;
  };
  struct Graph {
    const DeviceStep* step;
    int number;
    std::vector<Workspace> workspaces;
    std::vector<Outcome::Status> statuses;
  };

  void place_buffers() {
    if (case_.stretch) {
      backend_.allow_sampling(*case_.stretch);
      const std::vector<Pointer>& pointers = case_.main_call().pointers;
      for (int i = 0; i < std::ssize(pointers); ++i) {
        if (pointers[i].buffer >= 0) stretched_.try_emplace(pointers[i].buffer, case_, i);
      }
    }
    std::vector<std::pair<std::byte*, const Buffer*>> placed;
    for (int i = 0; i < std::ssize(case_.buffers); ++i) {
      const Buffer& buffer = case_.buffers[i];
      const auto stretched = stretched_.find(i);
      std::byte* address = addresses_.emplace_back(
          stretched == stretched_.end() ? backend_.allocate(buffer)
                                        : backend_.allocate(stretched->second.on_device()));
      if (case_.checks.launch_only) continue;
      if (stretched != stretched_.end())
        stretched->second.upload(backend_, address);
      else
        placed.emplace_back(address, &buffer);
    }
    backend_.fill(placed);
  }

  Launch launch_of(const Call& call) {
    Launch launch{{device_sizes(case_, call), call.arguments.scalars}};
    for (int i = 0; const auto& [buffer, offset] : call.pointers) {
      const bool on_host = call.contract().tensor(i++).on_host;
      if (buffer < 0) {
        launch.pointers.push_back(nullptr);
        continue;
      }
      if (on_host) fill_mirror(buffer);
      launch.pointers.push_back((on_host ? mirror_[buffer].data() : addresses_[buffer]) +
                                bytes_for(case_.buffers[buffer].dtype, offset));
    }
    launch.stream = backend_.stream();
    launch.test = &case_;
    launch.call = &call;
    return launch;
  }

  Workspace workspace_for(const Call& call) {
    if (!call.contract().violation(call.arguments).empty()) return {};
    const DefaultFloatingPoint floating_point;
    in_implementation = true;
    const std::size_t bytes = implementation_.workspace_bytes(call.contract(), launch_of(call));
    in_implementation = false;
    if (bytes == 0) return {};
    if (bytes > std::size_t{1} << 50) throw OutOfMemory{bytes};
    Buffer scratch{"workspace", DType::u8, {static_cast<std::int64_t>(bytes)}};
    if (!case_.buffers.empty() && case_.buffers[0].placement != Buffer::Placement::pinned_host)
      scratch.placement = case_.buffers[0].placement;
    if (scratch.placement == Buffer::Placement::against_end) scratch.misalignment = -bytes % 256;
    return {backend_.allocate(scratch), bytes};
  }

  void begin(const DeviceStep& step, const std::vector<Workspace>& workspaces) {
    for (std::size_t k = 0; k < workspaces.size() && !case_.checks.launch_only; ++k) {
      if (workspaces[k].address != nullptr)
        backend_.poison(workspaces[k].address, step.calls[k].workspace_poison, workspaces[k].bytes);
    }
    double cost = 0;
    for (const Call& call : step.calls) cost += cost_of(case_, call);
    // Enough for one thread to do all the work, at hundreds of instructions an element.
    const double instructions = (500'000 + 200 * cost) * (timeout_ == Timeout::full ? 8 : 1);
    backend_.begin_step(case_.checks, step.schedule,
                        static_cast<std::uint64_t>(std::min(instructions, 1e18)));
    in_implementation = true;
  }

  Outcome::Status call_launcher(const Call& call, const Workspace& workspace) {
    Launch launch = launch_of(call);
    launch.workspace = workspace.address;
    launch.workspace_bytes = workspace.bytes;
    cudaGetLastError();
    backend_.begin_call(call);
    const Contract::Spec& spec = call.contract().spec();
    interposer::CallRecord record(launch.stream, {spec.allocates, spec.waits});
    const DefaultFloatingPoint floating_point;  // The launcher may change the modes.
    int code = 0;
    try {
      code = implementation_.call(call.contract(), launch);
    } catch (const LauncherFault& fault) {
      outcome_.fault = fault.failure;
    }
    // A launcher that ignores a failed launch has still failed.
    const cudaError_t unreported = cudaGetLastError();
    if (code == 0) code = unreported;
    if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorUnsupportedPtxVersion) {
      throw CannotCheck(fmt::format("this GPU cannot load the kernels: {}",
                                    cudaGetErrorString(static_cast<cudaError_t>(code))));
    }
    // The device is open, so only a runtime that bypasses the emulator can find none.
    if ((code == cudaErrorInsufficientDriver || code == cudaErrorNoDevice) &&
        backend_.is_emulated()) {
      throw CannotCheck(
          "the launcher has the static CUDA runtime, which emu cannot serve; call "
          "warpcheck_prepare_kernels on its CMake target, or link it with nvcc -cudart shared");
    }
    return {code, cudaGetErrorName(static_cast<cudaError_t>(code)), workspace.bytes,
            record.breaches(), record.rejection()};
  }

  static bool all_succeeded(const std::vector<Outcome::Status>& statuses) {
    return std::ranges::all_of(statuses,
                               [](const Outcome::Status& status) { return status.code == 0; });
  }

  std::vector<Outcome::Status> launch(const DeviceStep& step) {
    const auto known =
        std::ranges::find_if(graphs_, [&](const Graph& graph) { return *graph.step == step; });
    if (known != graphs_.end()) {
      begin(step, known->workspaces);
      backend_.launch_graph(known->number);
      return known->statuses;
    }
    Graph graph{&step};
    for (const Call& call : step.calls) graph.workspaces.push_back(workspace_for(call));
    // A capture is how a card takes a launch without running it; `emu` needs none.
    const bool captures = step.captured || (case_.checks.launch_only && !backend_.is_emulated());
    begin(step, graph.workspaces);
    if (captures) backend_.begin_capture();
    for (std::size_t k = 0; k < step.calls.size() && all_succeeded(graph.statuses); ++k) {
      graph.statuses.push_back(call_launcher(step.calls[k], graph.workspaces[k]));
    }
    if (!captures) return graph.statuses;

    const std::optional<int> number = backend_.end_capture();
    if (!number && case_.checks.launch_only)
      outcome_.not_run =
          "launches cannot be tried without running them, as the launcher cannot be captured";
    if (!number && all_succeeded(graph.statuses))
      outcome_.fault = Failure::of(Failure::Kind::stream, "the call cannot be captured in a graph",
                                   graph.statuses.back().breaches());
    if (!number || !all_succeeded(graph.statuses) || case_.checks.launch_only)
      return graph.statuses;
    graph.number = *number;
    graphs_.push_back(std::move(graph));
    return launch(step);
  }

  /// False if the case cannot go on.
  bool take(const DeviceStep& step, Outcome::StepResult& result) {
    if (step.calls.empty() || step.calls[0].simulated) return true;
    std::map<int, Backend::Use> uses;
    for (const Call& call : step.calls) {
      for (std::size_t i = 0; i < call.pointers.size(); ++i) {
        if (call.pointers[i].buffer < 0) continue;
        Backend::Use& use =
            uses.try_emplace(call.pointers[i].buffer, Backend::Use::input).first->second;
        if (call.contract().spec().tensors[i].is_written()) use = Backend::Use::output;
      }
    }
    for (const auto& [buffer, use] : uses) backend_.set_use(addresses_[buffer], use);
    result.calls = launch(step);
    if (auto fault = backend_.finish(outcome_)) outcome_.fault = std::move(fault);
    in_implementation = false;
    if (outcome_.fault || !outcome_.not_run.empty() || case_.checks.launch_only) return false;
    std::vector<SampledOutput> outputs;
    for (const auto& [buffer, tensor] : stretched_) {
      if (uses.at(buffer) == Backend::Use::output)
        outputs.push_back({buffer, tensor, addresses_[buffer]});
    }
    if (!read_samples(case_, outputs, backend_, outcome_)) note_changes(uses, result);
    return all_succeeded(result.calls);
  }

  void note_changes(const std::map<int, Backend::Use>& uses, Outcome::StepResult& result) {
    const auto compare = [&](int buffer, Backend::Range now) {
      const Bytes& before = last_seen(buffer);
      if (now.empty() || std::memcmp(now.data(), before.data(), now.size()) == 0) return;
      mirror_[buffer].assign(now.begin(), now.end());
      result.changed.emplace_back(buffer, mirror_[buffer]);
    };
    std::vector<int> buffers;
    std::vector<Backend::Range> whole;
    for (const auto& [buffer, use] : uses) {
      if (stretched_.contains(buffer)) {
        compare(buffer, stretched_.at(buffer).download(backend_, addresses_[buffer]));
        continue;
      }
      buffers.push_back(buffer);
      whole.emplace_back(addresses_[buffer], case_.buffers[buffer].byte_count());
    }
    const std::vector<Backend::Range> contents = backend_.inspect(whole);
    for (std::size_t k = 0; k < buffers.size(); ++k) compare(buffers[k], contents[k]);
  }

  void fill_mirror(int buffer) {
    if (mirror_[buffer].empty()) mirror_[buffer] = case_.buffers[buffer].contents();
  }

  const Bytes& last_seen(int buffer) {
    if (case_.buffers[buffer].poison) fill_mirror(buffer);
    return mirror_[buffer].empty() ? case_.buffers[buffer].data : mirror_[buffer];
  }

  const Case& case_;
  Timeout timeout_;
  Implementation& implementation_;
  Backend& backend_;
  Memory mirror_;  ///< What the device holds, as last seen. Empty stands for as it began.
  std::vector<std::byte*> addresses_;
  std::map<int, StretchedTensor> stretched_;
  std::vector<Graph> graphs_;
  Outcome outcome_;
};

}  // namespace

bool is_in_implementation() { return in_implementation; }

double cost_of(const Case& test) {
  double cost = 0;
  for (const Call* call : test.calls()) cost += cost_of(test, *call);
  return cost;
}

Outcome execute(const Case& test, Timeout timeout, Implementation& implementation,
                Backend& backend) {
  Outcome outcome;
  in_implementation = false;
  const DefaultFloatingPoint floating_point;
  try {
    outcome = Execution(test, timeout, implementation, backend).run();
  } catch (const OutOfMemory& shortage) {
    outcome.not_run =
        fmt::format("too little device memory for a tensor or workspace of {:.3g} GiB",
                    shortage.bytes * 0x1p-30);
  } catch (...) {
    backend.end_case();
    throw;
  }
  backend.end_case();
  return outcome;
}

}  // namespace warpcheck::device
