#pragma once

// A case is plain data: named buffers, the steps to take on them, and claims about the result.

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "warpcheck/handles.hpp"

namespace warpcheck {

class Contract;

using Bytes = std::vector<std::byte>;

struct Buffer {
  /// Where a GPU puts it. The emulator checks every access wherever it lies.
  enum class Placement { padded, against_end, against_start, pinned_host };

  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  Bytes data;
  /// If set there is no `data`: the buffer counts as uninitialised, and every byte has this value.
  std::optional<std::uint8_t> poison;
  Placement placement = Placement::padded;
  /// Bytes past a 256-byte boundary; or, `against_end`, short of the unmapped page.
  std::int64_t misalignment = 0;

  std::size_t byte_count() const { return bytes_for(dtype, element_count(shape)); }
  Bytes contents() const { return poison ? Bytes(byte_count(), std::byte{*poison}) : data; }
  bool operator==(const Buffer&) const = default;
};

/// Some elements of a buffer. The default view is a null pointer.
struct View {
  int buffer = -1;
  std::int64_t offset = 0;
  Shape shape, strides;

  static View dense(int buffer, Shape shape, std::int64_t offset = 0);
  bool is_null() const { return buffer < 0; }
  std::int64_t count() const { return element_count(shape); }
  /// `length` slices from `first` along an axis.
  View slice(int axis, std::int64_t first, std::int64_t length = 1) const;
  /// The position in the buffer of the k-th element, in row-major order.
  std::int64_t position(std::int64_t k) const;
  bool is_dense() const;
  bool operator==(const View&) const = default;

  /// Calls `visit(k, position(k))` for each element.
  template <typename Visit>
  void for_each(Visit visit) const {
    const std::int64_t total = count();
    const bool dense = is_dense();
    const std::int64_t run = dense ? total : shape.back(), step = dense ? 1 : strides.back();
    for (std::int64_t k = 0; k < total; k += run) {
      const std::int64_t start = position(k);
      for (std::int64_t j = 0; j < run; ++j) visit(k + j, start + j * step);
    }
  }
};

/// Where a tensor argument points. A buffer below 0 is a null pointer.
struct Pointer {
  int buffer = -1;
  std::int64_t offset = 0;  ///< In elements.
  bool operator==(const Pointer&) const = default;
};

struct Call {
  std::string op;
  Arguments arguments;
  std::vector<Pointer> pointers;  ///< In the order of the contract.
  std::uint8_t workspace_poison = 0xff;

  /// The implementation lacks this operator, so its outputs were filled in from the reference.
  bool simulated = false;

  /// The contract of `op`. A call that was put together without it means the default catalogue.
  const Contract* declared_by = nullptr;

  const Contract& contract() const;
  bool operator==(const Call& other) const;
};

/// Calls on the device. Captured ones go into one graph, which equal steps replay.
struct DeviceStep {
  std::vector<Call> calls;
  bool captured = false;
  std::uint64_t schedule = 0;  ///< Seeds the emulator's order of blocks and warps; 0 is in order.
  bool operator==(const DeviceStep&) const = default;
};

/// Arithmetic between calls, element by element: to = factor·from, to += factor·from, and so on.
struct HostStep {
  enum class Operation { copy, add, multiply, divide };
  Operation operation = Operation::copy;
  View to, from;
  double factor = 1;

  template <typename S>
  S combine(const S& target, const S& source) const {
    const S scaled = factor == 1 ? source : S(factor) * source;
    if (operation == Operation::add) return target + scaled;
    if (operation == Operation::multiply) return target * scaled;
    return operation == Operation::divide ? target / scaled : scaled;
  }
  bool operator==(const HostStep&) const = default;
};

using Step = std::variant<DeviceStep, HostStep>;

/// What must hold after the last step.
struct Claim {
  enum class Kind {
    same_bits,       ///< left and right
    equal,           ///< left and right, within the bounds of the two sides
    within,          ///< low ≤ left ≤ high
    near_reference,  ///< |left − reference| ≤ high
    distributed,     ///< left follows the points (x, chance of at most x) in right
    independent,     ///< left and right, at any shift; each is at most low with the chance high
    unbiased,        ///< left is right, rounded with no bias
  };
  Kind kind = Kind::same_bits;
  std::string text;
  View left, right;
  double low = 0, high = 0;
  bool operator==(const Claim&) const = default;
};

/// Makes a case of one call huge. On the device `size` has the value `extent`, and the slices that
/// the case holds lie at `positions`; they alone are judged.
struct Stretch {
  int size = 0;
  std::int64_t extent = 0;
  std::vector<std::int64_t> positions;
  bool operator==(const Stretch&) const = default;
};

/// What is examined, beyond faults, statuses and changes outside the outputs.
struct Checks {
  bool values = true;        ///< Each call against its reference.
  bool races = false;        ///< On `emu`: races, barriers and uninitialised memory.
  bool stream = false;       ///< The record of runtime calls.
  bool gradient = false;     ///< The case was built by `Script::differentiate`.
  bool launch_only = false;  ///< Launches must be accepted, and are not run.
  bool operator==(const Checks&) const = default;
};

struct Case {
  std::string op, property;
  std::string title;  ///< Of the relation or scenario, or how the case was made.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Claim> claims;
  std::optional<Stretch> stretch;
  Checks checks;

  /// That of `op`, in the catalogue of the case's calls.
  const Contract& contract() const;
  /// Every call, in order.
  std::vector<const Call*> calls() const;
  /// The first call of the case's own operator, or else the first of all.
  const Call& main_call() const;
  bool operator==(const Case&) const = default;
};

/// The contents of a case's buffers at one moment.
using Memory = std::vector<Bytes>;
Memory initial_memory(const Case& test);
void apply(const HostStep& step, const std::vector<Buffer>& buffers, Memory& memory);

}  // namespace warpcheck
