// The driver's entry points by name, and its errors in words.

#include <dlfcn.h>

#include "interposer/api/entry.hpp"
#include "interposer/error_texts.hpp"
#include "interposer/imports.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

/// The calls whose parameters have changed since CUDA 11, and the release of each later version.
struct Revision {
  std::string_view name;
  int release;
  const char* suffix;
};
constexpr Revision kRevisions[] = {{"cuCtxCreate", 12050, "_v4"},
                                   {"cuCtxCreate", 11040, "_v3"},
                                   {"cuCtxCreate", 0, "_v2"},
                                   {"cuCtxGetDevice", 13000, "_v2"},
                                   {"cuCtxGetDevice", 0, ""},
                                   {"cuCtxSynchronize", 13000, "_v2"},
                                   {"cuCtxSynchronize", 0, ""},
                                   {"cuGetProcAddress", 12000, "_v2"},
                                   {"cuGetProcAddress", 0, ""},
                                   {"cuGraphExecUpdate", 12000, "_v2"},
                                   {"cuGraphExecUpdate", 0, ""},
                                   {"cuMemAdvise", 12020, "_v2"},
                                   {"cuMemAdvise", 0, ""},
                                   {"cuMemPrefetchAsync", 12020, "_v2"},
                                   {"cuMemPrefetchAsync", 0, ""},
                                   {"cuStreamGetCaptureInfo", 12030, "_v3"},
                                   {"cuStreamGetCaptureInfo", 0, "_v2"},
                                   {"cuStreamGetCtx", 12050, "_v2"},
                                   {"cuStreamGetCtx", 0, ""}};

/// Null if the driver has no such call. One that is not served refuses when it is made.
void* entry_point(const std::string& name, int release, bool is_per_thread) {
  const auto* const revision = std::ranges::find_if(
      kRevisions, [&](const Revision& one) { return one.name == name && one.release <= release; });
  std::vector<const char*> versions{"_v3", "_v2", ""};
  if (revision != std::end(kRevisions)) versions = {revision->suffix};
  for (const char* version : versions) {
    for (const char* suffix : {is_per_thread ? kSuffixes[1] : "", ""}) {
      if (void* const own = own_function(name + version + suffix)) return own;
    }
  }
  return preloaded_gpu != nullptr ? nullptr : trap_for(name);
}

void look_up(const char* name, void** function, int release, bool is_per_thread, auto* found) {
  require(name != nullptr);
  put(function, entry_point(name, release, is_per_thread));
  put_if_asked(found, *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
                                           : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

void look_up_for_runtime(EmulatedGpu& gpu, const char* name, void** function, int release,
                         std::uint64_t flags, cudaDriverEntryPointQueryResult* found) {
  const bool is_per_thread = flags == cudaEnableDefault ? gpu.streams.null_is_per_thread
                                                        : flags == cudaEnablePerThreadDefaultStream;
  look_up(name, function, release, is_per_thread, found);
}

void put_error_text(CUresult code, const char** text, const char* ErrorText::* field) {
  const auto* const known = std::ranges::find_if(kErrorTexts, [&](const ErrorText& error) {
    return error.driver_name != nullptr && static_cast<int>(error.code) == code;
  });
  put(text, known == std::end(kErrorTexts) ? nullptr : known->*field);
  require(*text != nullptr);
}

}  // namespace

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
// clang-format off
DEVICE_ENTRY(cudaGetDriverEntryPoint, (name, function, flags, found), look_up_for_runtime(gpu, name, function, CUDART_VERSION, flags, found))
DEVICE_ENTRY(cudaGetDriverEntryPointByVersion, (name, function, release, flags, found), look_up_for_runtime(gpu, name, function, static_cast<int>(release), flags, found))

EARLY_ENTRY(cuGetErrorName, (code, text), put_error_text(code, text, &ErrorText::driver_name))
EARLY_ENTRY(cuGetErrorString, (code, text), put_error_text(code, text, &ErrorText::text))
// Nothing is ever logged.
EARLY_ENTRY(cuLogsRegisterCallback, (callback, data, handle), put_if_asked(handle, static_cast<CUlogsCallbackHandle>(nullptr)))
EARLY_ENTRY(cuLogsUnregisterCallback, (handle), no_effect())
EARLY_ENTRY(cuGetProcAddress, (name, function, release, flags, found), look_up(name, function, release, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, found))
// clang-format on
#pragma GCC diagnostic pop
