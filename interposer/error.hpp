#pragma once

#include <driver_types.h>

#include <cstdint>

namespace warpcheck::interposer {

/// Ends a call with one of CUDA's errors. What `emu` lacks throws emu::Unsupported instead.
struct Error {
  cudaError_t code;
};

inline void require(bool holds, cudaError_t code = cudaErrorInvalidValue) {
  if (!holds) throw Error{code};
}

/// Stores a call's result.
template <typename Result>
void put(Result* result, auto value) {
  require(result != nullptr);
  *result = (Result)value;  // NOLINT(performance-no-int-to-ptr): each API has its own types.
}

/// For a result that the caller need not ask for.
void put_if_asked(auto* result, auto value) {
  if (result != nullptr) put(result, value);
}

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uint64_t>(pointer);
}

inline void* pointer_to(std::uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace warpcheck::interposer
