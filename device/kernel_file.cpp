#include "device/kernel_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "core/mistakes.hpp"
#include "interposer/record.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

dim3 axes_of(const std::vector<Extent>& extents, const Launch& on) {
  const auto axis = [&](std::size_t k) {
    return k < extents.size() ? std::clamp<std::int64_t>(on[extents[k]], 0, UINT_MAX) : 1;
  };
  return {static_cast<unsigned>(axis(0)), static_cast<unsigned>(axis(1)),
          static_cast<unsigned>(axis(2))};
}

bool can_be(const KernelArgument& argument, std::size_t bytes) {
  if (std::holds_alternative<Extent>(argument.value))
    return bytes <= 8 && std::has_single_bit(bytes);
  return bytes == 8 || (bytes == 4 && std::holds_alternative<Scalar>(argument.value));
}

/// PTX does not say whether a parameter has a sign.
bool fits(std::int64_t value, std::size_t bytes) {
  return bytes == 8 || value >> (8 * bytes) == 0 || value >> (8 * bytes - 1) == -1;
}

/// A narrow parameter takes the low bytes.
std::uint64_t bits_of(const KernelArgument& argument, std::size_t bytes, const Launch& on) {
  if (const auto* integer = std::get_if<Extent>(&argument.value)) return on[*integer];
  if (const auto* real = std::get_if<Scalar>(&argument.value))
    return bytes == 4 ? std::bit_cast<std::uint32_t>(on[*real])
                      : std::bit_cast<std::uint64_t>(on.scalars[real->index()]);
  const auto* tensor = std::get_if<TensorHandle>(&argument.value);
  return std::bit_cast<std::uint64_t>(tensor != nullptr ? on.pointers[tensor->index()]
                                                        : on.workspace);
}

}  // namespace

KernelFile::KernelFile(std::string name, std::string image)
    : name_(std::move(name)), image_(std::move(image)) {}

// What `emu` refuses is tried again in each call, which then ends with the reason.
cudaError_t KernelFile::load() {
  if (library_ != nullptr) return cudaSuccess;
  return cudaLibraryLoadData(&library_, image_.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

cudaError_t KernelFile::find(const std::string& name) {
  if (kernels_.contains(name)) return cudaSuccess;
  Kernel kernel;
  cudaFuncAttributes attributes{};
  cudaError_t status = load();
  if (status == cudaSuccess) status = cudaLibraryGetKernel(&kernel.handle, library_, name.c_str());
  // A card may put off loading until here.
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, kernel.handle);
  for (std::size_t offset = 0, bytes = 0;
       status == cudaSuccess && cudaFuncGetParamInfo(kernel.handle, kernel.parameter_bytes.size(),
                                                     &offset, &bytes) == cudaSuccess;)
    kernel.parameter_bytes.push_back(bytes);
  cudaGetLastError();
  if (status == cudaSuccess) kernels_[name] = std::move(kernel);
  return status;
}

bool KernelFile::has(const KernelCall& call) {
  const cudaError_t status = find(call.name);
  if (status == cudaErrorSymbolNotFound) return false;
  if (status == cudaSuccess || status == cudaErrorNotSupported) return true;
  const std::string message =
      fmt::format("{}: the device cannot load it: {}", name_, cudaGetErrorString(status));
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion)
    throw CannotCheck(message);
  throw InputError(message);
}

int KernelFile::launch(const Contract& contract, const Launch& on) {
  const KernelCall& call = contract.spec().kernel.value();
  if (const cudaError_t status = find(call.name); status != cudaSuccess) return status;
  const auto& [handle, widths] = kernels_.at(call.name);
  if (widths.size() != call.arguments.size())
    throw MistakeIn(contract.name(), fmt::format("its kernel takes {} arguments, and is given {}",
                                                 widths.size(), call.arguments.size()));
  std::vector<std::uint64_t> values(widths.size());
  std::vector<void*> addresses;
  for (std::size_t k = 0; k < widths.size(); ++k) {
    const KernelArgument& argument = call.arguments[k];
    if (!can_be(argument, widths[k]))
      throw MistakeIn(contract.name(),
                      fmt::format("its kernel's parameter {} has {} bytes, unlike its argument",
                                  k + 1, widths[k]));
    const auto* integer = std::get_if<Extent>(&argument.value);
    if (integer != nullptr && !fits(on[*integer], widths[k])) {
      interposer::CallRecord::note_rejection(
          fmt::format("{} = {} does not fit the {} bytes of parameter {}", integer->text(),
                      on[*integer], widths[k], k + 1));
      return cudaErrorInvalidValue;
    }
    values[k] = bits_of(argument, widths[k], on);
    addresses.push_back(&values[k]);
  }
  const dim3 grid = axes_of(call.grid, on);
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return cudaSuccess;
  const int shared_bytes =
      static_cast<int>(std::clamp<std::int64_t>(on[call.shared_bytes], 0, INT_MAX));
  if (shared_bytes > 0) {
    const cudaError_t status =
        cudaFuncSetAttribute(handle, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    if (status != cudaSuccess) return status;
  }
  return cudaLaunchKernel(static_cast<const void*>(handle), grid, axes_of(call.block, on),
                          addresses.data(), shared_bytes, on.stream);
}

}  // namespace warpcheck::device
