#pragma once

// What a contract knows of its sizes, scalars and tensors, and the handles that refine them.

#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "warpcheck/dtype.hpp"
#include "warpcheck/extent.hpp"

namespace warpcheck {

inline constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

struct SizeSpec {
  /// How a huge case may be cut down to a few slices along this size.
  enum class Slicing { none, independent, looked_up };

  std::string name;
  bool is_parameter = false;  ///< An integer that is no tensor's extent.
  Extent least = 0;
  std::optional<Extent> most, multiple_of;
  std::int64_t core_least = 0, core_most = kUnbounded, core_multiple = 1;
  std::vector<std::int64_t> tiles, favoured;
  Slicing slicing = Slicing::none;
};

struct ScalarSpec {
  std::string name;
  std::vector<double> favoured;
  std::optional<std::pair<double, double>> range;  ///< To draw from.
  std::optional<std::pair<double, double>> valid;  ///< Both ends included.
};

/// The values that a tensor is filled with.
struct Domain {
  std::optional<std::pair<double, double>> ordinary;
  std::optional<std::pair<double, double>> magnitudes;
  double least = -INFINITY, most = INFINITY;  ///< A precondition, which no generator breaks.
  bool finite = false;
  std::vector<double> favoured;
  std::optional<Extent> fan_in, indexes;
  bool strays = false;
  double neutral = 0;
};

struct TensorSpec {
  enum class Role { input, inout, output };

  std::string name;
  DType dtype;
  Role role;
  std::vector<Extent> shape;
  std::vector<Extent> strides;  ///< Empty when dense.
  std::vector<Extent> storage;  ///< The shape in memory, padding included.
  Domain domain;
  std::int64_t alignment = 0;  ///< In bytes, where an element's is not enough.
  int may_be = -1;             ///< The input that this output may overlap exactly.
  bool optional = false, nondeterministic = false, ranks = false;

  bool is_read() const { return role != Role::output; }
  bool is_written() const { return role != Role::input; }
  bool is_real_input() const { return is_read() && is_real(dtype); }
};

/// An integer argument. Its value is 0 or more until a constraint says otherwise.
class Size : public Extent {
 public:
  Size(SizeSpec& spec, int index) : Extent(index, spec.name), spec_(&spec), index_(index) {}
  int index() const { return index_; }

  Size at_least(const Extent& least) const;
  Size at_most(const Extent& most) const;
  Size below(const Extent& limit) const { return at_most(limit - 1); }
  Size multiple_of(const Extent& factor) const;
  /// The values that an implementation must accept. It may decline others.
  Size core(std::int64_t least, std::int64_t most = kUnbounded, std::int64_t multiple = 1) const;
  /// A tile of the kernel: the generator tries its multiples and their neighbours.
  Size tile(std::int64_t elements) const;
  Size favour(std::vector<std::int64_t> values) const;

  /// Slices along this size do not affect each other, so a huge case can be judged on a few.
  Size independent() const;
  /// As `independent`, but some outputs add the slices up. Slices of zeros must add nothing.
  Size summed() const { return independent(); }
  /// Slices along this size are only read through an index tensor.
  Size looked_up() const;

 private:
  SizeSpec* spec_;
  int index_;
};

/// A float argument.
class Scalar {
 public:
  Scalar(ScalarSpec& spec, int index) : spec_(&spec), index_(index) {}
  int index() const { return index_; }

  /// Values to try. A failure shrinks toward the first.
  Scalar favour(std::vector<double> values) const;
  Scalar values(double low, double high) const;
  /// A constraint, both ends included. NaN breaks it.
  Scalar valid(double least, double most) const;

 private:
  ScalarSpec* spec_;
  int index_;
};

class TensorHandle {
 public:
  TensorHandle(TensorSpec& spec, int index) : spec_(&spec), index_(index) {}
  int index() const { return index_; }
  TensorSpec& spec() const { return *spec_; }

 protected:
  void set_strides(std::vector<Extent> strides) const;
  void set_row_stride(const Extent& stride) const;

 private:
  TensorSpec* spec_;
  int index_;
};

/// A tensor argument. T is const for an input.
template <typename T>
class Tensor : public TensorHandle {
 public:
  using TensorHandle::TensorHandle;
  static constexpr bool kIsReal = is_real(dtype_of<std::remove_const_t<T>>());

  /// The ordinary range. Other classes of case go far beyond it.
  Tensor values(double low, double high) const {
    return spec().domain.ordinary = {low, high}, *this;
  }
  /// The range of sizes in cases that vary them widely.
  Tensor magnitudes(double smallest, double largest) const {
    return spec().domain.magnitudes = {smallest, largest}, *this;
  }
  /// Ordinary values shrink with 1/√terms, as weights do.
  Tensor fan_in(const Extent& terms) const { return spec().domain.fan_in = terms, *this; }
  Tensor favour(std::vector<double> values) const {
    return spec().domain.favoured = std::move(values), *this;
  }
  /// Preconditions.
  Tensor within(double least, double most) const {
    return spec().domain.least = least, spec().domain.most = most, *this;
  }
  Tensor finite() const { return spec().domain.finite = true, *this; }
  /// Integers in [0, limit).
  Tensor indexes(const Extent& limit) const { return spec().domain.indexes = limit, *this; }
  /// One more value that an index may hold, meaning "none".
  Tensor padding(std::int64_t value) const {
    return spec().domain.neutral = value, favour({static_cast<double>(value)});
  }
  /// An index may be any integer, in range or not.
  Tensor strays() const { return spec().domain.strays = true, padding(-1); }

  /// Rows lie `stride` elements apart. The gaps hold poison, and must keep it.
  Tensor row_stride(const Extent& stride) const { return set_row_stride(stride), *this; }
  Tensor strides(std::vector<Extent> strides) const {
    return set_strides(std::move(strides)), *this;
  }
  Tensor aligned(std::int64_t bytes) const { return spec().alignment = bytes, *this; }
  /// The pointer may be null.
  Tensor optional() const { return spec().optional = true, *this; }

  /// This output may be given the same pointer as `input`.
  Tensor may_be(const TensorHandle& input) const { return spec().may_be = input.index(), *this; }
  /// Its bits may differ between runs, as with float atomics. Its bound still holds.
  Tensor nondeterministic() const { return spec().nondeterministic = true, *this; }
  /// It lists the best of some keys; see `Evaluation::rank`.
  Tensor ranks() const { return spec().ranks = true, *this; }
};

/// The sizes and scalars of one call.
struct Arguments {
  Sizes sizes;
  std::vector<double> scalars;

  std::int64_t operator[](const Extent& extent) const { return extent(sizes); }
  float operator[](const Scalar& scalar) const {
    return static_cast<float>(scalars[scalar.index()]);
  }
};

}  // namespace warpcheck
