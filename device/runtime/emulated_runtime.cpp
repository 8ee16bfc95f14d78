// The emulated device as launchers use it, with a real GPU's limits.

#include <algorithm>
#include <cstring>

#include "device/runtime/emulated_backend.hpp"
#include "device/runtime/registry.hpp"

namespace warpcheck::device {
namespace {

constexpr std::size_t kDefaultShared = 48 << 10;
/// Hopper's. A kernel that asks for it is not wrong, though older cards have less.
constexpr std::size_t kMostShared = 227 << 10;

std::atomic<int> busy_depth{0};

struct Busy {
  Busy() { ++busy_depth; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { --busy_depth; }
};

bool is_within(dim3 shape, const int* limits) {
  const auto fits = [](std::int64_t extent, int limit) { return extent >= 1 && extent <= limit; };
  return fits(shape.x, limits[0]) && fits(shape.y, limits[1]) && fits(shape.z, limits[2]);
}

emu::Address address_of(const void* pointer) { return reinterpret_cast<emu::Address>(pointer); }

}  // namespace

bool EmulatedBackend::is_busy() { return busy_depth != 0; }

cudaDeviceProp emulated_properties() {
  cudaDeviceProp card{};
  std::strcpy(card.name, "warpcheck emu");
  card.major = 8;
  card.multiProcessorCount = 4;
  card.warpSize = 32;
  card.maxThreadsPerBlock = card.maxThreadsDim[0] = card.maxThreadsDim[1] = 1024;
  card.maxThreadsDim[2] = 64;
  card.maxGridSize[0] = INT32_MAX;
  card.maxGridSize[1] = card.maxGridSize[2] = 65535;
  card.maxThreadsPerMultiProcessor = 2048;
  card.maxBlocksPerMultiProcessor = 32;
  card.regsPerBlock = card.regsPerMultiprocessor = 65536;
  card.sharedMemPerBlock = kDefaultShared;
  card.sharedMemPerBlockOptin = 163 << 10;
  card.sharedMemPerMultiprocessor = 164 << 10;
  card.totalConstMem = 64 << 10;
  card.totalGlobalMem = std::size_t{40} << 30;
  card.l2CacheSize = 40 << 20;
  card.unifiedAddressing = 1;
  return card;
}

std::optional<int> emulated_attribute(cudaDeviceAttr attribute) {
  static const cudaDeviceProp card = emulated_properties();
  if (attribute >= cudaDevAttrMaxBlockDimX && attribute <= cudaDevAttrMaxBlockDimZ)
    return card.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX];
  if (attribute >= cudaDevAttrMaxGridDimX && attribute <= cudaDevAttrMaxGridDimZ)
    return card.maxGridSize[attribute - cudaDevAttrMaxGridDimX];
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return card.major;
    case cudaDevAttrComputeCapabilityMinor:
      return card.minor;
    case cudaDevAttrMultiProcessorCount:
      return card.multiProcessorCount;
    case cudaDevAttrWarpSize:
      return card.warpSize;
    case cudaDevAttrMaxThreadsPerBlock:
      return card.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return card.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
      return card.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
      return card.regsPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return card.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return card.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      return card.sharedMemPerMultiprocessor;
    case cudaDevAttrTotalConstantMemory:
      return card.totalConstMem;
    case cudaDevAttrL2CacheSize:
      return card.l2CacheSize;
    case cudaDevAttrUnifiedAddressing:
      return card.unifiedAddressing;
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrClusterLaunch:
      return 0;
    default:
      return std::nullopt;
  }
}

cudaError_t EmulatedBackend::refuse(std::string reason) {
  if (refusal_.empty()) refusal_ = std::move(reason);
  return fail(cudaErrorNotSupported);
}

emu::Machine::ModuleId EmulatedBackend::module_of(std::size_t image) {
  if (modules_.contains(image)) return modules_[image];
  const Busy busy;
  std::optional<std::string> ptx = emu::extract_ptx(registry().images[image]);
  if (!ptx)
    throw emu::Unsupported(
        "the kernels have no PTX for emu to run; add nvcc -gencode "
        "arch=compute_80,code=compute_80");
  const emu::Machine::ModuleId module = machine_.load(std::move(*ptx));
  return modules_[image] = module;
}

EmulatedBackend::Kernel* EmulatedBackend::kernel_of(const void* function) {
  if (const auto known = kernels_.find(function); known != kernels_.end()) return &known->second;
  const auto symbol = registry().kernels.find(function);
  try {
    if (symbol == registry().kernels.end())
      throw emu::Unsupported("emu cannot run a kernel that nvcc did not register");
    const Busy busy;
    const emu::Machine::KernelId id =
        machine_.kernel(module_of(symbol->second.image), symbol->second.name);
    return &(
        kernels_[function] = {
            id,
            kDefaultShared - std::min(kDefaultShared, machine_.signature(id).static_shared_bytes),
            symbol->second.key()});
  } catch (const emu::Unsupported& error) {
    refuse(error.what());
    return nullptr;
  }
}

void EmulatedBackend::perform(const Work& work) {
  if (finding_ || !refusal_.empty() || !runs_work_) return;
  const Busy busy;
  try {
    finding_ = work();
  } catch (const emu::Unsupported& error) {
    refuse(error.what());
  }
}

cudaError_t EmulatedBackend::enqueue(cudaStream_t stream, Work work) {
  if (is_capturing(stream))
    capture_->push_back(std::move(work));
  else
    perform(work);
  return cudaSuccess;
}

cudaError_t EmulatedBackend::block() {
  capture_broken_ = true;
  return capture_ ? fail(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

cudaError_t EmulatedBackend::launch(const void* function, dim3 grid, dim3 block, void** arguments,
                                    std::size_t shared_bytes, cudaStream_t stream) {
  static const cudaDeviceProp card = emulated_properties();
  const Kernel* kernel = kernel_of(function);
  if (kernel == nullptr) return cudaErrorNotSupported;
  const emu::KernelSignature& signature = machine_.signature(kernel->id);
  if (!is_within(grid, card.maxGridSize) || !is_within(block, card.maxThreadsDim) ||
      block.x * block.y * block.z > signature.max_threads) {
    return fail(cudaErrorInvalidConfiguration);
  }
  if (shared_bytes > kernel->dynamic_shared_limit) return fail(cudaErrorInvalidValue);

  Bytes parameters(signature.parameter_bytes);
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    std::memcpy(parameters.data() + signature.parameters[i].offset, arguments[i],
                signature.parameters[i].bytes);
  }
  const emu::LaunchShape shape{{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes};
  if (call_is_watched_)
    return enqueue(stream, watched_launch(*kernel, shape, std::move(parameters)));
  return enqueue(stream, [this, id = kernel->id, shape, parameters = std::move(parameters)] {
    return machine_.launch(id, shape, parameters, run_options_);
  });
}

cudaError_t EmulatedBackend::transfer(void* to, const void* from, Rows rows, cudaStream_t stream) {
  if (rows.width == 0) return cudaSuccess;
  if (to == nullptr || from == nullptr) return fail(cudaErrorInvalidValue);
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

cudaError_t EmulatedBackend::fill(void* to, int value, Rows rows, cudaStream_t stream) {
  if (rows.width == 0) return cudaSuccess;
  if (to == nullptr) return fail(cudaErrorInvalidValue);
  return enqueue(stream, [=, this] {
    std::optional<emu::Finding> finding;
    for (std::size_t row = 0; row < rows.height && !finding; ++row) {
      finding = machine_.fill(address_of(to) + row * rows.to_pitch, static_cast<std::byte>(value),
                              rows.width);
    }
    return finding;
  });
}

// NOLINTBEGIN(performance-no-int-to-ptr): device addresses are numbers.
cudaError_t EmulatedBackend::allocate_for_launcher(void** pointer, std::size_t bytes) {
  try {
    *pointer = reinterpret_cast<void*>(machine_.allocate({"the launcher's allocation", bytes}));
    return cudaSuccess;
  } catch (const std::exception&) {
    return fail(cudaErrorMemoryAllocation);
  }
}

cudaError_t EmulatedBackend::symbol_address(void** pointer, const void* symbol) {
  const auto variable = registry().variables.find(symbol);
  if (variable == registry().variables.end()) return fail(cudaErrorInvalidSymbol);
  try {
    const auto address =
        machine_.variable(module_of(variable->second.image), variable->second.name);
    *pointer = reinterpret_cast<void*>(address.value_or(0));
    return address ? cudaSuccess : fail(cudaErrorInvalidSymbol);
  } catch (const emu::Unsupported& error) {
    return refuse(error.what());
  }
}
// NOLINTEND(performance-no-int-to-ptr)

cudaError_t EmulatedBackend::free_for_launcher(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  if (!holds(pointer)) return fail(cudaErrorInvalidValue);
  // Captured work may still use it, so it lasts as long as the case.
  if (std::ranges::count(case_regions_, address_of(pointer)) == 0)
    case_regions_.push_back(address_of(pointer));
  return cudaSuccess;
}

cudaError_t EmulatedBackend::set_attribute(const void* function, cudaFuncAttribute attribute,
                                           int value) {
  Kernel* kernel = kernel_of(function);
  if (kernel == nullptr) return cudaErrorNotSupported;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || value + machine_.signature(kernel->id).static_shared_bytes > kMostShared)
    return fail(cudaErrorInvalidValue);
  kernel->dynamic_shared_limit = value;
  return cudaSuccess;
}

cudaError_t EmulatedBackend::attributes(cudaFuncAttributes* attributes, const void* function) {
  const Kernel* kernel = kernel_of(function);
  if (kernel == nullptr) return cudaErrorNotSupported;
  *attributes = {};
  attributes->sharedSizeBytes = machine_.signature(kernel->id).static_shared_bytes;
  attributes->maxThreadsPerBlock = machine_.signature(kernel->id).max_threads;
  attributes->maxDynamicSharedSizeBytes = kernel->dynamic_shared_limit;
  attributes->ptxVersion = attributes->binaryVersion = 80;
  attributes->numRegs = 32;
  return cudaSuccess;
}

}  // namespace warpcheck::device
