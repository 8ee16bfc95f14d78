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
  std::vector<std::int64_t> only = {};  ///< In ascending order; empty for any.
};

struct ScalarSpec {
  std::string name;
  std::vector<double> favoured;
  std::optional<std::pair<double, double>> range;  ///< To draw from.
  std::optional<std::pair<double, double>> valid;  ///< Both ends included.
  DType dtype = DType::f32;
};

/// The values that a tensor is filled with.
struct Domain {
  /// How the integers of a tensor depend on each other.
  enum class Structure { none, offsets, parts, permutation, distinct };

  std::optional<std::pair<double, double>> ordinary;
  std::optional<std::pair<double, double>> magnitudes;
  double least = -INFINITY, most = INFINITY;  ///< A precondition, which no generator breaks.
  bool finite = false;
  std::vector<double> favoured;
  std::optional<Extent> fan_in, indexes;
  bool strays = false;
  double neutral = 0;
  Structure structure = Structure::none;
  std::optional<Extent> total = {};  ///< Of offsets or parts.
  bool never_nan = false;
};

/// An allowance beyond the derived bound: absolute + relative·|expected|.
struct Tolerance {
  double relative = 0, absolute = 0;
  std::string reason;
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
  bool unstable = false, partly_written = false, on_host = false;
  Conversion conversion = {};
  std::optional<Tolerance> tolerance = {};
  bool holds_records = false;
  /// For a field: the tensor that holds its records, and where in a record it starts.
  int records = -1;
  std::int64_t byte_offset = 0;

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
  Size one_of(std::vector<std::int64_t> values) const;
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

/// A double argument.
class DoubleScalar : public Scalar {
 public:
  explicit DoubleScalar(const Scalar& scalar) : Scalar(scalar) {}

  DoubleScalar favour(std::vector<double> values) const {
    return DoubleScalar(Scalar::favour(std::move(values)));
  }
  DoubleScalar values(double low, double high) const {
    return DoubleScalar(Scalar::values(low, high));
  }
  DoubleScalar valid(double least, double most) const {
    return DoubleScalar(Scalar::valid(least, most));
  }
};

/// A tensor, or with an index below 0 a field of one.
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
    spec().domain.never_nan = true;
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

  /// Integers from 0 to `most`, both included.
  Tensor lengths(const Extent& most) const { return indexes(most + 1); }
  /// Each row rises from 0 to `total`, and may stand still: where the parts of a ragged batch
  /// start.
  Tensor offsets(const Extent& total) const {
    return spec().domain.total = total, structured(Domain::Structure::offsets);
  }
  /// Each row adds up to `total`: the lengths of those parts.
  Tensor parts_of(const Extent& total) const {
    return spec().domain.total = total, structured(Domain::Structure::parts);
  }
  /// Each row holds each of its own positions once.
  Tensor permutation() const { return structured(Domain::Structure::permutation); }
  /// With `indexes`: none occurs twice, as in the page table of a cache that is written.
  Tensor distinct() const { return structured(Domain::Structure::distinct); }

  /// Rows lie `stride` elements apart. The gaps hold poison, and must keep it.
  Tensor row_stride(const Extent& stride) const { return set_row_stride(stride), *this; }
  Tensor strides(std::vector<Extent> strides) const {
    return set_strides(std::move(strides)), *this;
  }
  Tensor aligned(std::int64_t bytes) const { return spec().alignment = bytes, *this; }
  /// The pointer may be null.
  Tensor optional() const { return spec().optional = true, *this; }

  /// The launcher reads this input, so its pointer is to host memory.
  Tensor on_host() const { return spec().on_host = true, *this; }

  /// This output may be given the same pointer as `input`.
  Tensor may_be(const TensorHandle& input) const { return spec().may_be = input.index(), *this; }
  /// Its bits may differ between runs, as with float atomics. Its bound still holds.
  Tensor nondeterministic() const { return spec().nondeterministic = true, *this; }
  /// It lists the best of some keys; see `Evaluation::rank`.
  Tensor ranks() const { return spec().ranks = true, *this; }
  /// With `ranks`: equal keys may come in any order.
  Tensor unstable() const { return spec().unstable = true, *this; }
  /// The kernel need not write the elements that the reference does not set.
  Tensor partly_written() const { return spec().partly_written = true, *this; }

  /// How results become its type. By default they round to nearest even, and do not saturate.
  Tensor rounds(Rounding rounding) const { return spec().conversion.rounding = rounding, *this; }
  Tensor saturates() const { return spec().conversion.saturates = true, *this; }
  /// The last resort, for arithmetic that no reference or precision describes. Every report shows
  /// it.
  Tensor tolerance(Tolerance allowed) const { return spec().tolerance = std::move(allowed), *this; }

 private:
  Tensor structured(Domain::Structure structure) const {
    return spec().domain.structure = structure, *this;
  }
};

/// The sizes and scalars of one call.
struct Arguments {
  Sizes sizes;
  std::vector<double> scalars;

  std::int64_t operator[](const Extent& extent) const { return extent(sizes); }
  float operator[](const Scalar& scalar) const {
    return static_cast<float>(scalars[scalar.index()]);
  }
  double operator[](const DoubleScalar& scalar) const { return scalars[scalar.index()]; }
};

}  // namespace warpcheck
