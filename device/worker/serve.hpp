#pragma once

#include <functional>

#include "device/backend.hpp"

namespace warpcheck::device {

/// Declares the contracts of a worker that lives in a framework's process, once its device is open.
using Host = std::function<Catalogue(Backend&)>;

/// A worker process, from inside. It ends when its socket closes.
[[noreturn]] void serve(const Host& host = nullptr);

}  // namespace warpcheck::device
