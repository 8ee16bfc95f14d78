// A script's tensors, steps and claims.

#include "warpcheck/script.hpp"

#include <fmt/core.h>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {

View Invocation::operator[](std::string_view tensor) const {
  const int index = contract->find_tensor(tensor);
  if (index < 0)
    throw ContractError(fmt::format("'{}' has no tensor '{}'", contract->name(), tensor));
  return contract->view(call, index);
}

Script::Script(const Contract& contract, Recipe recipe, Available available)
    : contract_(contract), recipe_(std::move(recipe)), available_(std::move(available)) {
  case_.op = contract.name();
}

std::int64_t Script::choose(std::int64_t count) {
  const std::size_t turn = choices_used_++;
  return count <= 0 || recipe_.choices.empty()
             ? 0
             : recipe_.choices[turn % recipe_.choices.size()] % count;
}

int Script::add_buffer(Buffer buffer) {
  if (is_packed(buffer.dtype) && (buffer.shape.empty() || buffer.shape.back() % 2 != 0)) {
    throw ContractError(fmt::format(
        "two elements of '{}' share a byte, so its last axis needs .multiple_of(2)", buffer.name));
  }
  buffer.name = buffer.name.substr(0, buffer.name.find('.'));
  if (const int uses = ++names_used_[buffer.name]; uses > 1)
    buffer.name += fmt::format(".{}", uses);
  case_.buffers.push_back(std::move(buffer));
  return static_cast<int>(case_.buffers.size()) - 1;
}

View Script::tensor(std::string name, DType dtype, Shape shape,
                    const std::function<double(std::int64_t)>& element) {
  Buffer buffer{std::move(name), dtype, shape};
  buffer.data.resize(buffer.byte_count());
  const std::int64_t count = element_count(shape);
  for (std::int64_t k = 0; k < count; ++k) store_real(dtype, buffer.data.data(), k, element(k));
  return View::dense(add_buffer(std::move(buffer)), std::move(shape));
}

View Script::constant(std::string name, Shape shape, double value, DType dtype) {
  return tensor(std::move(name), dtype, std::move(shape), [value](std::int64_t) { return value; });
}

View Script::uniform(std::string name, Shape shape, double limit) {
  Random random = Random(recipe_.seed).at(name).at(case_.buffers.size());
  return tensor(std::move(name), DType::f32, std::move(shape),
                [&](std::int64_t) { return random.uniform(-limit, limit); });
}

View Script::blank(std::string name, DType dtype, Shape shape) {
  // All ones is NaN in every real type, but as an integer it is −1, which outputs often hold.
  const int index = add_buffer({std::move(name), dtype, shape, {}, is_real(dtype) ? 0xff : 0xa5});
  return View::dense(index, std::move(shape));
}

View Script::clone(const View& view) {
  View copy = view;
  if (!view.is_null()) copy.buffer = add_buffer(buffer(view));
  return copy;
}

void Script::run(const Invocation& invocation, std::uint64_t schedule) {
  if (available_ && !invocation.call.simulated && !available_(invocation.call.op))
    throw MissingOperator(invocation.call.op);
  case_.steps.emplace_back(DeviceStep{{invocation.call}, false, schedule});
}

void Script::replay(const std::vector<Invocation>& graph) {
  DeviceStep step{.captured = true};
  for (const Invocation& invocation : graph) {
    if (available_ && !available_(invocation.call.op)) throw MissingOperator(invocation.call.op);
    step.calls.push_back(invocation.call);
  }
  case_.steps.emplace_back(std::move(step));
}

Invocation Script::call(std::string_view op, const std::vector<Given>& given) {
  Invocation invocation = draft(op, given);
  run(invocation);
  return invocation;
}

View Script::snapshot(const View& view) {
  if (view.is_null()) return view;
  View copy = blank(buffer(view).name, buffer(view).dtype, view.shape);
  assign(copy, view);
  return copy;
}

void Script::host(HostStep::Operation operation, const View& to, const View& from, double factor) {
  if (to.count() != from.count()) {
    throw ContractError(
        fmt::format("cannot combine shapes {} and {}", to_string(to.shape), to_string(from.shape)));
  }
  if (to.count() != 0 && !to.is_null() && !from.is_null())
    case_.steps.emplace_back(HostStep{operation, to, from, factor});
}

void Script::claim(Claim claim) {
  const bool compares = claim.kind == Claim::Kind::same_bits || claim.kind == Claim::Kind::equal ||
                        claim.kind == Claim::Kind::unbiased;
  if (claim.left.is_null() || claim.left.count() == 0 || (compares && claim.right.is_null()))
    return;
  if (compares && claim.left.count() != claim.right.count()) {
    throw ContractError(fmt::format("'{}' compares shapes {} and {}", claim.text,
                                    to_string(claim.left.shape), to_string(claim.right.shape)));
  }
  case_.claims.push_back(std::move(claim));
}

void Script::expect_same_bits(const View& left, const View& right, std::string text) {
  claim({Claim::Kind::same_bits, std::move(text), left, right});
}

void Script::expect_same_bits(const Invocation& left, const Invocation& right,
                              const std::string& text) {
  for (const TensorSpec& tensor : left.contract->spec().tensors) {
    if (tensor.is_written() && !tensor.nondeterministic)
      expect_same_bits(left[tensor.name], right[tensor.name], text);
  }
}

void Script::expect_equal(const View& left, const View& right, std::string text) {
  claim({Claim::Kind::equal, std::move(text), left, right});
}

void Script::expect_equal(const View& left, double value, std::string text) {
  expect_equal(left, constant("expected", left.shape, value, DType::f64), std::move(text));
}

void Script::expect_within(const View& view, double low, double high, std::string text) {
  claim({Claim::Kind::within, std::move(text), view, {}, low, high});
}

void Script::expect_near_reference(const View& view, double distance, std::string text) {
  claim({Claim::Kind::near_reference, std::move(text), view, {}, 0, distance});
}

void Script::misalign(const Invocation& invocation) {
  const auto& tensors = invocation.contract->spec().tensors;
  // One pointer alone finds a kernel that tests one pointer's alignment and assumes another's.
  const std::int64_t alone = choose(std::ssize(tensors) * 3 / 2 + 1);
  for (int i = 0; i < std::ssize(tensors); ++i) {
    const std::int64_t step =
        std::max<std::int64_t>(tensors[i].alignment, size_of(tensors[i].dtype));
    const std::int64_t steps = i == alone ? 1 + choose(7) : choose(8);
    const int index = invocation.call.pointers[i].buffer;
    if (index >= 0 && (i == alone || alone >= std::ssize(tensors)))
      case_.buffers[index].misalignment = steps * step % 256;
  }
}

double Draft::get(const TensorHandle& tensor, std::int64_t element) const {
  const View view = invocation_.contract->view(invocation_.call, tensor.index());
  if (view.is_null() || script_.buffer(view).poison) return NAN;
  if (element < 0 || element >= view.count())
    throw ContractError(fmt::format("prepare reads outside '{}'", tensor.spec().name));
  return load_real(tensor.spec().dtype, script_.buffer(view).data.data(), view.position(element));
}

template <typename Next>
void Draft::write(const TensorHandle& tensor, std::int64_t first, std::int64_t count, Next next) {
  if (!generated_[tensor.index() < 0 ? tensor.spec().records : tensor.index()]) return;
  const View view = invocation_.contract->view(invocation_.call, tensor.index());
  if (first < 0 || first + count > view.count())
    throw ContractError(fmt::format("prepare writes outside '{}'", tensor.spec().name));
  std::byte* data = script_.buffer(view).data.data();
  const bool dense = view.is_dense();
  for (std::int64_t k = first; k < first + count; ++k)
    store_real(tensor.spec().dtype, data, dense ? view.offset + k : view.position(k), next());
}

void Draft::fill(const TensorHandle& tensor, std::int64_t first, std::int64_t count, double value) {
  write(tensor, first, count, [value] { return value; });
}

void Draft::poison(const TensorHandle& tensor, std::int64_t first, std::int64_t count) {
  write(tensor, first, count, [this] { return random.nan(); });
}

}  // namespace warpcheck
