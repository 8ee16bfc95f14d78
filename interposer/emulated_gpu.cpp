#include "interposer/emulated_gpu.hpp"

namespace warpcheck::interposer {
namespace {
EmulatedGpu* serving_gpu = nullptr;
}

EmulatedGpu::EmulatedGpu(const emu::Target& card, Runner& its_runner)
    : target(card), runner(its_runner) {
  serving_gpu = this;
}

EmulatedGpu::~EmulatedGpu() { serving_gpu = nullptr; }

EmulatedGpu* EmulatedGpu::serving() {
  return preloaded_gpu != nullptr ? preloaded_gpu() : serving_gpu;
}

}  // namespace warpcheck::interposer
