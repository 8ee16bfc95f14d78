#pragma once

#include <map>
#include <string>
#include <vector>

#include "warpcheck/contract.hpp"

namespace warpcheck::device {

/// The launchers under test: those that contracts bring, and the `wc_*` entry points of a library.
class Implementation {
 public:
  /// Throws InputError if the library cannot be loaded.
  explicit Implementation(const std::string& library);

  /// Looks up the catalogue's entry points, and names the operators that can then be called. Throws
  /// InputError if the library has none.
  std::vector<std::string> find_operators(const Catalogue& catalogue);
  const std::string& library() const { return library_; }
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

  const EntryPoints& entry_points(const Contract& contract) const;
  /// Lays out wc_NAME_args.
  const void* pack(const Contract& contract, const Launch& launch);

  std::string library_;
  void* handle_ = nullptr;
  bool has_static_runtime_ = false;
  std::map<std::string, EntryPoints> entry_points_;
  Bytes packed_;
};

}  // namespace warpcheck::device
