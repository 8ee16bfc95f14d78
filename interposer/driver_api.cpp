// The driver's entry points that load and launch a kernel. As with the runtime's, each notes what
// was asked, and is served on `emu` or forwarded to a card.

#include <cuda.h>
#include <dlfcn.h>

#include "interposer/attributes.hpp"
#include "interposer/record.hpp"

namespace warpcheck::interposer {
namespace {

CUresult driver_result(Status status) {
  switch (status) {
    case Status::success:
      return CUDA_SUCCESS;
    case Status::invalid_value:
    case Status::invalid_shape:
    case Status::invalid_pitch:
      return CUDA_ERROR_INVALID_VALUE;
    case Status::out_of_registers:
      return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    case Status::out_of_memory:
      return CUDA_ERROR_OUT_OF_MEMORY;
    case Status::no_such_device:
      return CUDA_ERROR_INVALID_DEVICE;
    case Status::no_such_symbol:
      return CUDA_ERROR_NOT_FOUND;
    case Status::not_in_capture:
      return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    case Status::unsupported:
      break;
  }
  return CUDA_ERROR_NOT_SUPPORTED;
}

/// Null on a machine with no driver.
void* driver_function(const char* name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return driver == nullptr ? nullptr : ::dlsym(driver, name);
}

/// An image is a fat binary, machine code in an ELF file, or PTX.
Status load_image(EmulatedGpu& gpu, CUmodule* module, const void* image) {
  const std::string_view text = static_cast<const char*>(image);
  if (text.starts_with("\177ELF"))
    return gpu.refuse("emu cannot run a cubin; give cuModuleLoadData PTX or a fat binary");
  std::string ptx = text.starts_with("\x50\xed\x55\xba") ? gpu.ptx_in(image) : std::string(text);
  const std::string label = "ptx" + std::to_string(std::hash<std::string>()(ptx));
  return succeed_with(module, reinterpret_cast<CUmodule>(&gpu.module(label, [&] { return ptx; })));
}

Status find_function(EmulatedGpu& gpu, CUfunction* function, CUmodule module, const char* name) {
  return succeed_with(function, reinterpret_cast<CUfunction>(&gpu.kernel(
                                    *reinterpret_cast<EmulatedGpu::Module*>(module), name)));
}

EmulatedGpu::Kernel& kernel_behind(CUfunction function) {
  return *reinterpret_cast<EmulatedGpu::Kernel*>(function);
}

void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace
}  // namespace warpcheck::interposer

using namespace warpcheck::interposer;

// NOLINTBEGIN(bugprone-macro-parentheses)

/// Defines an entry point: its parameters, their names, what it notes, and what it does on `emu`.
/// It is weak, since a program may define these names itself in order to load the driver late.
#define DRIVER_ENTRY(name, parameters, arguments, noted, emulated)                        \
  extern "C" [[gnu::weak]] CUresult name parameters {                                     \
    [[maybe_unused]] const char* const call = #name;                                      \
    noted;                                                                                \
    if (EmulatedGpu::serving() == nullptr) {                                              \
      static const auto real = reinterpret_cast<decltype(&name)>(driver_function(#name)); \
      return real == nullptr ? CUDA_ERROR_NO_DEVICE : real arguments;                     \
    }                                                                                     \
    EmulatedGpu& gpu = *EmulatedGpu::serving();                                           \
    return driver_result(gpu.serve([&] { return emulated; }));                            \
  }

// clang-format off
DRIVER_ENTRY(cuInit, (unsigned flags), (flags), , Status::success)
DRIVER_ENTRY(cuDeviceGet, (CUdevice* device, int ordinal), (device, ordinal), ,
             ordinal == 0 ? succeed_with(device, 0) : Status::no_such_device)
DRIVER_ENTRY(cuDeviceGetAttribute, (int* value, CUdevice_attribute attribute, CUdevice device), (value, attribute, device), ,
             query_attribute(gpu, value, attribute))
DRIVER_ENTRY(cuModuleLoadData, (CUmodule* module, const void* image), (module, image), , load_image(gpu, module, image))
DRIVER_ENTRY(cuModuleUnload, (CUmodule module), (module), , Status::success)
DRIVER_ENTRY(cuModuleGetFunction, (CUfunction* function, CUmodule module, const char* name), (function, module, name), ,
             find_function(gpu, function, module, name))
DRIVER_ENTRY(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value), (function, attribute, value), ,
             attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? gpu.allow_shared_memory(kernel_behind(function), value) : Status::success)
DRIVER_ENTRY(cuLaunchKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, CUstream stream, void** args, void** extra),
             (function, gx, gy, gz, bx, by, bz, shared, stream, args, extra), CallRecord::note_work("a kernel launch", stream),
             extra != nullptr ? gpu.refuse("emu does not implement cuLaunchKernel with packed arguments")
                              : gpu.launch(kernel_behind(function), {{gx, gy, gz}, {bx, by, bz}, shared}, args, stream))
DRIVER_ENTRY(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream), (to, value, bytes, stream),
             CallRecord::note_work(call, stream), gpu.fill(pointer_to(to), value, {bytes}, stream))
DRIVER_ENTRY(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream),
             CallRecord::note_work("cuMemcpyDtoDAsync", stream), gpu.copy(pointer_to(to), pointer_to(from), {bytes}, stream))
DRIVER_ENTRY(cuStreamSynchronize, (CUstream stream), (stream), CallRecord::note_wait(call), gpu.synchronise())
// clang-format on

// NOLINTEND(bugprone-macro-parentheses)
