// A fault is a launcher built from the plain implementation's parts, with one thing wrong. Each
// library exports one of them under its operator's name: see exports.c.in and table.cmake.
#pragma once

#include "tests/plain/common.cuh"

/// Opens a whole entry point, for a fault in what is accepted or returned.
#define FAULTY_ENTRY(name, op)                                                      \
  extern "C" size_t faulty_##name##_workspace(const wc_##op##_args* args) {         \
    return plain::workspace_bytes(args);                                            \
  }                                                                                 \
  extern "C" cudaError_t faulty_##name(const wc_##op##_args* args, void* workspace, \
                                       cudaStream_t stream)

/// Opens a launcher that gets only valid calls, as `p`, `scratch` and `stream`.
#define FAULT(name, op)                                                          \
  void name(const wc_##op##_args&, float*, cudaStream_t);                        \
  FAULTY_ENTRY(name, op) { return plain::enter(args, workspace, stream, name); } \
  void name(const wc_##op##_args& p, [[maybe_unused]] float* scratch, cudaStream_t stream)

/// Offers the plain operator as a partner, for a relation or a gradient check.
#define CORRECT(op) \
  FAULTY_ENTRY(correct_##op, op) { return plain::enter(args, workspace, stream); }

namespace faulty {

using namespace plain;

/// A load that the compiler must keep, whatever becomes of the value.
__device__ inline float load(const float* address) {
  return *static_cast<const volatile float*>(address);
}

/// What is left of x after a stay in a float16.
__device__ inline float through_half(float x) {
  asm("{ .reg .b16 half; cvt.rn.f16.f32 half, %0; cvt.f32.f16 %0, half; }" : "+f"(x));
  return x;
}

}  // namespace faulty
