#include "device/ceilings.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

int attribute_of_card(cudaDeviceAttr attribute) {
  int ordinal = 0, value = 0;
  cudaGetDevice(&ordinal);
  cudaDeviceGetAttribute(&value, attribute, ordinal);
  return value;
}

double best_of_a_few(Backend& backend, auto enqueue) {
  double best = INFINITY;
  for (int k = 0; k < 5; ++k) best = std::min(best, elapsed(backend, enqueue));
  return best;
}

constexpr int kChains = 8, kMultiplyAddsInRound = 32 * kChains, kRounds = 1024;

/// A kernel of little but independent chains of float32 multiply-adds.
std::string multiply_add_kernel() {
  std::string start, round, sum;
  for (int k = 0; k < kChains; ++k) {
    start += fmt::format("add.f32 x{0}, first, {0}.0;\n", k);
    sum += fmt::format("add.f32 first, first, x{};\n", k);
  }
  for (int k = 0; k < kMultiplyAddsInRound; ++k)
    round += fmt::format("fma.rn.f32 x{0}, x{0}, -0.999, first;\n", k % kChains);
  return fmt::format(R"(
.visible .entry multiply_add(.param .u64 result) {{
  .reg .f32 first, x<{}>; .reg .u32 count; .reg .u64 to; .reg .pred more;
  mov.u32 count, %tid.x; cvt.rn.f32.u32 first, count; mov.u32 count, 0;
  {}
again: .pragma "nounroll";
  {}
  add.u32 count, count, 1; setp.lt.u32 more, count, {}; @more bra again;
  {}
  ld.param.u64 to, [result]; st.f32 [to], first; ret;
}})",
                     kChains, start, round, kRounds, sum);
}

constexpr std::int64_t kMovedBytes = std::int64_t{1} << 30;
constexpr int kThreads = 256, kLoadsInThread = 8, kBlockBytes = kThreads * kLoadsInThread * 16;

/// Each block reads its bytes, at an offset that wraps at `mask`. The store keeps the loads alive.
std::string read_kernel() {
  std::string loads;
  for (int k = 0; k < kLoadsInThread; ++k) {
    loads += fmt::format(
        "ld.global.cg.v2.u64 {{a, b}}, [at + {}]; xor.b64 a, a, b; "
        "add.u64 sum, sum, a;\n",
        k * kThreads * 16);
  }
  return fmt::format(R"(
.visible .entry read(.param .u64 data, .param .u64 mask) {{
  .reg .u32 index; .reg .u64 at, a, b, sum; .reg .pred odd;
  mov.u32 index, %ctaid.x; mul.wide.u32 at, index, {};
  mov.u32 index, %tid.x; mad.wide.u32 at, index, 16, at;
  ld.param.u64 a, [mask]; and.b64 at, at, a;
  ld.param.u64 a, [data]; add.u64 at, at, a; mov.u64 sum, 0;
  {}
  setp.eq.u64 odd, sum, 0x123456789abcdef; @odd st.global.u64 [at], sum; ret;
}})",
                     kBlockBytes, loads);
}

void insist(cudaError_t status) {
  if (status != cudaSuccess)
    throw CannotCheck(
        fmt::format("cannot measure the GPU's ceilings: {}", cudaGetErrorString(status)));
}

/// The kernels that find the ceilings. As PTX they need no library file.
class Probes {
 public:
  explicit Probes(Backend& backend) : backend_(backend) {
    const std::string ptx =
        ".version 7.0\n.target sm_75\n.address_size 64\n"
        ".visible .entry nothing() { ret; }" +
        multiply_add_kernel() + read_kernel();
    insist(cudaLibraryLoadData(&library_, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  }
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes() { cudaLibraryUnload(library_); }

  double launch_microseconds() {
    launch("nothing", 1, {});  // Loads it, which a capture may not.
    backend_.begin_capture();
    for (int k = 0; k < kMostCalls; ++k) launch("nothing", 1, {});
    const std::optional<int> graph = backend_.end_capture();
    if (!graph) throw CannotCheck("cannot capture a graph on this GPU");
    return best_of_a_few(backend_, [&] { backend_.launch_graph(*graph); }) / kMostCalls;
  }

  /// Of reading the first `bytes`, a power of two, again and again.
  double read_rate(std::byte* data, std::uint64_t bytes) {
    std::uint64_t mask = bytes - 1;
    return kMovedBytes / best_of_a_few(backend_, [&] {
             launch("read", kMovedBytes / kBlockBytes, {static_cast<void*>(&data), &mask});
           });
  }

  /// With every multiprocessor busy.
  double operation_rate(std::byte* result) {
    const int blocks = 24 * attribute_of_card(cudaDevAttrMultiProcessorCount);
    return 2.0 * kMultiplyAddsInRound * kRounds * blocks * kThreads / best_of_a_few(backend_, [&] {
             launch("multiply_add", blocks, {static_cast<void*>(&result)});
           });
  }

 private:
  void launch(const char* name, int blocks, std::vector<void*> arguments) {
    cudaKernel_t kernel = nullptr;
    insist(cudaLibraryGetKernel(&kernel, library_, name));
    insist(cudaLaunchKernel(kernel, dim3(blocks), dim3(kThreads), arguments.data(), 0,
                            backend_.stream()));
  }

  Backend& backend_;
  cudaLibrary_t library_ = nullptr;
};

}  // namespace

double elapsed(Backend& backend, const std::function<void()>& enqueue) {
  cudaEvent_t start = nullptr, end = nullptr;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  cudaEventRecord(start, backend.stream());
  enqueue();
  cudaEventRecord(end, backend.stream());
  Outcome ignored;
  const std::optional<Failure> fault = backend.finish(ignored);
  float milliseconds = 0;
  cudaEventElapsedTime(&milliseconds, start, end);
  cudaEventDestroy(start);
  cudaEventDestroy(end);
  if (fault) throw CannotCheck("while it was timed, " + fault->summary);
  return 1000.0 * milliseconds;
}

Ceilings measure_ceilings(Backend& backend) {
  const Buffer buffer{"moved", DType::u8, {kMovedBytes}};
  std::byte *from = backend.allocate(buffer), *to = backend.allocate(buffer);
  const double copy_rate =
      2.0 * kMovedBytes / best_of_a_few(backend, [&] { backend.copy(to, from, kMovedBytes); });
  const std::uint64_t cache = attribute_of_card(cudaDevAttrL2CacheSize);
  Probes probes(backend);
  return {.launch_microseconds = probes.launch_microseconds(),
          .memory_rate = std::max(copy_rate, probes.read_rate(from, kMovedBytes)),
          .cache_rate = probes.read_rate(from, std::bit_floor(cache / 4)),
          .cache_bytes = static_cast<double>(cache),
          .operation_rate = probes.operation_rate(to)};
}

}  // namespace warpcheck::device
