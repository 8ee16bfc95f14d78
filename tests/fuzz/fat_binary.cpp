// Looks for the PTX in a fat binary.
//
// sources: device/emu/fat_binary.cpp
// libraries: -lfmt -lzstd
// seeds: build/tests/emu/*.fatbin

#include "device/emu/machine.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    warpcheck::emu::extract_ptx(std::as_bytes(std::span(data, size)));
  } catch (const warpcheck::emu::Unsupported& refusal) {
    if (std::string_view(refusal.what()).empty()) __builtin_trap();
  }
  return 0;
}
