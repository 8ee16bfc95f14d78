#pragma once

#include <array>
#include <filesystem>

#include "campaigns/audit/probe_args.hpp"
#include "device/device.hpp"

namespace warpcheck::audit {

/// One launch of a probe kernel.
struct Sweep {
  Function function;
  std::int64_t count = 16, stride = 1;
  double operand = 0, allowed_ulps = 0;
};

using Words = std::array<std::uint64_t, kWords>;

/// A worker that has a build of the probe library in place of the implementation.
class ProbeDevice {
 public:
  /// Takes the card, environment and wrapper from `options`. Throws CannotCheck.
  ProbeDevice(device::Options options, const std::filesystem::path& library,
              const std::stop_token& stop);

  bool is_emulated() const { return device_.info().is_emulated(); }
  /// Throws CannotCheck unless the kernel ran to its end.
  Words measure(const Sweep& sweep);
  /// All that the worker and its wrapper print, from this sweep to their end.
  std::string printed_by(const Sweep& sweep);

 private:
  device::Device device_;
};

}  // namespace warpcheck::audit
