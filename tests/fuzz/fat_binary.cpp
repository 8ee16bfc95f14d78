// Looks for the PTX in a fat binary.
//
// sources: emulator/fat_binary.cpp support/elf.cpp
// libraries: -lfmt -lzstd
// seeds: build/tests/emu/*.fatbin

#include "emulator/fat_binary.hpp"
#include "emulator/machine.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    warpcheck::emu::extract_ptx(std::as_bytes(std::span(data, size)));
  } catch (const warpcheck::emu::Unsupported& refusal) {
    if (std::string_view(refusal.what()).empty()) __builtin_trap();
  }
  return 0;
}
