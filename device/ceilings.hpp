#pragma once

#include <functional>

#include "device/backend.hpp"

namespace warpcheck::device {

/// A graph holds at most this many calls. They keep the cost of starting it out of a call's time.
inline constexpr int kMostCalls = 48;

/// The microseconds between two events, around whatever `enqueue` puts on the stream.
double elapsed(Backend& backend, const std::function<void()>& enqueue);

/// Measures the GPU of this process.
Ceilings measure_ceilings(Backend& backend);

}  // namespace warpcheck::device
