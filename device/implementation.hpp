#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "device/kernel_file.hpp"
#include "warpcheck/contract.hpp"

namespace warpcheck::device {

/// What is under test: the launchers that contracts bring, the `wc_*` entry points of a library, or
/// the kernels of a PTX file or a cubin.
class Implementation {
 public:
  /// Throws InputError if the library cannot be loaded.
  explicit Implementation(const std::string& library);

  /// Looks up the catalogue's entry points, and names the operators that can then be called. Throws
  /// InputError if the library has none.
  std::vector<std::string> find_operators(const Catalogue& catalogue);
  const std::string& library() const { return library_; }
  bool is_kernel_file() const { return kernels_.has_value(); }
  /// Its kernels then never pass through the interposer.
  bool has_static_runtime() const { return has_static_runtime_; }

  std::size_t workspace_bytes(const Contract& contract, const Launch& launch);
  /// Returns a cudaError_t.
  int call(const Contract& contract, const Launch& launch);

 private:
  struct EntryPoints {
    int (*call)(const void*, void*, CUstream_st*);
    std::size_t (*workspace)(const void*);
  };

  std::vector<std::string> find_kernels(const Catalogue& catalogue);
  const EntryPoints& entry_points(const Contract& contract) const;
  /// Lays out wc_NAME_args.
  const void* pack(const Contract& contract, const Launch& launch);

  std::string library_;
  void* handle_ = nullptr;
  std::optional<KernelFile> kernels_;
  bool has_static_runtime_ = false;
  std::map<std::string, EntryPoints> entry_points_;
  Bytes packed_;
};

}  // namespace warpcheck::device
