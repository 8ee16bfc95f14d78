// Contracts for the kernels of loaded.cu.

#include <warpcheck/warpcheck.hpp>

using namespace warpcheck;

namespace {

/// Sets the reference, and returns the call of a kernel with the parameters of `scale`.
KernelCall declare_scale(Contract& op, const std::string& kernel) {
  const Size count = op.size("count").at_most(1 << 30);
  const Scalar factor = op.scalar("factor").values(-2, 2);
  const auto x = op.input("x", {count});
  const auto y = op.output("y", {count});
  op.reference([=](auto& call) { call[y] = call[x] * call[factor]; });
  return {kernel, {(count + 63) / 64}, {64}, {x, y, count, factor}};
}

}  // namespace

WARPCHECK_CONTRACT(scale) { op.kernel(declare_scale(op, "scale")); }
WARPCHECK_CONTRACT(overruns) { op.kernel(declare_scale(op, "scale_one_more")); }
WARPCHECK_CONTRACT(misspelled) { op.kernel(declare_scale(op, "scales")); }

WARPCHECK_CONTRACT(staged) {
  KernelCall call = declare_scale(op, "scale_in_stages");
  call.arguments.insert(call.arguments.begin(), kWorkspace);
  call.arguments.emplace_back(64);
  call.shared_bytes = 60'000;
  op.workspace([](const Arguments& given) { return given.sizes[0] * sizeof(float); });
  op.kernel(call);
}

WARPCHECK_CONTRACT(too_few) {
  KernelCall call = declare_scale(op, "scale");
  call.arguments.pop_back();
  op.kernel(call);
}

WARPCHECK_CONTRACT(swapped) {
  KernelCall call = declare_scale(op, "scale");
  std::swap(call.arguments[0], call.arguments[2]);
  op.kernel(call);
}

WARPCHECK_CONTRACT(too_wide) {
  KernelCall call = declare_scale(op, "scale");
  call.arguments[2] = op.size_at(0) + (std::int64_t{1} << 32);
  op.kernel(call);
}
