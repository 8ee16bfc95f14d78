#include "warpcheck/case.hpp"

#include <algorithm>
#include <bit>

#include "warpcheck/contract.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {

View View::dense(int buffer, Shape shape, std::int64_t offset) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = element_count({strides[axis], shape[axis]});
  return {buffer, offset, std::move(shape), std::move(strides)};
}

View View::slice(int axis, std::int64_t first, std::int64_t length) const {
  if (axis < 0 || axis >= std::ssize(shape) || first < 0 || length < 0 ||
      first + length > shape[axis]) {
    throw ContractError("a slice lies outside a tensor of shape " + to_string(shape));
  }
  View part = *this;
  part.offset += first * strides[axis];
  part.shape[axis] = length;
  return part;
}

std::int64_t View::position(std::int64_t k) const {
  std::int64_t position = offset;
  for (std::size_t axis = shape.size(); axis-- > 0 && k != 0; k /= shape[axis]) {
    position += k % shape[axis] * strides[axis];
  }
  return position;
}

bool View::is_dense() const {
  std::int64_t packed = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] > 1 && strides[axis] != packed) return count() == 0;
    if (__builtin_mul_overflow(packed, shape[axis], &packed)) return true;  // No memory holds it.
  }
  return true;
}

const Contract& Call::contract() const {
  return declared_by != nullptr ? declared_by->related(op) : find_contract(op);
}

bool Call::operator==(const Call& other) const {
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  return op == other.op && arguments.sizes == other.arguments.sizes &&
         std::ranges::equal(arguments.scalars, other.arguments.scalars, {}, bits, bits) &&
         pointers == other.pointers && workspace_poison == other.workspace_poison &&
         simulated == other.simulated;
}

const Contract& Case::contract() const {
  for (const Step& step : steps) {
    const auto* device = std::get_if<DeviceStep>(&step);
    if (device != nullptr && !device->calls.empty()) return device->calls[0].contract().related(op);
  }
  return find_contract(op);
}

std::vector<const Call*> Case::calls() const {
  std::vector<const Call*> all;
  for (const Step& step : steps) {
    if (const auto* device = std::get_if<DeviceStep>(&step)) {
      for (const Call& call : device->calls) all.push_back(&call);
    }
  }
  return all;
}

const Call& Case::main_call() const {
  const std::vector<const Call*> all = calls();
  if (all.empty()) throw ContractError("'" + title + "' makes no call");
  const auto own = std::ranges::find(all, op, &Call::op);
  return own == all.end() ? *all.front() : **own;
}

Memory initial_memory(const Case& test) {
  Memory memory;
  memory.reserve(test.buffers.size());
  // Nothing runs in a launch-only case, whose buffers may be far larger than the host's memory.
  for (const Buffer& buffer : test.buffers)
    memory.push_back(test.checks.launch_only ? Bytes() : buffer.contents());
  return memory;
}

void apply(const HostStep& step, const std::vector<Buffer>& buffers, Memory& memory) {
  const DType to_type = buffers[step.to.buffer].dtype, from_type = buffers[step.from.buffer].dtype;
  std::byte* to = memory[step.to.buffer].data();
  const std::byte* from = memory[step.from.buffer].data();
  const bool moves_bits =
      step.operation == HostStep::Operation::copy && to_type == from_type && step.factor == 1;
  const bool from_dense = step.from.is_dense();
  step.to.for_each([&](std::int64_t k, std::int64_t position) {
    const std::int64_t source = from_dense ? step.from.offset + k : step.from.position(k);
    if (moves_bits) {
      store_bits(to_type, to, position, load_bits(from_type, from, source));
    } else {
      store_real(
          to_type, to, position,
          step.combine(load_real(to_type, to, position), load_real(from_type, from, source)));
    }
  });
}

}  // namespace warpcheck
