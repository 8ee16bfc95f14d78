#include "device/timing.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>

#include "core/stretch.hpp"
#include "device/stretched.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

constexpr int kReplays = 11, kMostCalls = 48;

int attribute_of_card(cudaDeviceAttr attribute) {
  int ordinal = 0, value = 0;
  cudaGetDevice(&ordinal);
  cudaDeviceGetAttribute(&value, attribute, ordinal);
  return value;
}

/// The microseconds between two events, around whatever `enqueue` puts on the stream.
double elapsed(Backend& backend, auto enqueue) {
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

double best_of_a_few(Backend& backend, auto enqueue) {
  double best = INFINITY;
  for (int k = 0; k < 5; ++k) best = std::min(best, elapsed(backend, enqueue));
  return best;
}

/// Bytes read and written in a microsecond, by a large copy.
double copy_rate(Backend& backend) {
  const Buffer buffer{"copied", DType::u8, {std::int64_t{1} << 30}};
  std::byte *from = backend.allocate(buffer), *to = backend.allocate(buffer);
  return 2.0 * buffer.byte_count() /
         best_of_a_few(backend, [&] { backend.copy(to, from, buffer.byte_count()); });
}

constexpr int kChains = 8, kMultiplyAddsInRound = 32 * kChains, kRounds = 1024;

/// A kernel of little but independent chains of float32 multiply-adds. As PTX it needs no library.
std::string multiply_add_kernel() {
  std::string start, round, sum;
  for (int k = 0; k < kChains; ++k) {
    start += fmt::format("add.f32 x{0}, first, {0}.0;\n", k);
    sum += fmt::format("add.f32 first, first, x{};\n", k);
  }
  for (int k = 0; k < kMultiplyAddsInRound; ++k)
    round += fmt::format("fma.rn.f32 x{0}, x{0}, -0.999, first;\n", k % kChains);
  return fmt::format(R"(.version 7.0
.target sm_75
.address_size 64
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

/// Float32 operations in a microsecond, with every multiprocessor busy.
double operation_rate(Backend& backend) {
  const auto insist = [](cudaError_t status) {
    if (status != cudaSuccess)
      throw CannotCheck(fmt::format("cannot measure the GPU's rate of operations: {}",
                                    cudaGetErrorString(status)));
  };
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  const std::string ptx = multiply_add_kernel();
  insist(cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  insist(cudaLibraryGetKernel(&kernel, library, "multiply_add"));
  std::byte* result = backend.allocate({"result", DType::f32, {1}});
  void* argument = static_cast<void*>(&result);
  const dim3 grid(24 * attribute_of_card(cudaDevAttrMultiProcessorCount)), block(256);
  const double microseconds = best_of_a_few(backend, [&] {
    insist(cudaLaunchKernel(kernel, grid, block, &argument, 0, backend.stream()));
  });
  cudaLibraryUnload(library);
  return 2.0 * kMultiplyAddsInRound * kRounds * grid.x * block.x / microseconds;
}

/// One set of the call's tensors, on the device.
Launch place_arguments(const Case& test, Implementation& implementation, Backend& backend) {
  const Call& call = test.main_call();
  Launch launch{{device_sizes(test, call), call.arguments.scalars}};
  launch.stream = backend.stream();
  std::map<int, std::byte*> placed{{-1, nullptr}};
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const int index = call.pointers[i].buffer;
    if (index >= 0 && call.contract().tensor(i).on_host) {
      placed[index] = const_cast<std::byte*>(test.buffers[index].data.data());  // It is only read.
    } else if (!placed.contains(index) && test.stretch) {
      StretchedTensor tensor(test, i);
      tensor.repeat_slices();
      tensor.upload(backend, placed[index] = backend.allocate(tensor.on_device()));
    } else if (!placed.contains(index)) {
      backend.upload(placed[index] = backend.allocate(test.buffers[index]),
                     test.buffers[index].contents());
    }
    launch.pointers.push_back(placed[index]);
  }
  launch.workspace_bytes = implementation.workspace_bytes(call.contract(), launch);
  if (launch.workspace_bytes != 0)
    launch.workspace = backend.allocate(
        {"workspace", DType::u8, {static_cast<std::int64_t>(launch.workspace_bytes)}});
  return launch;
}

std::vector<double> time_replays(const Case& test, Implementation& implementation,
                                 Backend& backend) {
  const Contract& contract = test.contract();
  std::vector<Launch> sets{place_arguments(test, implementation, backend)};
  const double bytes = contract.traffic(sets[0].sizes),
               cache = attribute_of_card(cudaDevAttrL2CacheSize);
  while (contract.spec().timed.cold && sets.size() * bytes < 3 * cache &&
         sets.size() < kMostCalls) {
    sets.push_back(place_arguments(test, implementation, backend));
  }
  implementation.call(contract, sets[0]);  // The first call loads the kernels.
  const double estimate = elapsed(backend, [&] { implementation.call(contract, sets[0]); });

  // Several calls in a graph keep the cost of starting it out of a short kernel's time.
  const std::size_t most_rounds = kMostCalls / sets.size();
  const std::size_t rounds = std::clamp<double>(1000 / estimate / sets.size(), 1, most_rounds);
  backend.begin_capture();
  for (std::size_t k = 0; k < rounds * sets.size(); ++k)
    implementation.call(contract, sets[k % sets.size()]);
  const std::optional<int> graph = backend.end_capture();
  if (!graph)
    throw CannotCheck(
        fmt::format("{} cannot be captured in a graph, so it cannot be timed", test.op));

  const bool is_slow = estimate > 100'000;
  if (!is_slow) backend.launch_graph(*graph);
  std::vector<double> microseconds(is_slow ? 3 : kReplays);
  for (double& sample : microseconds)
    sample = elapsed(backend, [&] { backend.launch_graph(*graph); }) / (rounds * sets.size());
  return microseconds;
}

}  // namespace

Timing time_call(const Case& test, Implementation& implementation, Backend& backend) {
  Timing timing;
  try {
    static const Timing ceilings{{}, copy_rate(backend), operation_rate(backend)};
    timing = ceilings;
    timing.microseconds = time_replays(test, implementation, backend);
  } catch (const OutOfMemory&) {
    backend.end_case();
    throw CannotCheck(fmt::format("too little device memory to time {}", test.op));
  }
  backend.end_case();
  return timing;
}

}  // namespace warpcheck::device
