// With the variable QUIRK at "fault", the launchers that have one switch their fault on.

#include <cstdlib>

#include "tests/verdicts/kernels.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

bool has(std::string_view quirk) {
  const char* chosen = std::getenv("QUIRK");
  return chosen != nullptr && quirk == chosen;
}

void exit_unless_success(cudaError_t status) {
  if (status != cudaSuccess) std::exit(1);
}

void declare_copy(Contract& op, void (*prelude)()) {
  const Size count = op.size("count");
  const auto x = op.input("x", {count});
  const auto y = op.output("y", {count});
  op.reference([=](auto& call) { call[y] = call[x]; });
  op.launch([=](const Launch& on) {
    prelude();
    copy_through_a_helper(on[x], on[y], on[count], has("fault") ? 1 : 0, on.stream);
  });
}

WARPCHECK_CONTRACT(copy) {
  declare_copy(op, [] {});
}

WARPCHECK_CONTRACT(checked_texture) {
  declare_copy(op, [] { exit_unless_success(cudaDestroyTextureObject(0)); });
}

WARPCHECK_CONTRACT(checked_allocation) {
  declare_copy(op, [] {
    void* memory = nullptr;
    exit_unless_success(cudaMalloc(&memory, 64));
    exit_unless_success(cudaFree(memory));
  });
}

WARPCHECK_CONTRACT(copy_with_a_slip) {
  declare_copy(op, [] {});
  if (has("mistake")) op.size("count");
}

WARPCHECK_CONTRACT(copy_that_stages_too_soon) {
  const auto y = op.output<std::int32_t>("y", {1});
  op.reference([=](auto& call) {
    if (has("mistake")) call.stage(y);
    call[y](0) = 0;
  });
  op.launch([=](const Launch& on) { return cudaMemsetAsync(on[y], 0, 4, on.stream); });
}

WARPCHECK_CONTRACT(add_logarithms) {
  const Size count = op.size("count");
  const auto a = op.input("a", {count}), b = op.input("b", {count});
  const auto y = op.output("y", {count});
  op.reference([=](auto& call) {
    using S = RealOf<decltype(call)>;
    for (Index k = 0; k < call[count]; ++k) {
      const S peak = maximum(call[a](k), call[b](k));
      call[y](k) = value_of(peak) == -INFINITY
                       ? peak
                       : peak + log(exp(call[a](k) - peak) + exp(call[b](k) - peak));
    }
  });
  op.launch([=](const Launch& on) {
    add_logarithms(on[a], on[b], on[y], on[count], !has("fault"), on.stream);
  });
}

WARPCHECK_CONTRACT(sines) {
  const Size count = op.size("count");
  const auto x = op.input("x", {count});
  const auto y = op.output("y", {count});
  if (has("declared")) op.precision(Precision::fast_math);
  op.reference(
      [=](auto& call) { call[y] = each(call[x], [](const auto& angle) { return sin(angle); }); });
  op.launch([=](const Launch& on) {
    sines(on[x], on[y], on[count], has("fault") || has("declared"), on.stream);
  });
}

WARPCHECK_CONTRACT(gather_rows) {
  const Size count = op.size("count"), height = op.size("height").at_least(1).looked_up(),
             width = op.size("width");
  const auto table = op.input("table", {height, width});
  const auto rows = op.input<int>("rows", {count}).indexes(height);
  const auto y = op.output("y", {count, width});
  op.reference([=](auto& call) {
    for (Index k = 0; k < call[count]; ++k) call[y].row(k) = call[table].row(call[rows](k));
  });
  op.launch([=](const Launch& on) {
    gather_rows(on[table], on[rows], on[y], on[count], on[width], has("fault"), on.stream);
  });
}

}  // namespace
}  // namespace warpcheck
