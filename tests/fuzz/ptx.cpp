// Parses PTX and decodes each of its kernels.
//
// sources: emulator/*.cpp emulator/*/*.cpp support/elf.cpp support/text.cpp
// libraries: -lfmt -lzstd
// seeds: build/tests/emu/speed.ptx tests/fuzz/seeds/*.ptx

#include "emulator/module.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace warpcheck::emu;
  try {
    GlobalMemory memory;
    Module module(std::string(data, data + size), memory, 0);
    for (const ptx::Function& function : module.syntax().functions) {
      if (function.is_kernel) decode(module, function.name, kTargets.back());
    }
  } catch (const Unsupported& refusal) {
    const std::string_view message = refusal.what();
    if (message.empty() || message.find('\n') != std::string_view::npos) __builtin_trap();
  }
  return 0;
}
