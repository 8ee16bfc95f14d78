// Contracts that declare a precision for the whole operator, run without a test framework.

#include <cstdio>
#include <warpcheck/run.hpp>
#include <warpcheck/warpcheck.hpp>

using namespace warpcheck;

void multiply(const f16* a, const f16* b, const float* bias, float* c, CUstream_st* stream);

namespace {

void declare_product(Contract& op, bool is_looped, bool on_tensor_cores) {
  const auto a = op.input<f16>("a", {16, 16}).aligned(32),
             b = op.input<f16>("b", {16, 16}).aligned(32);
  const auto bias = op.input("bias", {16, 16}).aligned(32);
  const auto c = op.output("c", {16, 16}).aligned(32);
  if (on_tensor_cores) op.precision(Precision::f16_products);
  op.reference([=](auto& call) {
    call[c] = call[bias];
    if (!is_looped) call[c] += matmul(call[a], call[b]);
    for (Index k = 0; k < 16 * 16 * 16 && is_looped; ++k)
      call[c](k / 16) += call[a](k / 256, k % 16) * call[b](k % 16, k / 16 % 16);
  });
  op.launch([=](const Launch& on) { multiply(on[a], on[b], on[bias], on[c], on.stream); });
}

WARPCHECK_CONTRACT(by_matmul) { declare_product(op, false, true); }
WARPCHECK_CONTRACT(by_loop) { declare_product(op, true, true); }
WARPCHECK_CONTRACT(undeclared) { declare_product(op, true, false); }

bool ends(const char* op, RunResult::Kind expected) {
  const auto [kind, text] =
      run_checks(op, RunOptions{"emu", {"reference"}, "quick", 1, 400, 1, "report", ""});
  std::puts(text.c_str());
  return kind == expected;
}

}  // namespace

int main() {
  return ends("by_*", RunResult::Kind::pass) && ends("undeclared", RunResult::Kind::fail) ? 0 : 1;
}
