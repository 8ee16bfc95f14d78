#include "interposer/emulated_gpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "emulator/fat_binary.hpp"
#include "interposer/record.hpp"
#include "support/floating_point.hpp"

namespace warpcheck::interposer {
namespace {

/// For a kernel that comes without machine code. It limits no launch.
constexpr int kAssumedRegisters = 32;

EmulatedGpu* serving_gpu = nullptr;
std::atomic<int> busy_depth{0};

struct Busy {
  Busy() { ++busy_depth; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { --busy_depth; }

  DefaultFloatingPoint floating_point;  ///< A launcher's modes are not the card's.
};

bool is_within(emu::Dim3 shape, const std::array<int, 3>& limits) {
  const auto fits = [](std::int64_t extent, int limit) { return extent >= 1 && extent <= limit; };
  return fits(shape.x, limits[0]) && fits(shape.y, limits[1]) && fits(shape.z, limits[2]);
}

emu::Address address_of(const void* pointer) { return reinterpret_cast<emu::Address>(pointer); }

}  // namespace

EmulatedGpu::EmulatedGpu(const emu::Target& target) : target_(target), machine_(target) {
  serving_gpu = this;
}
EmulatedGpu::~EmulatedGpu() { serving_gpu = nullptr; }
EmulatedGpu* EmulatedGpu::serving() { return serving_gpu; }
bool EmulatedGpu::is_busy() { return busy_depth != 0; }

Status EmulatedGpu::refuse(std::string reason) {
  if (refusal_.empty()) refusal_ = std::move(reason);
  if (on_refusal_) on_refusal_(refusal_);
  return Status::unsupported;
}

EmulatedGpu::Module& EmulatedGpu::module(const std::string& label,
                                         const std::function<std::string()>& ptx) {
  if (const auto known = modules_.find(label); known != modules_.end()) return known->second;
  const Busy busy;
  const emu::Machine::ModuleId id = machine_.load(ptx());
  return modules_[label] = {id, label};
}

EmulatedGpu::Module& EmulatedGpu::module(const std::string& label, const void* fat_binary) {
  if (const auto known = modules_.find(label); known != modules_.end()) return known->second;
  Module& loaded = module(label, [&] { return ptx_in(fat_binary); });
  loaded.registers = emu::register_counts(emu::fat_binary_at(fat_binary), target_);
  return loaded;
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
  const auto registers = module.registers.find(name);
  return kernels_[key] = {
             id, emu::kDefaultSharedBytes - taken, key,
             registers == module.registers.end() ? kAssumedRegisters : registers->second};
}

Status EmulatedGpu::allow_shared_memory(Kernel& kernel, int dynamic_bytes) {
  if (dynamic_bytes < 0 ||
      dynamic_bytes + machine_.signature(kernel.id).static_shared_bytes > target_.shared_opt_in)
    return Status::invalid_value;
  kernel.dynamic_shared_limit = dynamic_bytes;
  kernel.is_limit_set = true;
  return Status::success;
}

int EmulatedGpu::most_threads(const Kernel& kernel) const {
  return std::min<int>(machine_.signature(kernel.id).max_threads,
                       emu::most_threads_with(kernel.registers));
}

int EmulatedGpu::occupancy(const Kernel& kernel, int threads, std::size_t dynamic_bytes) const {
  if (threads < 1 || threads > most_threads(kernel) || dynamic_bytes > target_.shared_opt_in)
    return 0;
  return emu::occupancy(target_, threads, kernel.registers,
                        machine_.signature(kernel.id).static_shared_bytes + dynamic_bytes);
}

void EmulatedGpu::perform(const Work& work) {
  if (finding_ || !refusal_.empty() || !obstacle_.empty() || has_used_old_state_ || !options_)
    return;
  const Busy busy;
  try {
    finding_ = work();
  } catch (const emu::Unsupported& error) {
    refuse(error.what());
  } catch (const CannotSample& obstacle) {
    obstacle_ = std::string("emu cannot sample ") + obstacle.what;
  }
}

Status EmulatedGpu::enqueue(Stream stream, Work work) {
  if (is_capturing(stream))
    capture_->work.push_back(std::move(work));
  else
    perform(work);
  return Status::success;
}

Status EmulatedGpu::check_launch(const Kernel& kernel, const emu::LaunchShape& shape) {
  const emu::KernelSignature& signature = machine_.signature(kernel.id);
  const std::size_t dynamic = shape.dynamic_shared_bytes;
  most_shared_bytes_ = std::max(most_shared_bytes_, signature.static_shared_bytes + dynamic);
  const std::uint32_t threads = shape.block.x * shape.block.y * shape.block.z;
  const auto rejected = [&](Status status, const std::string& limit) {
    const auto& [grid, block] = std::tie(shape.grid, shape.block);
    CallRecord::note_rejection(fmt::format("<<<({},{},{}), ({},{},{}), {}>>>: {}", grid.x, grid.y,
                                           grid.z, block.x, block.y, block.z, dynamic, limit));
    return status;
  };
  const auto range = [](const char* what, const auto& most) {
    return fmt::format("a {} has from (1,1,1) to ({},{},{})", what, most[0], most[1], most[2]);
  };
  if (!is_within(shape.grid, emu::kMostGrid))
    return rejected(Status::invalid_shape, range("grid", emu::kMostGrid));
  if (!is_within(shape.block, emu::kMostBlock))
    return rejected(Status::invalid_shape, range("block", emu::kMostBlock));
  if (threads > signature.max_threads)
    return rejected(Status::invalid_shape,
                    fmt::format("the kernel takes at most {} threads", signature.max_threads));
  if (static_cast<int>(threads) > most_threads(kernel))
    return rejected(Status::out_of_registers,
                    fmt::format("the kernel's registers allow {} threads", most_threads(kernel)));
  const bool fits = dynamic <= kernel.dynamic_shared_limit;
  has_used_old_state_ |= !kernel.is_limit_set && fits != (dynamic <= kernel.initial_shared_limit);
  if (fits || has_used_old_state_) return Status::success;
  return rejected(Status::invalid_value,
                  fmt::format("the kernel may have {} bytes of dynamic shared memory",
                              kernel.dynamic_shared_limit));
}

std::optional<emu::Finding> EmulatedGpu::run(const Kernel& kernel, const emu::LaunchShape& shape,
                                             std::span<const std::byte> parameters,
                                             emu::RunOptions options) {
  const int threads = static_cast<int>(shape.block.x * shape.block.y * shape.block.z);
  options.resident_blocks = static_cast<std::uint64_t>(target_.multiprocessors) *
                            std::max(1, occupancy(kernel, threads, shape.dynamic_shared_bytes));
  if (sampler_ != nullptr) sampler_->limit(machine_.signature(kernel.id), shape, options);
  return machine_.launch(kernel.id, shape, parameters, options);
}

Status EmulatedGpu::launch(const Kernel& kernel, const emu::LaunchShape& shape, void** arguments,
                           Stream stream) {
  if (const Status status = check_launch(kernel, shape); status != Status::success) return status;
  const emu::KernelSignature& signature = machine_.signature(kernel.id);
  std::vector<std::byte> parameters(signature.parameter_bytes);
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    std::memcpy(parameters.data() + signature.parameters[i].offset, arguments[i],
                signature.parameters[i].bytes);
  }
  if (experiment_ != nullptr)
    return enqueue(stream, watched_launch(kernel, shape, std::move(parameters)));
  return enqueue(stream, [this, &kernel, shape, parameters = std::move(parameters)] {
    return run(kernel, shape, parameters, *options_);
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
  return [this, &experiment = *experiment_, &kernel, position, shape,
          parameters = std::move(parameters)] {
    KernelTrace& trace = experiment.kernels[position];
    emu::RunOptions options = *options_;
    options.warp_budget = std::min(options.warp_budget, experiment.warp_budget);
    if (experiment.faulty_kernel.empty()) options.coverage = &trace.coverage;
    if (experiment.faulty_kernel == trace.key) options.fault = experiment.fault;
    const std::uint64_t before = machine_.warp_instructions();
    std::optional<emu::Finding> finding = run(kernel, shape, parameters, options);
    experiment.warp_instructions += machine_.warp_instructions() - before;
    return finding;
  };
}

std::optional<emu::Finding> EmulatedGpu::copy_row(std::byte* to, const std::byte* from,
                                                  std::size_t bytes) {
  const emu::Address target = address_of(to), source = address_of(from);
  if (!holds(to) && !holds(from)) {
    std::memmove(to, from, bytes);
    return std::nullopt;
  }
  if (!holds(from)) return machine_.write(target, {from, bytes});
  if (!holds(to)) return machine_.read({to, bytes}, source);
  // A copy onto itself changes nothing, in whatever order it goes.
  if (target != source && std::max(target, source) - std::min(target, source) < bytes)
    return emu::Finding{emu::Finding::Kind::race, "a copy's source and destination overlap"};
  return machine_.copy(target, source, bytes);
}

Status EmulatedGpu::copy(void* to, const void* from, Rows rows, Stream stream) {
  if (rows.width == 0 || rows.height == 0) return Status::success;
  if (to == nullptr || from == nullptr) return Status::invalid_value;
  if (rows.height > 1 && rows.width > std::min(rows.to_pitch, rows.from_pitch))
    return Status::invalid_pitch;
  if (!options_ && holds(from) && !holds(to)) {
    obstacle_ =
        "launches cannot be tried without running them, as the launcher reads their results";
    for (std::size_t row = 0; row < rows.height; ++row)
      std::memset(static_cast<std::byte*>(to) + row * rows.to_pitch, 0, rows.width);
  }
  return enqueue(stream, [=, this] {
    if (sampler_ != nullptr) sampler_->admit_transfer(rows.width * rows.height);
    std::optional<emu::Finding> finding;
    for (std::size_t row = 0; row < rows.height && !finding; ++row) {
      finding = copy_row(static_cast<std::byte*>(to) + row * rows.to_pitch,
                         static_cast<const std::byte*>(from) + row * rows.from_pitch, rows.width);
    }
    return finding;
  });
}

Status EmulatedGpu::fill(void* to, int value, Rows rows, Stream stream) {
  if (rows.width == 0) return Status::success;
  if (to == nullptr || (rows.height > 1 && rows.width > rows.to_pitch))
    return Status::invalid_value;
  return enqueue(stream, [=, this] {
    if (sampler_ != nullptr)
      sampler_->admit_transfer(rows.height > 1 ? rows.width * rows.height : 0);
    std::optional<emu::Finding> finding;
    for (std::size_t row = 0; row < rows.height && !finding; ++row) {
      finding = machine_.fill(address_of(to) + row * rows.to_pitch, static_cast<std::byte>(value),
                              rows.width);
    }
    return finding;
  });
}

Status EmulatedGpu::allocate(void** pointer, std::size_t bytes) {
  if (bytes > target_.memory_bytes) return Status::out_of_memory;
  try {
    const emu::Address region = machine_.allocate({"the launcher's allocation", bytes});
    allocated_.insert(region);
    return succeed_with(pointer,
                        reinterpret_cast<void*>(region));  // NOLINT(performance-no-int-to-ptr)
  } catch (const std::exception&) {
    return Status::out_of_memory;
  }
}

Status EmulatedGpu::free(void* pointer, Stream stream) {
  if (pointer == nullptr) return Status::success;
  if (allocated_.erase(address_of(pointer)) == 0) return Status::invalid_value;
  if (is_capturing(stream))
    freed_in_graphs_.push_back(address_of(pointer));
  else
    machine_.release(address_of(pointer));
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
  for (const emu::Address region : std::exchange(freed_in_graphs_, {})) machine_.release(region);
  for (auto& entry : kernels_) entry.second.is_limit_set = false;
  obstacle_.clear();
  most_shared_bytes_ = 0;
  sampler_ = nullptr;
  graphs_.clear();
  capture_.reset();
  finding_.reset();
  refusal_.clear();
  options_.emplace();
  experiment_ = nullptr;
}

void EmulatedGpu::keep_state() {
  machine_.keep_variables();
  allocated_at_first_ = allocated_;
  for (auto& entry : kernels_)
    entry.second.initial_shared_limit = entry.second.dynamic_shared_limit;
}

bool EmulatedGpu::has_other_state() const {
  return allocated_ != allocated_at_first_ || machine_.variables_have_changed();
}

}  // namespace warpcheck::interposer
