#include "campaigns/audit/binary.hpp"

#include <gtest/gtest.h>

#include "warpcheck/errors.hpp"

namespace warpcheck::audit {
namespace {

constexpr bool kPtx = true, kMachineCode = false;

TEST(LoadedCode, MachineCodeServesItsGenerationAndPtxTheLaterOnes) {
  const std::vector<Module> library{
      {.codes = {{kMachineCode, 80}, {kMachineCode, 86}, {kPtx, 80}}}};
  EXPECT_EQ(loaded_code(library, 80), "machine code for sm_80");
  EXPECT_EQ(loaded_code(library, 89), "machine code for sm_86");
  EXPECT_EQ(loaded_code(library, 90), "PTX for compute_80, compiled by the driver");
  EXPECT_EQ(loaded_code(library, 75), "nothing: no code suits sm_75");
}

TEST(LoadedCode, SuffixedPtxDoesNotCarryForward) {
  const std::vector<Module> library{{.codes = {{kPtx, 90, "a"}, {kPtx, 100, "f"}}}};
  EXPECT_EQ(loaded_code(library, 90), "PTX for compute_90a, compiled by the driver");
  EXPECT_EQ(loaded_code(library, 103), "PTX for compute_100f, compiled by the driver");
  EXPECT_FALSE(compiles_from_ptx(library, 120));
}

TEST(LoadedCode, NamesEachKindInAMixedLibrary) {
  const std::vector<Module> library{{.codes = {{kMachineCode, 90}}}, {.codes = {{kPtx, 80}}}};
  EXPECT_EQ(loaded_code(library, 90),
            "PTX for compute_80, compiled by the driver (1 module); "
            "machine code for sm_90 (1 module)");
  EXPECT_FALSE(compiles_from_ptx(library, 90));
}

TEST(ReadModules, SourcesWithoutKernelsDoNotMakeALibraryMixed) {
  const std::vector<Module> shipped = read_modules(SHIPPED_KERNELS);
  EXPECT_GT(shipped.size(), 1U);
  EXPECT_EQ(loaded_code(shipped, 90).find(';'), std::string::npos) << loaded_code(shipped, 90);
  EXPECT_TRUE(compiles_from_ptx(shipped, 90));
}

TEST(ReadModules, RefusesAFileWithoutDeviceCode) {
  EXPECT_THROW(read_modules("/proc/self/exe"), CannotCheck);
}

TEST(FastMath, NeedsBothFlushingAndAnIntrinsic) {
  const std::string exponential = "ex2.approx.ftz.f32 %f3, %f2;\n";
  EXPECT_EQ(fast_math_functions("mul.ftz.f32 %f2, %f1, 0f3FB8AA3B;\n" + exponential),
            std::set<std::string>{"expf"});
  EXPECT_TRUE(fast_math_functions("mul.f32 %f2, %f1, 0f3FB8AA3B;\n" + exponential).empty());
  EXPECT_TRUE(fast_math_functions("mul.ftz.f32 %f2, %f1, %f0;\n" + exponential).empty());
}

}  // namespace
}  // namespace warpcheck::audit
