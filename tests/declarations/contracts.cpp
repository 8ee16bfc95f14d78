// With the variable QUIRK at "declared", each contract has the line that its kernel needs.

#include <cstdlib>

#include "tests/declarations/kernels.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

bool quirk_is(std::string_view quirk) {
  const char* chosen = std::getenv("QUIRK");
  return chosen != nullptr && quirk == chosen;
}

bool is_declared() { return quirk_is("declared"); }

template <typename T>
struct Copy {
  Size count;
  Tensor<const float> x;
  Tensor<T> y;
};

template <typename T = float>
Copy<T> declare_copy(Contract& op, auto kernel) {
  const Size count = op.size("count");
  const auto x = op.input("x", {count});
  const auto y = op.output<T>("y", {count});
  op.reference([=](auto& call) { call[y] = call[x]; });
  op.launch([=](const Launch& on) { return kernel(on[x], on[y], on[count], on.stream); });
  return {count, x, y};
}

WARPCHECK_CONTRACT(in_fours) {
  const auto [count, x, y] = declare_copy(op, declared::copy_in_fours);
  if (is_declared()) count.multiple_of(4), x.aligned(16);
}

WARPCHECK_CONTRACT(finite_only) {
  const auto [count, x, y] = declare_copy(op, declared::copy_if_finite);
  if (is_declared()) x.finite();
}

WARPCHECK_CONTRACT(by_rows) {
  const Size rows = op.size("rows"), cols = op.size("cols");
  if (!quirk_is("")) cols.at_most(1024);
  if (is_declared()) rows.at_least(1), cols.at_least(1);
  const auto x = op.input("x", {rows, cols});
  const auto y = op.output("y", {rows, cols});
  op.reference([=](auto& call) { call[y] = call[x]; });
  op.launch([=](const Launch& on) {
    declared::copy_by_rows(on[x], on[y], on[rows], on[cols], quirk_is("fault"), on.stream);
  });
}

WARPCHECK_CONTRACT(long_only) {
  const auto [count, x, y] = declare_copy(op, declared::copy_in_fours);
  count.at_least(1 << 16).at_most((1 << 16) + 100);
  x.aligned(16);
}

WARPCHECK_CONTRACT(half_total) {
  const Size count = op.size("count").at_most(64);
  const auto x = op.input<f16>("x", {count}).within(-INFINITY, INFINITY);
  const auto y = op.output<f16>("y", {1});
  if (is_declared()) op.precision(Precision::f16_accumulator);
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[count]; ++k)
      call.expect(!std::isnan(value_of(call[x](k))), "x is no NaN");
    call.array(y) = call.array(x).sum(0);
  });
  op.launch([=](const Launch& on) { declared::sum_in_f16(on[x], on[y], on[count], on.stream); });
}

WARPCHECK_CONTRACT(by_chance) {
  const Copy copy = declare_copy<bf16>(op, declared::round_by_chance);
  if (is_declared()) copy.y.rounds(Rounding::stochastic);
  op.scenario("no bias", [=](Script& script) {
    const Invocation call = script.call({{"count", 1 << 15}});
    script.expect_unbiased(call[copy.y], call[copy.x], "y is x on average");
  });
}

WARPCHECK_CONTRACT(e4m3) {
  const auto [count, x, y] = declare_copy<f8e4m3>(op, declared::to_e4m3);
  if (is_declared()) y.saturates();
}

WARPCHECK_CONTRACT(e2m1) { declare_copy<f4e2m1>(op, declared::to_e2m1).count.multiple_of(2); }

WARPCHECK_CONTRACT(rough) {
  const auto [count, x, y] = declare_copy(op, declared::copy_if_finite);
  x.finite();
  y.tolerance({.relative = 1e-3, .reason = "a <b>table</b> stands in"});
}

WARPCHECK_CONTRACT(reads_ahead) {
  declare_copy(op, [](const float* x, float* y, Index count, cudaStream_t stream) {
    declared::copy_reading_ahead(x, y, count, quirk_is("fault"), stream);
  });
}

WARPCHECK_CONTRACT(allocates_and_waits) {
  declare_copy(op, [](const float* x, float* y, Index count, cudaStream_t stream) {
    void* spare = nullptr;
    cudaMalloc(&spare, 64);
    cudaMemcpyAsync(y, x, count * sizeof *x, cudaMemcpyDeviceToDevice,
                    quirk_is("fault") ? nullptr : stream);
    cudaStreamSynchronize(stream);
    return cudaFree(spare);
  });
  if (is_declared() || quirk_is("fault") || quirk_is("half")) op.allocates();
  if (is_declared() || quirk_is("fault")) op.waits();
}

template <typename T, typename Result = T>
void declare_dot(Contract& op, auto kernel, Precision precision) {
  const Size count = op.size("count").at_most(64);
  const auto a = op.input<T>("a", {1, count}).finite(), b = op.input<T>("b", {count, 1}).finite();
  const auto y = op.output<Result>("y", {1, 1});
  if (is_declared()) op.precision(precision);
  op.reference([=](auto& call) { call[y] = matmul(call[a], call[b]); });
  op.launch([=](const Launch& on) { kernel(on[a], on[b], on[y], on[count], on.stream); });
}

WARPCHECK_CONTRACT(tf32) {
  declare_dot<float>(op, declared::dot_in_tf32, Precision::tf32_products);
}
WARPCHECK_CONTRACT(short_sum) {
  declare_dot<f8e4m3, float>(op, declared::dot_in_14_bits, Precision::fp8_accumulator);
}
WARPCHECK_CONTRACT(half_sum) {
  declare_dot<f16>(op, declared::dot_in_f16, Precision::f16_accumulator);
}

WARPCHECK_CONTRACT(one_pass) {
  const Size count = op.size("count").at_least(1).at_most(256);
  const auto x = op.input("x", {count}).finite();
  const auto y = op.output("y", {1});
  if (is_declared()) op.precision(Precision::one_pass_variance);
  op.reference([=](auto& call) { call.array(y) = call.array(x).variance(0); });
  op.launch([=](const Launch& on) {
    declared::variance_in_one_pass(on[x], on[y], on[count], on.stream);
  });
}

WARPCHECK_CONTRACT(unstable) {
  const Size pairs = op.size("pairs");
  const auto keys = op.input("keys", {pairs, 2}).finite();
  const auto order = op.output<int>("order", {pairs, 2}).ranks();
  if (is_declared()) order.unstable();
  op.reference([=](auto& call) { call.rank(order, call[keys]); });
  op.launch(
      [=](const Launch& on) { declared::order_pairs(on[keys], on[order], on[pairs], on.stream); });
}

WARPCHECK_CONTRACT(nibbles) {
  const Size rows = op.size("rows").independent(), cols = op.size("cols");
  if (!quirk_is("mistake")) cols.multiple_of(2);
  const auto x = op.input<packed_i4>("x", {rows, cols});
  const auto y = op.output<std::int16_t>("y", {rows, cols});
  op.reference([=](auto& call) { call[y] = call[x]; });
  op.launch([=](const Launch& on) {
    declared::widen_nibbles(reinterpret_cast<const std::uint8_t*>(on[x]), on[y], on[rows * cols],
                            !quirk_is("fault"), on.stream);
  });
}

/// Adds (its number + 1)·step to each tensor of a list.
WARPCHECK_CONTRACT(list) {
  const Size tensors = op.size("tensors").at_most(40), total = op.size("total");
  const auto step = op.double_scalar("step").values(0.1, 1);
  const auto starts = op.input<int>("starts", {tensors + 1}).offsets(total).on_host();
  const auto x = op.inout<double>("x", {total});
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[tensors]; ++k) {
      for (Index at = call[starts](k); at < call[starts](k + 1); ++at)
        call[x](at) += (k + 1.0) * call[step];
    }
  });
  op.launch([=](const Launch& on) {
    const double by = quirk_is("fault") ? static_cast<float>(on[step]) : on[step];
    for (int k = 0; const std::span<double> tensor : on.list(x, starts))
      declared::add_constant(tensor.data(), ++k * by, std::ssize(tensor), on.stream);
  });
}

}  // namespace
}  // namespace warpcheck
