#include "campaigns/mutate/baseline.hpp"

#include <algorithm>
#include <cmath>

#include "generate/sizes.hpp"

namespace warpcheck::campaigns {
namespace {

constexpr int kBaselineInputs = 5;
constexpr std::int64_t kOrdinarySize = 4096, kOrdinaryCost = 1 << 18;

/// Twelve uniform numbers add up to a normal one closely enough, and alike on every host.
double normal_from(Random& random) {
  double sum = -6;
  for (int k = 0; k < 12; ++k) sum += random.unit();
  return sum;
}

/// Tensors whose contract gives them a range or a scale keep their dense values.
Case normal_case(const Contract& contract, const Sizes& sizes, Random random) {
  Script script(contract, {sizes, ValueClass::dense, random.bits()});
  const Invocation call = script.call();
  for (const TensorSpec& tensor : contract.spec().tensors) {
    const Domain& domain = tensor.domain;
    const View view = call[tensor.name];
    if (view.is_null() || !tensor.is_read() || !is_real(tensor.dtype) || domain.ordinary ||
        domain.fan_in || std::isfinite(domain.least) || std::isfinite(domain.most)) {
      continue;
    }
    std::byte* const data = script.buffer(view).data.data();
    view.for_each([&](std::int64_t /*k*/, std::int64_t at) {
      store_real(tensor.dtype, data, at, normal_from(random));
    });
  }
  return std::move(script).finish();
}

Memory memory_after(const Case& test, Outcome outcome) {
  Memory memory = initial_memory(test);
  for (Outcome::StepResult& step : outcome.steps) {
    for (auto& [buffer, bytes] : step.changed) memory[buffer] = std::move(bytes);
  }
  return memory;
}

bool all_close(DType type, const Bytes& got, const Bytes& expected) {
  if (got == expected) return true;
  if (!is_real(type)) return false;
  const double tolerance = is_narrow(type) ? 1e-2 : 1e-4;
  for (std::size_t k = 0; k < got.size() * 8 / traits_of(type).bits; ++k) {
    const double a = load_real(type, got.data(), k), b = load_real(type, expected.data(), k);
    const bool close = std::isfinite(b) ? std::abs(a - b) <= tolerance * (1 + std::abs(b))
                                        : a == b || (std::isnan(a) && std::isnan(b));
    if (!close) return false;
  }
  return true;
}

}  // namespace

Baseline::Baseline(const Contract& contract, std::uint64_t seed, device::Device& device)
    : device_(device) {
  std::optional<Sizes> sizes;
  for (std::int64_t size = kOrdinarySize;
       size > 0 && (!sizes || contract.cost(*sizes) > kOrdinaryCost); size /= 2) {
    if (auto smaller = generate::uniform_sizes(contract, size, true)) sizes = std::move(smaller);
  }
  if (!sizes) return;
  sizes_ = contract.named(*sizes);
  for (int k = 0; k < kBaselineInputs; ++k) {
    Input input{normal_case(contract, *sizes, Random(seed).at("baseline").at(k))};
    Outcome outcome = input.footprint.record(input.test, device);
    if (outcome.fault) continue;
    input.expected = memory_after(input.test, std::move(outcome));
    inputs_.push_back(std::move(input));
  }
}

bool Baseline::kills(const Mutant& mutant) const {
  return std::ranges::any_of(inputs_, [&](const Input& input) {
    if (!input.footprint.reaches(mutant)) return false;
    Outcome outcome = input.footprint.rerun(input.test, mutant, device_);
    if (outcome.fault) return true;
    const Memory got = memory_after(input.test, std::move(outcome));
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (!all_close(input.test.buffers[i].dtype, got[i], input.expected[i])) return true;
    }
    return false;
  });
}

}  // namespace warpcheck::campaigns
