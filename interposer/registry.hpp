#pragma once

#include <map>
#include <string>
#include <vector>

namespace warpcheck::interposer {

/// What nvcc's start-up code has told the runtime, kept for the emulator.
struct Registry {
  struct Symbol {
    std::size_t image;
    std::string name;
  };
  std::vector<const void*> images;  ///< Fat binaries.
  std::map<void**, std::size_t> image_of_handle;
  std::map<const void*, Symbol> kernels, variables;  ///< By the address of their host stand-ins.
};

Registry& registry();

}  // namespace warpcheck::interposer
