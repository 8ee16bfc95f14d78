// What makes the interposer a whole CUDA runtime and driver, with no real ones behind it. Calls may
// come before its static constructors and after its destructors, so it has neither.

#include <cstdlib>
#include <filesystem>

#include "interposer/api/entry.hpp"
#include "interposer/error_texts.hpp"
#include "interposer/preload/host_stack.hpp"
#include "interposer/preload/program_runner.hpp"
#include "interposer/registry.hpp"

namespace warpcheck::interposer {
namespace {

ProgramRunner* started_runner = nullptr;

std::uint64_t setting(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::strtoull(text, nullptr, 10);
}

[[gnu::destructor]] void finish() {
  if (started_runner == nullptr) return;
  // Another thread may be deep in a kernel.
  if (const std::unique_lock lock(registry().mutex, std::try_to_lock); lock)
    started_runner->finish();
}

const char* error_text(cudaError_t code, const char* ErrorText::* field) {
  const auto* const known = std::ranges::find(kErrorTexts, code, &ErrorText::code);
  return known != std::end(kErrorTexts) ? known->*field : "unrecognized error code";
}

/// Why a caller of the driver's private interface cannot be served. Empty if it does without.
std::string refusal_for(const std::string& object) {
  const std::string name = std::filesystem::path(object).filename();
  if (name.starts_with("libnvrtc") || name.starts_with("libnvJitLink")) return "";
  constexpr std::pair<const char*, const char*> kLibraries[] = {
      {"libcublas", "cuBLAS"},     {"libcudnn", "cuDNN"},       {"libcufft", "cuFFT"},
      {"libcurand", "cuRAND"},     {"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"},
      {"libnccl", "NCCL"},         {"libnpp", "NPP"},           {"libnvjpeg", "nvJPEG"},
      {"libcutensor", "cuTENSOR"}, {"libcupti", "CUPTI"}};
  for (const auto& [file, library] : kLibraries) {
    if (name.starts_with(file))
      return std::string("emu cannot run ") + library +
             ", which is machine code; leave out the tests that use it, or run them on a card";
  }
  if (name.starts_with("libcudart"))
    return "the program has loaded " + object + " itself, and emu cannot serve that runtime";
  return object +
         " has the static CUDA runtime, which emu cannot serve; link it with nvcc -cudart shared";
}

}  // namespace

EmulatedGpu* preloaded_gpu() {
  static ProgramRunner* const runner = started_runner =
      new ProgramRunner(emu::kTargets.at(setting(kTargetVariable)), setting(kScheduleVariable));
  return &runner->gpu();
}

}  // namespace warpcheck::interposer

using namespace warpcheck::interposer;

extern "C" const char* cudaGetErrorName(cudaError_t code) {
  return error_text(code, &ErrorText::name);
}

extern "C" const char* cudaGetErrorString(cudaError_t code) {
  return error_text(code, &ErrorText::text);
}

/// Only NVIDIA's own runtime and libraries ask for this.
extern "C" CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  const std::scoped_lock lock(registry().mutex);
  const std::string reason = refusal_for(object_at(__builtin_return_address(0)));
  if (!reason.empty()) preloaded_gpu()->runner.refuse(reason);
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" int warpcheck_refuse_call(const char* function) { return refuse_call(function); }
