// The linker wraps `main`, so that any executable with contracts in it can be a worker, a
// GoogleTest binary included.

#include <cstdlib>

#include "device/worker/serve.hpp"
#include "device/worker/wire.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
extern "C" int __real_main(int argc, char** argv, char** environment);

extern "C" int __wrap_main(int argc, char** argv, char** environment) {
  if (std::getenv(warpcheck::device::kWorkerVariable) != nullptr) warpcheck::device::serve();
  return __real_main(argc, argv, environment);
}
// NOLINTEND(bugprone-reserved-identifier)
