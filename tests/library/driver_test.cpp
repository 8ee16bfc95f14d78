// A launcher that uses the driver API alone.

#include <cuda.h>

#include <cstdlib>

#include "warpcheck/gtest.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

constexpr const char* kNegatePtx = R"(
.version 8.0
.target sm_80
.address_size 64
.visible .entry negate(.param .u64 x, .param .u64 y) {
  .reg .u32 %block;
  .reg .u64 %offset, %from, %to;
  .reg .f32 %value;
  mov.u32 %block, %ctaid.x;
  mul.wide.u32 %offset, %block, 4;
  ld.param.u64 %from, [x];
  ld.param.u64 %to, [y];
  add.u64 %from, %from, %offset;
  add.u64 %to, %to, %offset;
  ld.f32 %value, [%from];
  neg.f32 %value, %value;
  st.f32 [%to], %value;
  ret;
})";

CUfunction negate_kernel() {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  if (cuModuleLoadData(&module, kNegatePtx) == CUDA_SUCCESS)
    cuModuleGetFunction(&kernel, module, "negate");
  return kernel;
}

template <bool kOnItsStream>
void declare_negate(Contract& op) {
  const Size count = op.size("count").at_least(1).at_most(1000);
  const auto x = op.input("x", {count});
  const auto y = op.output("y", {count});
  op.reference([=](auto& call) { call[y] = -call[x]; });
  op.launch([=](const Launch& on) {
    static const CUfunction kernel = negate_kernel();
    const void *from = on[x], *to = on[y];
    void* arguments[] = {static_cast<void*>(&from), static_cast<void*>(&to)};
    return cuLaunchKernel(kernel, on[count], 1, 1, 1, 1, 1, 0, kOnItsStream ? on.stream : nullptr,
                          arguments, nullptr);
  });
}

TEST(Driver, ItsLaunchesRunAndAreHeldToTheStreamRules) {
  const Catalogue catalogue{{"negate", declare_negate<true>}, {"strays", declare_negate<false>}};
  const char* device = std::getenv("DRIVER_TEST_DEVICE");
  RunOptions options{.device = device == nullptr ? "emu:sm_80" : device,
                     .report = testing::TempDir() + "warpcheck-driver",
                     .catalogue = &catalogue};
  expect_conforms("negate", options);
  if (IsSkipped()) return;
  options.properties = {"stream"};
  const RunResult result = run_checks("strays", options);
  EXPECT_EQ(result.kind, RunResult::Kind::fail);
  EXPECT_NE(result.text.find("a kernel launch uses the default stream"), std::string::npos)
      << result.text;
}

}  // namespace
}  // namespace warpcheck
