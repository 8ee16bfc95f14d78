#include "device/cuda/cuda_backend.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "device/cuda/copy_batch.hpp"
#include "device/cuda/guarded_memory.hpp"

namespace warpcheck::device {
namespace {

/// Bytes beside a buffer that are mapped, and so hold NaN to read and a pattern to keep.
constexpr std::size_t kMargin = 1024;
constexpr int kMarginByte = 0xff;
constexpr std::size_t kStagingBytes = std::size_t{8} << 20;
/// More is filled sooner on the device than it is copied there.
constexpr std::size_t kMostStagedPoison = std::size_t{64} << 10;

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string driver_text() {
  int version = 0;
  cudaDriverGetVersion(&version);
  std::ifstream module("/sys/module/nvidia/version");
  std::string release;
  return module >> release ? fmt::format("{} (CUDA {})", release, version_text(version))
                           : "CUDA " + version_text(version);
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int ordinal, bool sanitized)
      : ordinal_(ordinal), sanitized_(sanitized), memory_(ordinal) {
    for (cudaStream_t* stream : {&stream_, &other_stream_})
      cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
    // A sanitizer is shown plain copies alone.
    void* pinned = nullptr;
    if (!sanitized && cudaHostAlloc(&pinned, kStagingBytes, cudaHostAllocDefault) == cudaSuccess)
      batch_ = CopyBatch({static_cast<std::byte*>(pinned), kStagingBytes});
  }

  Info info() const override {
    cudaDeviceProp card{};
    cudaGetDeviceProperties(&card, ordinal_);
    return {fmt::format("cuda:{}", ordinal_),
            card.name,
            fmt::format("sm_{}{}", card.major, card.minor),
            driver_text(),
            version_text(CUDART_VERSION),
            card.totalGlobalMem};
  }

  void admit(const Implementation& /*implementation*/) override {}
  bool usable() const override { return usable_; }
  CUstream_st* stream() override { return stream_; }

  void end_case() override {
    checks_margins_ = false;
    if (!usable_) return;
    cudaStreamSynchronize(stream_);
    for (cudaGraphExec_t graph : std::exchange(graphs_, {})) cudaGraphExecDestroy(graph);
    for (const Allocation& allocation : std::exchange(allocations_, {}))
      memory_.give_back(allocation.block);
    for (void* address : std::exchange(exact_allocations_, {})) cudaFree(address);
  }

  void begin_step(const Checks& checks, std::uint64_t /*schedule*/,
                  std::uint64_t /*instructions*/) override {
    checks_margins_ = checks.races;
    for (Allocation& allocation : allocations_) {
      if (checks_margins_) guard(allocation);
    }
    // Work that a launcher puts on another stream must not overtake the uploads.
    insist(cudaStreamSynchronize(stream_));
    if (checks.stream) std::swap(stream_, other_stream_);
  }

  std::byte* allocate(const Buffer& buffer) override {
    if (sanitized_) return allocate_exactly(buffer);
    const std::size_t bytes = buffer.byte_count();
    const GuardedMemory::Block block =
        memory_.take(bytes + 3 * kMargin, buffer.placement == Buffer::Placement::pinned_host);
    std::byte* begin = buffer.placement == Buffer::Placement::against_end
                           ? block.begin + block.bytes - bytes - buffer.misalignment
                       : buffer.placement == Buffer::Placement::against_start
                           ? block.begin
                           : block.begin + kMargin + buffer.misalignment;
    allocations_.push_back({buffer.name, block, begin, bytes});
    if (checks_margins_) guard(allocations_.back());
    return begin;
  }

  void set_use(std::byte* /*allocation*/, Use /*use*/) override {}
  void upload(std::byte* to, std::span<const std::byte> from) override {
    copy(to, from.data(), from.size());
  }

  void download(std::span<std::byte> to, const std::byte* from) override {
    copy(to.data(), from, to.size());
    insist(cudaStreamSynchronize(stream_));
  }

  void fill(const std::vector<std::pair<std::byte*, const Buffer*>>& placed) override {
    for (const auto& [to, buffer] : placed) {
      const std::size_t bytes = buffer->byte_count();
      const bool is_staged = !buffer->poison || bytes <= kMostStagedPoison;
      std::byte* const staged = is_staged ? batch_.upload(to, bytes) : nullptr;
      if (staged == nullptr)
        Backend::fill({{to, buffer}});
      else if (buffer->poison)
        std::memset(staged, *buffer->poison, bytes);
      else
        std::memcpy(staged, buffer->data.data(), bytes);
    }
    insist(batch_.enqueue(stream_));
  }

  std::vector<Range> inspect(const std::vector<Range>& ranges) override {
    unstaged_.clear();
    std::vector<Range> contents;
    for (const Range& range : ranges) {
      std::byte* to = batch_.download(range.data(), range.size());
      if (to == nullptr)
        copy(to = unstaged_.emplace_back(range.size()).data(), range.data(), range.size());
      contents.emplace_back(to, range.size());
    }
    insist(batch_.enqueue(stream_));
    insist(cudaStreamSynchronize(stream_));
    return contents;
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    if (bytes != 0) insist(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
  }

  void poison(std::byte* to, std::uint8_t value, std::size_t bytes) override {
    if (bytes != 0 && !sanitized_) insist(cudaMemsetAsync(to, value, bytes, stream_));
  }

  void begin_capture() override {
    insist(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
  }

  std::optional<int> end_capture() override {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    const bool captured = cudaStreamEndCapture(stream_, &graph) == cudaSuccess &&
                          cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess;
    if (graph != nullptr) cudaGraphDestroy(graph);
    cudaGetLastError();
    if (!captured) return std::nullopt;
    graphs_.push_back(executable);
    return graphs_.size() - 1;
  }

  void launch_graph(int graph) override { insist(cudaGraphLaunch(graphs_[graph], stream_)); }

  std::optional<Failure> finish(Outcome& /*outcome*/) override {
    // The whole device: a launcher may have used other streams.
    const cudaError_t status = cudaDeviceSynchronize();
    if (status == cudaSuccess) return checks_margins_ ? damaged_margin() : std::nullopt;
    usable_ = false;
    const bool is_access = status == cudaErrorIllegalAddress ||
                           status == cudaErrorMisalignedAddress ||
                           status == cudaErrorInvalidAddressSpace;
    return Failure::of(is_access ? Failure::Kind::memory : Failure::Kind::crash,
                       fmt::format("the kernel faulted: {} ({})", cudaGetErrorString(status),
                                   cudaGetErrorName(status)),
                       {{"hint", "replay it with --device emu, which names the access"}});
  }

 private:
  struct Allocation {
    std::string name;
    GuardedMemory::Block block;
    std::byte* begin;
    std::size_t bytes;
    bool is_guarded = false;

    std::span<std::byte> before() const { return {std::max(block.begin, begin - kMargin), begin}; }
    std::span<std::byte> after() const {
      return {begin + bytes, std::min(block.begin + block.bytes, begin + bytes + kMargin)};
    }
  };

  /// For the harness's own calls, whose failure is no verdict on the kernel.
  void insist(cudaError_t status) {
    if (status == cudaSuccess) return;
    usable_ = false;
    throw CannotCheck(
        fmt::format("the GPU failed outside a kernel: {}", cudaGetErrorString(status)));
  }

  std::byte* allocate_exactly(const Buffer& buffer) {
    const std::size_t offset =
        buffer.placement == Buffer::Placement::padded ? buffer.misalignment : 0;
    const std::size_t bytes = std::max<std::size_t>(offset + buffer.byte_count(), 1);
    void* address = nullptr;
    if (cudaMalloc(&address, bytes) != cudaSuccess) throw OutOfMemory{bytes};
    return static_cast<std::byte*>(exact_allocations_.emplace_back(address)) + offset;
  }

  void guard(Allocation& allocation) {
    if (std::exchange(allocation.is_guarded, true)) return;
    for (const std::span<std::byte> margin : {allocation.before(), allocation.after()})
      poison(margin.data(), kMarginByte, margin.size());
  }

  std::optional<Failure> damaged_margin() {
    std::vector<Range> margins;
    for (const Allocation& allocation : allocations_)
      margins.insert(margins.end(), {allocation.before(), allocation.after()});
    const std::vector<Range> seen = inspect(margins);
    for (std::size_t k = 0; k < margins.size(); ++k) {
      const auto changed = std::ranges::find_if(
          seen[k], [](std::byte value) { return value != std::byte{kMarginByte}; });
      if (changed == seen[k].end()) continue;
      const Allocation& allocation = allocations_[k / 2];
      return Failure::of(
          Failure::Kind::memory,
          fmt::format("wrote outside '{}': at byte {} of {}", allocation.name,
                      margins[k].data() + (changed - seen[k].begin()) - allocation.begin,
                      allocation.bytes));
    }
    return std::nullopt;
  }

  int ordinal_;
  bool sanitized_;
  GuardedMemory memory_;
  cudaStream_t stream_ = nullptr, other_stream_ = nullptr;
  CopyBatch batch_;
  std::vector<Bytes> unstaged_;
  std::vector<Allocation> allocations_;
  std::vector<void*> exact_allocations_;
  std::vector<cudaGraphExec_t> graphs_;
  bool usable_ = true, checks_margins_ = false;
};

}  // namespace

std::unique_ptr<Backend> open_cuda(int ordinal, bool sanitized) {
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  cudaDriverGetVersion(&driver);
  if (status != cudaSuccess) {
    throw NoGpu(
        fmt::format("no CUDA GPU: {}; --device emu needs none",
                    driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status)));
  }
  if (ordinal >= count)
    throw CannotCheck(fmt::format("there is no cuda:{}: this machine has {} GPU{}", ordinal, count,
                                  count == 1 ? "" : "s"));
  if (const cudaError_t opened = cudaSetDevice(ordinal); opened != cudaSuccess) {
    throw CannotCheck(fmt::format("cannot open cuda:{}: {}", ordinal, cudaGetErrorString(opened)));
  }
  return std::make_unique<CudaBackend>(ordinal, sanitized);
}

}  // namespace warpcheck::device
