#include "device/timing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/stretch.hpp"
#include "device/ceilings.hpp"
#include "device/stretched.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

constexpr int kReplays = 11;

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

std::vector<double> time_replays(const Case& test, Implementation& implementation, Backend& backend,
                                 double cache) {
  const Contract& contract = test.contract();
  std::vector<Launch> sets{place_arguments(test, implementation, backend)};
  const double bytes = contract.traffic(sets[0].sizes);
  while (contract.spec().timed.cold && sets.size() * bytes < 3 * cache &&
         sets.size() < kMostCalls) {
    sets.push_back(place_arguments(test, implementation, backend));
  }
  implementation.call(contract, sets[0]);  // The first call loads the kernels.
  const double estimate = elapsed(backend, [&] { implementation.call(contract, sets[0]); });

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
    static const Ceilings ceilings = measure_ceilings(backend);
    timing = {time_replays(test, implementation, backend, ceilings.cache_bytes), ceilings};
  } catch (const OutOfMemory&) {
    backend.end_case();
    throw CannotCheck(fmt::format("too little device memory to time {}", test.op));
  }
  backend.end_case();
  return timing;
}

}  // namespace warpcheck::device
