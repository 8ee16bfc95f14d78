#include "warpcheck/evaluation.hpp"

namespace warpcheck {
namespace {

double settled(double x, bool /*decidable*/) { return x; }

/// A result as later calls find it: one number, no longer a sum that they could reach into.
Bounded settled(const Bounded& x, bool decidable) {
  return decidable ? x.closed() : Bounded(Bounded::Kind::undecidable, x.value());
}

Dual settled(const Dual& x, bool decidable) {
  // The derivative stays open: a backward pass may move the upstream gradient into that sum.
  return {settled(x.value, decidable), decidable ? x.tangent : settled(x.tangent, false)};
}

}  // namespace

template <typename S>
Simulation<S>::Simulation(const Case& test) : case_(test), buffers_(test.buffers.size()) {
  const ArithmeticScope scope(test.contract().legal_arithmetic());
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Buffer& buffer = test.buffers[i];
    buffers_[i].resize(element_count(buffer.shape));
    for (Index k = 0; k < std::ssize(buffers_[i]) && !buffer.poison; ++k) {
      buffers_[i][k] = S(load_real(buffer.dtype, buffer.data.data(), k));
    }
  }
}

template <typename S>
void Simulation<S>::run(const Call& call) {
  const Contract& contract = call.contract();
  Evaluation<S> evaluation(case_, call, buffers_);
  evaluation.run();
  const ArithmeticScope scope(call.contract().legal_arithmetic());
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const TensorSpec& tensor = contract.spec().tensors[i];
    const View view = contract.view(call, i);
    if (!tensor.is_written() || view.is_null()) continue;
    const auto& values = evaluation.values(i);
    view.for_each([&](Index k, Index at) {
      S x = is_real(tensor.dtype) ? values.reals(k) : S(static_cast<double>(values.integers(k)));
      if (is_narrow(tensor.dtype)) x = rounded(tensor.dtype, x);
      buffers_[view.buffer][at] = settled(
          x, evaluation.decidable() && !values.allowed.contains(k) && !tensor.holds_records);
    });
  }
}

template <typename S>
void Simulation<S>::run(const HostStep& step) {
  const ArithmeticScope scope(case_.contract().legal_arithmetic());
  const DType type = case_.buffers[step.to.buffer].dtype;
  step.to.for_each([&](Index k, Index at) {
    S& target = buffers_[step.to.buffer][at];
    target = settled(step.combine(target, buffers_[step.from.buffer][step.from.position(k)]), true);
    if (is_narrow(type)) target = rounded(type, target);
  });
}

template <typename S>
void Simulation<S>::run_all() {
  for (const Step& step : case_.steps) {
    if (const auto* host = std::get_if<HostStep>(&step)) {
      run(*host);
    } else {
      for (const Call& call : std::get<DeviceStep>(step).calls) run(call);
    }
  }
}

template class Simulation<double>;
template class Simulation<Bounded>;
template class Simulation<Dual>;

}  // namespace warpcheck
