#include "campaigns/audit/sanitizer_log.hpp"

#include <gtest/gtest.h>

namespace warpcheck::audit {
namespace {

TEST(SanitizerLog, RoutineLinesAndAKernelsOwnOutputAreQuiet) {
  const SanitizerLog log = read_sanitizer_log(
      "========= COMPUTE-SANITIZER\nInvalid row\n========= ERROR SUMMARY: 0 errors\n");
  EXPECT_FALSE(log.finding);
  EXPECT_EQ(log.complaint, "");
}

TEST(SanitizerLog, KeepsTheFirstFindingWithItsPlace) {
  const SanitizerLog log = read_sanitizer_log(
      "========= Invalid __global__ read of size 4 bytes\n"
      "=========     at sum+0xb0 in sum.cu:23\n"
      "========= \n"
      "========= Illegal instruction\n"
      "=========     at sum+0xc0 in sum.cu:24\n");
  EXPECT_EQ(log.finding, (Failure{.summary = "Invalid __global__ read of size 4 bytes",
                                  .notes = {{"said", "at sum+0xb0 in sum.cu:23"}}}));
}

TEST(SanitizerLog, ARaceWarningIsAFinding) {
  EXPECT_TRUE(
      read_sanitizer_log("========= Warning: Race reported between Write access at sum+0x90\n")
          .finding);
}

TEST(SanitizerLog, AnythingElseIsAComplaint) {
  for (const std::string line : {"Error: Device not supported", "ERROR SUMMARY: 2 errors"}) {
    const SanitizerLog log = read_sanitizer_log("========= " + line + "\n");
    EXPECT_FALSE(log.finding);
    EXPECT_EQ(log.complaint, line);
  }
}

}  // namespace
}  // namespace warpcheck::audit
