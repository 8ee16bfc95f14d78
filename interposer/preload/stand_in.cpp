// What makes the interposer a whole CUDA runtime and driver, with no real ones behind it.

#include <filesystem>

#include "interposer/api/entry.hpp"
#include "interposer/error_texts.hpp"
#include "interposer/imports.hpp"
#include "interposer/registry.hpp"

namespace warpcheck::interposer {
namespace {

const char* error_text(cudaError_t code, const char* ErrorText::* field) {
  const auto* const known = std::ranges::find(kErrorTexts, code, &ErrorText::code);
  return known != std::end(kErrorTexts) ? known->*field : "unrecognized error code";
}

/// Why a caller of the driver's private interface cannot be served. Empty if it does without.
std::string refusal_for(const std::string& object) {
  const std::string name = std::filesystem::path(object).filename();
  for (const char* harmless : {"libnvrtc", "libnvJitLink", "libnvidia-ml"}) {
    if (name.starts_with(harmless)) return "";
  }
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
  if (!reason.empty()) EmulatedGpu::serving()->runner.refuse(reason);
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" int warpcheck_refuse_call(const char* function) { return refuse_call(function); }
