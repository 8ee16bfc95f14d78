#pragma once

#include <type_traits>

// Code that is compiled for several vector units, and chosen at run time. Nothing is contracted or
// reordered, so every unit gives the same bits.
namespace warpcheck {

enum class VectorUnit { baseline, avx2, avx512 };

// A function with one of these, and all that it calls, needs that unit.
#if defined(__x86_64__)
#define WARPCHECK_AVX2 [[gnu::target("avx2,fma,bmi,bmi2,popcnt"), gnu::flatten]]
#define WARPCHECK_AVX512 \
  [[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,bmi,bmi2"), gnu::flatten]]
#else
#define WARPCHECK_AVX2 [[gnu::flatten]]
#define WARPCHECK_AVX512 [[gnu::flatten]]
#endif

/// Whether this processor can run code for that unit. Off x86, `avx2` stands for its own vectors.
inline bool host_has(VectorUnit unit) {
#if defined(__x86_64__)
  if (unit == VectorUnit::avx512) {
    return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512bw");
  }
  return unit == VectorUnit::baseline ||
         (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
          __builtin_cpu_supports("bmi2"));
#else
  return unit != VectorUnit::avx512;
#endif
}

/// The doubles in a vector.
template <int kDoubles>
using VectorWidth = std::integral_constant<int, kDoubles>;

namespace detail {
template <typename Loop>
WARPCHECK_AVX512 void with_avx512(const Loop& loop) {
  loop(VectorWidth<8>());
}

template <typename Loop>
WARPCHECK_AVX2 void with_avx2(const Loop& loop) {
  loop(VectorWidth<4>());
}

template <typename Loop>
[[gnu::flatten]] void with_baseline(const Loop& loop) {
  loop(VectorWidth<2>());
}
}  // namespace detail

/// Calls `loop(width)`, compiled for the widest vectors of this processor.
template <typename Loop>
void vectorised(const Loop& loop) {
  if (host_has(VectorUnit::avx512)) return detail::with_avx512(loop);
  if (host_has(VectorUnit::avx2)) return detail::with_avx2(loop);
  detail::with_baseline(loop);
}

}  // namespace warpcheck
