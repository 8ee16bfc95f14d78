#include "interposer/emulated_gpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "emulator/fat_binary.hpp"

namespace warpcheck::interposer {
namespace {

/// Hopper's. A kernel that asks for it is not wrong, though older cards have less.
constexpr std::size_t kMostShared = 227 << 10;

EmulatedGpu* serving_gpu = nullptr;
std::atomic<int> busy_depth{0};

struct Busy {
  Busy() { ++busy_depth; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { --busy_depth; }
};

bool is_within(emu::Dim3 shape, const std::array<int, 3>& limits) {
  const auto fits = [](std::int64_t extent, int limit) { return extent >= 1 && extent <= limit; };
  return fits(shape.x, limits[0]) && fits(shape.y, limits[1]) && fits(shape.z, limits[2]);
}

emu::Address address_of(const void* pointer) { return reinterpret_cast<emu::Address>(pointer); }

}  // namespace

EmulatedGpu::EmulatedGpu(const emu::Target& target) : target_(target) { serving_gpu = this; }
EmulatedGpu::~EmulatedGpu() { serving_gpu = nullptr; }
EmulatedGpu* EmulatedGpu::serving() { return serving_gpu; }
bool EmulatedGpu::is_busy() { return busy_depth != 0; }

Status EmulatedGpu::refuse(std::string reason) {
  if (refusal_.empty()) refusal_ = std::move(reason);
  return Status::unsupported;
}

EmulatedGpu::Module& EmulatedGpu::module(const std::string& label,
                                         const std::function<std::string()>& ptx) {
  if (const auto known = modules_.find(label); known != modules_.end()) return known->second;
  const Busy busy;
  const emu::Machine::ModuleId id = machine_.load(ptx());
  return modules_[label] = {id, label};
}

std::string EmulatedGpu::ptx_in(const void* fat_binary) const {
  if (auto ptx = emu::extract_ptx(emu::fat_binary_at(fat_binary), target_)) return std::move(*ptx);
  throw emu::Unsupported(fmt::format(
      "the kernels have no PTX for emu to run; add nvcc -gencode arch=compute_{0},code=compute_{0}",
      target_.architecture()));
}

EmulatedGpu::Kernel& EmulatedGpu::kernel(const Module& module, const std::string& name) {
  const std::string key = kernel_key(name, module.label);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  const Busy busy;
  const emu::Machine::KernelId id = machine_.kernel(module.id, name);
  const std::size_t taken =
      std::min(emu::kDefaultSharedBytes, machine_.signature(id).static_shared_bytes);
  return kernels_[key] = {id, emu::kDefaultSharedBytes - taken, key};
}

Status EmulatedGpu::allow_shared_memory(Kernel& kernel, int dynamic_bytes) {
  if (dynamic_bytes < 0 ||
      dynamic_bytes + machine_.signature(kernel.id).static_shared_bytes > kMostShared)
    return Status::invalid_value;
  kernel.dynamic_shared_limit = dynamic_bytes;
  return Status::success;
}

void EmulatedGpu::perform(const Work& work) {
  if (finding_ || !refusal_.empty() || !options_) return;
  const Busy busy;
  try {
    finding_ = work();
  } catch (const emu::Unsupported& error) {
    refuse(error.what());
  }
}

Status EmulatedGpu::enqueue(Stream stream, Work work) {
  if (is_capturing(stream))
    capture_->work.push_back(std::move(work));
  else
    perform(work);
  return Status::success;
}

Status EmulatedGpu::launch(const Kernel& kernel, const emu::LaunchShape& shape, void** arguments,
                           Stream stream) {
  const emu::KernelSignature& signature = machine_.signature(kernel.id);
  if (!is_within(shape.grid, emu::kMostGrid) || !is_within(shape.block, emu::kMostBlock) ||
      shape.block.x * shape.block.y * shape.block.z > signature.max_threads) {
    return Status::invalid_shape;
  }
  if (shape.dynamic_shared_bytes > kernel.dynamic_shared_limit) return Status::invalid_value;

  std::vector<std::byte> parameters(signature.parameter_bytes);
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    std::memcpy(parameters.data() + signature.parameters[i].offset, arguments[i],
                signature.parameters[i].bytes);
  }
  if (experiment_ != nullptr)
    return enqueue(stream, watched_launch(kernel, shape, std::move(parameters)));
  return enqueue(stream, [this, id = kernel.id, shape, parameters = std::move(parameters)] {
    return machine_.launch(id, shape, parameters, *options_);
  });
}

EmulatedGpu::Work EmulatedGpu::watched_launch(const Kernel& kernel, const emu::LaunchShape& shape,
                                              std::vector<std::byte> parameters) {
  std::vector<KernelTrace>& traces = experiment_->kernels;
  const std::size_t position =
      std::ranges::find(traces, kernel.key, &KernelTrace::key) - traces.begin();
  if (position == traces.size()) {
    traces.push_back({kernel.key});
    if (experiment_->wants_listings) traces.back().listing = machine_.listing(kernel.id);
  }
  return [this, &experiment = *experiment_, id = kernel.id, position, shape,
          parameters = std::move(parameters)] {
    KernelTrace& trace = experiment.kernels[position];
    emu::RunOptions options = *options_;
    options.warp_budget = std::min(options.warp_budget, experiment.warp_budget);
    if (experiment.faulty_kernel.empty()) options.coverage = &trace.coverage;
    if (experiment.faulty_kernel == trace.key) options.fault = experiment.fault;
    const std::uint64_t before = machine_.warp_instructions();
    std::optional<emu::Finding> finding = machine_.launch(id, shape, parameters, options);
    experiment.warp_instructions += machine_.warp_instructions() - before;
    return finding;
  };
}

Status EmulatedGpu::copy(void* to, const void* from, Rows rows, Stream stream) {
  if (rows.width == 0) return Status::success;
  if (to == nullptr || from == nullptr) return Status::invalid_value;
  return enqueue(stream, [=, this] {
    std::optional<emu::Finding> finding;
    for (std::size_t row = 0; row < rows.height && !finding; ++row) {
      auto* target = static_cast<std::byte*>(to) + row * rows.to_pitch;
      const auto* source = static_cast<const std::byte*>(from) + row * rows.from_pitch;
      if (holds(to) && holds(from))
        finding = machine_.copy(address_of(target), address_of(source), rows.width);
      else if (holds(to))
        finding = machine_.write(address_of(target), {source, rows.width});
      else if (holds(from))
        finding = machine_.read({target, rows.width}, address_of(source));
      else
        std::memmove(target, source, rows.width);
    }
    return finding;
  });
}

Status EmulatedGpu::fill(void* to, int value, Rows rows, Stream stream) {
  if (rows.width == 0) return Status::success;
  if (to == nullptr) return Status::invalid_value;
  return enqueue(stream, [=, this] {
    std::optional<emu::Finding> finding;
    for (std::size_t row = 0; row < rows.height && !finding; ++row) {
      finding = machine_.fill(address_of(to) + row * rows.to_pitch, static_cast<std::byte>(value),
                              rows.width);
    }
    return finding;
  });
}

Status EmulatedGpu::allocate(void** pointer, std::size_t bytes) {
  try {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): device addresses are numbers.
    *pointer = reinterpret_cast<void*>(machine_.allocate({"the launcher's allocation", bytes}));
    return Status::success;
  } catch (const std::exception&) {
    return Status::out_of_memory;
  }
}

Status EmulatedGpu::free(void* pointer) {
  if (pointer == nullptr) return Status::success;
  if (!holds(pointer)) return Status::invalid_value;
  // Captured work may still use it.
  if (std::ranges::count(freed_, address_of(pointer)) == 0) freed_.push_back(address_of(pointer));
  return Status::success;
}

Status EmulatedGpu::synchronise() {
  if (!capture_) return Status::success;
  capture_->is_broken = true;
  return Status::not_in_capture;
}

bool EmulatedGpu::holds(const void* pointer) const {
  return machine_.contains(address_of(pointer));
}

std::optional<int> EmulatedGpu::end_capture() {
  Capture capture = *std::exchange(capture_, std::nullopt);
  if (capture.is_broken) return std::nullopt;
  graphs_.push_back(std::move(capture.work));
  return graphs_.size() - 1;
}

void EmulatedGpu::launch_graph(int graph) {
  for (const Work& work : graphs_[graph]) perform(work);
}

void EmulatedGpu::reset() {
  for (const emu::Address region : std::exchange(freed_, {})) machine_.release(region);
  graphs_.clear();
  capture_.reset();
  finding_.reset();
  refusal_.clear();
  options_.emplace();
  experiment_ = nullptr;
}

}  // namespace warpcheck::interposer
