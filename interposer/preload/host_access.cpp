// For a framework that runs its own operators on the host, since they come without PTX.
// python/warpcheck/_host/emulator.py calls these.

#include <cstring>

#include "interposer/emulated_gpu.hpp"
#include "interposer/registry.hpp"

using warpcheck::interposer::EmulatedGpu, warpcheck::interposer::registry;

/// Gives `Machine::storage_at` as two pointers, and returns their length.
extern "C" std::size_t warpcheck_storage_at(std::uint64_t address, std::byte** pointers) {
  const std::scoped_lock lock(registry().mutex);
  // On a card, the operator would be a kernel in between.
  EmulatedGpu::serving()->streams.settle_kernels();
  const auto [data, defined] = EmulatedGpu::serving()->machine.storage_at(address);
  pointers[0] = data.data();
  pointers[1] = defined.data();
  return data.size();
}

/// Whether every bit of so many bytes has been initialised.
extern "C" bool warpcheck_is_defined(const unsigned char* defined, std::size_t bytes) {
  return bytes == 0 || (defined[0] == 0xff && std::memcmp(defined, defined + 1, bytes - 1) == 0);
}

extern "C" void warpcheck_describe(std::uint64_t address, const char* name,
                                   std::size_t element_bytes, std::size_t rank,
                                   const std::int64_t* shape) {
  const std::scoped_lock lock(registry().mutex);
  EmulatedGpu::serving()->machine.describe(
      address, {.name = name, .element_bytes = element_bytes, .shape = {shape, shape + rank}});
}

extern "C" void warpcheck_pass_on_spoiled(std::uint64_t to, std::uint64_t from) {
  const std::scoped_lock lock(registry().mutex);
  EmulatedGpu::serving()->machine.pass_on_spoiled(to, from);
}

extern "C" void warpcheck_refuse(const char* reason) {
  const std::scoped_lock lock(registry().mutex);
  EmulatedGpu::serving()->runner.refuse(reason);
}
