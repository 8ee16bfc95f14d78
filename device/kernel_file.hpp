#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <string>
#include <vector>

#include "warpcheck/contract.hpp"

namespace warpcheck::device {

/// PTX or a cubin, whose kernels are launched as their contracts say.
class KernelFile {
 public:
  KernelFile(std::string name, std::string image);

  /// Throws InputError if the device finds the file invalid, and CannotCheck if it suits another.
  bool has(const KernelCall& call);
  /// Returns a cudaError_t. Throws ContractError if the arguments do not suit the kernel.
  int launch(const Contract& contract, const Launch& on);

 private:
  struct Kernel {
    cudaKernel_t handle = nullptr;
    std::vector<std::size_t> parameter_bytes;
  };

  cudaError_t load();
  cudaError_t find(const std::string& name);

  std::string name_, image_;
  cudaLibrary_t library_ = nullptr;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace warpcheck::device
