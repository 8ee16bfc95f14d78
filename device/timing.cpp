#include "device/timing.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>

#include "device/stretched.hpp"
#include "warpcheck/errors.hpp"
#include "warpcheck/stretch.hpp"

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

/// Bytes read and written in a microsecond, by the best of a few large copies.
double copy_rate(Backend& backend) {
  const Buffer buffer{"copied", DType::u8, {std::int64_t{1} << 30}};
  std::byte *from = backend.allocate(buffer), *to = backend.allocate(buffer);
  double best = INFINITY;
  for (int k = 0; k < 5; ++k)
    best = std::min(best, elapsed(backend, [&] { backend.copy(to, from, buffer.byte_count()); }));
  return 2.0 * buffer.byte_count() / best;
}

/// One set of the call's tensors, on the device.
Launch place_arguments(const Case& test, Implementation& implementation, Backend& backend) {
  const Call& call = test.main_call();
  Launch launch{{device_sizes(test, call), call.arguments.scalars}};
  launch.stream = backend.stream();
  std::map<int, std::byte*> placed{{-1, nullptr}};
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const int index = call.pointers[i].buffer;
    if (!placed.contains(index) && test.stretch) {
      StretchedTensor tensor(test, i);
      tensor.repeat_slices();
      tensor.upload(backend, placed[index] = backend.allocate(tensor.on_device()));
    } else if (!placed.contains(index)) {
      backend.upload(placed[index] = backend.allocate(test.buffers[index]),
                     test.buffers[index].contents());
    }
    launch.pointers.push_back(placed[index]);
  }
  launch.workspace_bytes = implementation.workspace_bytes(find_contract(call.op), launch);
  if (launch.workspace_bytes != 0)
    launch.workspace = backend.allocate(
        {"workspace", DType::u8, {static_cast<std::int64_t>(launch.workspace_bytes)}});
  return launch;
}

std::vector<double> time_replays(const Case& test, Implementation& implementation,
                                 Backend& backend) {
  const Contract& contract = find_contract(test.op);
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
    static const double copied = copy_rate(backend);
    timing.bytes_per_microsecond = copied;
    // 128 float32 lanes a multiprocessor, each with one multiply-add a clock.
    timing.operations_per_microsecond = 256e-3 * attribute_of_card(cudaDevAttrMultiProcessorCount) *
                                        attribute_of_card(cudaDevAttrClockRate);
    timing.microseconds = time_replays(test, implementation, backend);
  } catch (const OutOfMemory&) {
    backend.end_case();
    throw CannotCheck(fmt::format("too little device memory to time {}", test.op));
  }
  backend.end_case();
  return timing;
}

}  // namespace warpcheck::device
