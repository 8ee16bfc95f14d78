// Modules, libraries, their variables, and the driver's linker.

#include <filesystem>

#include "interposer/api/entry.hpp"
#include "support/files.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

/// A check's launcher may load its kernels in every call, and they must stay the same ones.
void load(EmulatedGpu& gpu, auto* module, const void* image) {
  put(module, &gpu.kernels.load(image, gpu.runner.owns_device()));
}

std::string image_in_file(const char* path) {
  require(path != nullptr);
  require(std::filesystem::is_regular_file(path), cudaErrorFileNotFound);
  return read_file(path, std::size_t{4} << 30);
}

void put_kernel(EmulatedGpu& gpu, auto* kernel, const void* module, const char* name) {
  put(kernel, &gpu.kernels.kernel(gpu.kernels.module(module), name));
}

void put_variable(EmulatedGpu& gpu, auto* address, std::size_t* bytes, const void* module,
                  const char* name) {
  const Variable variable = gpu.kernels.variable(gpu.kernels.module(module), name);
  put_if_asked(address, variable.address);
  put_if_asked(bytes, variable.bytes);
}

/// What each has been given so far. It is also the image that each makes.
Handles<std::string>& linkers() {
  static auto* const never_destroyed = new Handles<std::string>;
  return *never_destroyed;
}

void add_to_link(const EmulatedGpu& gpu, std::string& linked, CUjitInputType type,
                 const std::string& image) {
  if (type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_LIBRARY)
    throw emu::Unsupported("emu cannot link a host object or library; link PTX or a fat binary");
  for (const std::string& file : code_in(image.c_str(), gpu.target).files)
    linked += (linked.empty() ? "" : std::string{kFileSeparator}) + file;
}

}  // namespace

// clang-format off
ENTRY(cudaGetSymbolAddress, (pointer, symbol), put(pointer, gpu.kernels.variable(symbol).address))
ENTRY(cudaGetSymbolSize, (bytes, symbol), put(bytes, gpu.kernels.variable(symbol).bytes))
ENTRY(cudaLibraryLoadData, (library, image, jit_options, jit_values, jit_count, options, values, count), load(gpu, library, image))
ENTRY(cudaLibraryLoadFromFile, (library, path, jit_options, jit_values, jit_count, options, values, count), load(gpu, library, image_in_file(path).c_str()))
ENTRY(cudaLibraryUnload, (library), gpu.kernels.module(library))
ENTRY(cudaLibraryGetKernel, (kernel, library, name), put_kernel(gpu, kernel, library, name))
ENTRY(cudaLibraryGetGlobal, (pointer, bytes, library, name), put_variable(gpu, pointer, bytes, library, name))
ENTRY(cudaLibraryGetManaged, (pointer, bytes, library, name), put_variable(gpu, pointer, bytes, library, name))

ENTRY(cuModuleLoad, (module, path), load(gpu, module, image_in_file(path).c_str()))
ENTRY(cuModuleLoadData, (module, image), load(gpu, module, image))
ENTRY(cuModuleLoadDataEx, (module, image, count, options, values), load(gpu, module, image))
ENTRY(cuModuleLoadFatBinary, (module, image), load(gpu, module, image))
ENTRY(cuModuleUnload, (module), gpu.kernels.module(module))
ENTRY(cuModuleGetFunction, (function, module, name), put_kernel(gpu, function, module, name))
ENTRY(cuModuleGetGlobal, (address, bytes, module, name), put_variable(gpu, address, bytes, module, name))
DEVICE_ENTRY(cuModuleGetLoadingMode, (mode), put(mode, CU_MODULE_LAZY_LOADING))
DEVICE_ENTRY(cuLibraryLoadData, (library, image, jit_options, jit_values, jit_count, options, values, count), load(gpu, library, image))
DEVICE_ENTRY(cuLibraryLoadFromFile, (library, path, jit_options, jit_values, jit_count, options, values, count), load(gpu, library, image_in_file(path).c_str()))
DEVICE_ENTRY(cuLibraryUnload, (library), gpu.kernels.module(library))
DEVICE_ENTRY(cuLibraryGetKernel, (kernel, library, name), put_kernel(gpu, kernel, library, name))
ENTRY(cuLibraryGetModule, (module, library), put(module, &gpu.kernels.module(library)))
ENTRY(cuLibraryGetGlobal, (address, bytes, library, name), put_variable(gpu, address, bytes, library, name))
ENTRY(cuLibraryGetManaged, (address, bytes, library, name), put_variable(gpu, address, bytes, library, name))
ENTRY(cuLinkCreate, (count, options, values, linker), put(linker, linkers().add({})))
ENTRY(cuLinkAddData, (linker, type, image, bytes, name, count, options, values),
      add_to_link(gpu, linkers().at(linker), type, {static_cast<const char*>(image), bytes}))
ENTRY(cuLinkAddFile, (linker, type, path, count, options, values), add_to_link(gpu, linkers().at(linker), type, image_in_file(path)))
ENTRY(cuLinkComplete, (linker, image, bytes), put(image, linkers().at(linker).data()); put_if_asked(bytes, linkers().at(linker).size() + 1))
ENTRY(cuLinkDestroy, (linker), linkers().erase(linker))
// clang-format on
