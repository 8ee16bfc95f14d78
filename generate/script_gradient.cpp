// Gradient cases: the forward calls, the backward call, and the forward calls on either side.

#include <algorithm>

#include "warpcheck/evaluation.hpp"
#include "warpcheck/gradient.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck {
namespace {

std::vector<Given> known_to(const Contract& contract, const std::vector<Given>& given) {
  std::vector<Given> known;
  for (const Given& one : given) {
    const bool is_tensor = std::holds_alternative<View>(one.value);
    if (is_tensor ? contract.find_tensor(one.name) >= 0
                  : contract.find_size(one.name) >= 0 || contract.find_scalar(one.name) >= 0) {
      known.push_back(one);
    }
  }
  return known;
}

void share_tensors(const Invocation& invocation, std::vector<Given>& shared) {
  for (const TensorSpec& tensor : invocation.contract->spec().tensors)
    shared.emplace_back(tensor.name, invocation[tensor.name]);
}

/// A central difference balances noise/h against h², so its best step is the noise's cube root.
double relative_step(const Case& test, const GradientCase& gradient) {
  Simulation<Bounded> bounded(test);
  for (const Call* call : gradient.forward) bounded.run(*call);
  double error = 0, size = 0;
  for (const GradientCase::Upstream& upstream : gradient.upstreams) {
    upstream.output.for_each([&](Index, Index at) {
      error += bounded.buffer(upstream.output.buffer)[at].error();
      size += std::abs(bounded.buffer(upstream.output.buffer)[at].value());
    });
  }
  const double noise = error > 0 && error < size ? error / size : 0x1p-24;
  return std::ldexp(1, std::clamp(std::ilogb(noise) / 3, -12, -3));
}

}  // namespace

void Script::run_or_simulate(Invocation& invocation) {
  invocation.call.simulated = available_ && !available_(invocation.call.op);
  run(invocation);
  if (!invocation.call.simulated) return;
  Simulation<double> simulation(case_);
  simulation.run_all();
  for (const TensorSpec& tensor : invocation.contract->spec().tensors) {
    const View view = invocation[tensor.name];
    if (!tensor.is_written() || view.is_null()) continue;
    Buffer& output = buffer(view);
    output.data = output.contents();
    output.poison.reset();
    view.for_each([&](Index, Index at) {
      store_real(output.dtype, output.data.data(), at, simulation.buffer(view.buffer)[at]);
    });
  }
}

void Script::backpropagate(const std::vector<Given>& given, bool half_square) {
  case_.checks.gradient = true;
  std::vector<Given> shared = given;
  for (const std::string& op : contract_.spec().forward) {
    Invocation forward = draft(op, known_to(contract_.related(op), shared));
    run_or_simulate(forward);
    share_tensors(forward, shared);
    for (const TensorSpec& tensor : forward.contract->spec().tensors) {
      if (half_square && tensor.is_written())
        shared.emplace_back("d_" + tensor.name, forward[tensor.name]);
    }
  }
  std::erase_if(shared, [&](const Given& one) {
    const int index = contract_.find_tensor(one.name);
    return index >= 0 && contract_.spec().tensors[index].is_written();
  });
  call(known_to(contract_, shared));
}

void Script::differentiate(const std::vector<Given>& given, bool half_square) {
  backpropagate(given, half_square);
  const Case centre = case_;
  const GradientCase gradient(centre);
  if (std::ranges::any_of(gradient.forward, &Call::simulated)) return;

  const double step = relative_step(centre, gradient);
  for (const double side : {step, -step}) {
    std::vector<Given> moved;
    for (const GradientCase::Input& input : gradient.inputs) {
      const View view = clone(input.value);
      Buffer& values = buffer(view);
      Random random = Random(recipe_.seed).at("direction").at(input.name);
      // A relative step keeps each value on its own side of zero, and so within its domain.
      view.for_each([&](Index, Index at) {
        store_real(values.dtype, values.data.data(), at,
                   load_real(values.dtype, values.data.data(), at) * (1 + side * random.sign()));
      });
      moved.emplace_back(input.name, view);
    }
    for (const Call* call : gradient.forward) {
      const Contract& contract = call->contract();
      const Invocation again = vary({&contract, *call}, known_to(contract, moved));
      run(again);
      share_tensors(again, moved);
    }
  }
}

}  // namespace warpcheck
