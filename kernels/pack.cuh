// Neighbouring elements that move in one access.
#pragma once

#include <cstring>

#include "grid.cuh"

namespace warpcheck::kernels {

constexpr int kPackBytes = 16;

/// Elements of T in the widest access.
template <typename T>
constexpr int kPackOf = kPackBytes / sizeof(T);

template <typename T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T element[kWidth];

  __device__ T& operator[](int index) { return element[index]; }
  __device__ const T& operator[](int index) const { return element[index]; }
};

using Float4 = Pack<float, 4>;

/// Whether the widest access may start at each pointer. Null counts as aligned.
template <typename... T>
__host__ __device__ bool pack_aligned(const T*... pointers) {
  return (reinterpret_cast<uintptr_t>(pointers) | ...) % kPackBytes == 0;
}

/// `source` is aligned to the whole pack.
template <int kWidth, typename T>
__device__ Pack<T, kWidth> load_pack(const T* source) {
  return *reinterpret_cast<const Pack<T, kWidth>*>(source);
}

/// `target` is in global memory and aligned to the whole pack.
template <int kWidth, typename T>
__device__ void store_pack(T* target, const Pack<T, kWidth>& pack) {
  if constexpr (sizeof(pack) == sizeof(uint4)) {
    // Spelled out, because the compiler often splits a plain assignment into four stores.
    uint4 words;
    memcpy(&words, &pack, sizeof(words));
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(__cvta_generic_to_global(target)), "r"(words.x), "r"(words.y), "r"(words.z),
                   "r"(words.w)
                 : "memory");
  } else {
    *reinterpret_cast<Pack<T, kWidth>*>(target) = pack;
  }
}

/// The first `count` floats at any address, then zeros. `count` may be negative or over four.
__device__ inline Float4 load_up_to_four(const float* source, int64_t count) {
  Float4 pack;
#pragma unroll
  for (int e = 0; e < 4; ++e) pack[e] = e < count ? source[e] : 0.0f;
  return pack;
}

/// Stores the first `count` floats at any address in global memory.
__device__ inline void store_up_to_four(float* target, const Float4& pack, int64_t count) {
  if (count >= 4 && pack_aligned(target)) return store_pack(target, pack);
#pragma unroll
  for (int e = 0; e < 4; ++e) {
    if (e < count) target[e] = pack[e];
  }
}

/// store_pack for data that will not be read soon, and so should leave the cache first.
__device__ inline void store_streaming(float* target, const Float4& pack) {
  asm volatile("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(__cvta_generic_to_global(target)), "f"(pack[0]), "f"(pack[1]), "f"(pack[2]),
                 "f"(pack[3])
               : "memory");
}

/// `target` is in shared memory and 16-byte aligned.
__device__ inline void store_shared(float* target, const Float4& pack) {
  *reinterpret_cast<Float4*>(target) = pack;
}

template <int kWidth>
__device__ void operator+=(Pack<float, kWidth>& sum, const Pack<float, kWidth>& term) {
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sum[i] += term[i];
}

__device__ inline void add_scaled(Float4& sum, float factor, const Float4& term) {
#pragma unroll
  for (int e = 0; e < 4; ++e) sum[e] = fmaf(factor, term[e], sum[e]);
}

}  // namespace warpcheck::kernels
