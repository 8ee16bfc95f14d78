// driver_only FILE: loads `scale` from it through the driver alone, as Rust and Python programs do.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void* from_driver(const char* name) {
  static const auto look_up = reinterpret_cast<decltype(&cuGetProcAddress)>(
      ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  look_up(name, &function, CUDA_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  return function;
}

void insist(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  std::printf("%s: %d\n", call, status);
  std::exit(42);
}

}  // namespace

#define CALL(f, ...) insist(reinterpret_cast<decltype(&(f))>(from_driver(#f))(__VA_ARGS__), #f)

int main(int /*count*/, char** words) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction scale = nullptr;
  CUdeviceptr x = 0, y = 0, offset = 0;
  CALL(cuInit, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, 0);
  CALL(cuCtxSetCurrent, context);
  CALL(cuModuleLoad, &module, words[1]);
  CALL(cuModuleGetFunction, &scale, module, "scale");
  CALL(cuModuleGetGlobal, &offset, nullptr, module, "offset");

  int count = 100;
  float factor = 3;
  std::vector<float> values(count, 2);
  const std::size_t bytes = count * sizeof(float);
  CALL(cuMemAlloc, &x, bytes);
  CALL(cuMemAlloc, &y, bytes);
  CALL(cuMemcpyHtoD, x, values.data(), bytes);
  CALL(cuMemcpyHtoD, offset, values.data(), sizeof(float));
  void* arguments[] = {&x, &y, &count, &factor};
  CALL(cuLaunchKernel, scale, 2, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
  CALL(cuMemcpyDtoH, values.data(), y, bytes);
  CALL(cuModuleUnload, module);
  std::printf("%g %g\n", values.front(), values.back());
}
