// From an operator's `validate` and `enqueue` to its two C entry points.
#pragma once

#include <initializer_list>

#include "queue.cuh"
#include "warpcheck/kernels.h"

namespace warpcheck::kernels {

// Templates must name these types: there nvcc mistranslates a bare braced list of arguments.
using Shape = std::initializer_list<int64_t>;
using Pointers = std::initializer_list<const void*>;

/// More elements than any address space holds, and few enough that byte counts cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 56;

/// The elements of a tensor, or -1 if a size is negative or they exceed kMaxElements.
constexpr int64_t element_count(Shape shape) {
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) return -1;
    empty = empty || size == 0;
  }
  if (empty) return 0;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size > kMaxElements / count) return -1;
    count *= size;
  }
  return count;
}

/// The verdict on a call's arguments. Pointers are judged apart from sizes and scalars, because a
/// caller may ask for the workspace size before it has allocated its tensors.
class Validation {
 public:
  Validation& require(bool constraint) {
    sizes_valid_ = sizes_valid_ && constraint;
    return *this;
  }

  /// Tensors of one shape. They may be null only if it is empty.
  Validation& tensors(Pointers pointers, Shape shape) {
    const int64_t count = element_count(shape);
    for (const void* pointer : pointers) {
      pointers_valid_ = pointers_valid_ && (pointer != nullptr || count == 0);
    }
    return require(count >= 0);
  }

  bool sizes_valid() const { return sizes_valid_; }
  bool valid() const { return sizes_valid_ && pointers_valid_; }

 private:
  bool sizes_valid_ = true;
  bool pointers_valid_ = true;
};

/// False for NaN.
constexpr bool is_finite(float value) { return value - value == 0.0f; }

template <typename Args>
struct Operator {
  Validation (*validate)(const Args&);
  void (*enqueue)(Queue&, const Args&);

  size_t workspace_bytes(const Args* args) const {
    if (args == nullptr || !validate(*args).sizes_valid()) return 0;
    Queue measure;
    enqueue(measure, *args);
    return measure.scratch_bytes();
  }

  cudaError_t call(const Args* args, void* workspace, cudaStream_t stream) const {
    if (args == nullptr || !validate(*args).valid()) return cudaErrorInvalidValue;
    if (workspace == nullptr && workspace_bytes(args) > 0) return cudaErrorInvalidValue;
    Queue queue(workspace, stream);
    enqueue(queue, *args);
    return queue.status();
  }
};

}  // namespace warpcheck::kernels

/// Defines wc_NAME and wc_NAME_workspace from the overloads of `validate` and `enqueue` that take
/// wc_NAME_args. Use it at global scope.
#define WC_DEFINE_OPERATOR(name)                                                              \
  static constexpr warpcheck::kernels::Operator<wc_##name##_args> name##_operator{            \
      warpcheck::kernels::validate, warpcheck::kernels::enqueue};                             \
  size_t wc_##name##_workspace(const wc_##name##_args* args) {                                \
    return name##_operator.workspace_bytes(args);                                             \
  }                                                                                           \
  cudaError_t wc_##name(const wc_##name##_args* args, void* workspace, cudaStream_t stream) { \
    return name##_operator.call(args, workspace, stream);                                     \
  }
