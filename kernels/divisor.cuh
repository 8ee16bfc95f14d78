// Division by a number that the host knows: a multiplication and a shift, where a 64-bit division
// would take about a hundred instructions.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace warpcheck::kernels {

struct Division {
  int64_t quotient;
  int64_t remainder;
};

/// Exact for every dividend in [0, 2^63), by the method of Granlund and Montgomery (1994).
class Divisor {
 public:
  Divisor() = default;

  /// 0 counts as 1, since an empty axis has no index to divide.
  explicit Divisor(int64_t value) : value_(value > 0 ? value : 1) {
    while (Wide{1} << shift_ < value_) ++shift_;
    multiplier_ = static_cast<uint64_t>(((Wide{1} << (63 + shift_)) - 1) / value_ + 1);
  }

  __host__ __device__ int64_t value() const { return value_; }

  __host__ __device__ Division divide(int64_t dividend) const {
    const uint64_t doubled = static_cast<uint64_t>(dividend) * 2;
#ifdef __CUDA_ARCH__
    const uint64_t high = __umul64hi(doubled, multiplier_);
#else
    const auto high = static_cast<uint64_t>(__uint128_t{doubled} * multiplier_ >> 64);
#endif
    const auto quotient = static_cast<int64_t>(high >> shift_);
    return {.quotient = quotient, .remainder = dividend - quotient * value_};
  }

 private:
  using Wide = __int128_t;

  int64_t value_ = 1;
  int shift_ = 0;
  uint64_t multiplier_ = uint64_t{1} << 63;
};

}  // namespace warpcheck::kernels
