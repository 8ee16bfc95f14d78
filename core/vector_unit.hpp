#pragma once

#include <type_traits>

// Compiles a loop once for each width of vector, and picks at run time. Nothing is contracted or
// reordered, so every width gives the same bits.
namespace warpcheck {

/// The doubles in a vector.
template <int kDoubles>
using VectorWidth = std::integral_constant<int, kDoubles>;

namespace detail {
#if defined(__x86_64__)
template <typename Loop>
[[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,bmi,bmi2"), gnu::flatten]] void with_avx512(
    const Loop& loop) {
  loop(VectorWidth<8>());
}

template <typename Loop>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] void with_avx2(const Loop& loop) {
  loop(VectorWidth<4>());
}
#endif

template <typename Loop>
[[gnu::flatten]] void with_any_unit(const Loop& loop) {
  loop(VectorWidth<2>());
}
}  // namespace detail

/// Calls `loop(width)`, with all that it calls compiled for the widest vectors of this processor.
template <typename Loop>
void vectorised(const Loop& loop) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    return detail::with_avx512(loop);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    return detail::with_avx2(loop);
#endif
  detail::with_any_unit(loop);
}

}  // namespace warpcheck
