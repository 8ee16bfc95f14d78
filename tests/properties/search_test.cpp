// Cases run in real workers here. The launchers only copy, so no kernel is needed.

#include "properties/search.hpp"

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <thread>

#include "properties/huge.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck::properties {
namespace {

using testing::HasSubstr;

/// y = x, by a launcher that reads row r from row `source(r)`.
void declare_copy(Contract& op, std::int64_t (*source)(std::int64_t)) {
  const Size rows = op.size("rows").independent(), cols = op.size("cols");
  const auto x = op.input("x", {rows, cols});
  const auto y = op.output("y", {rows, cols});
  op.reference([=](auto& call) { call[y] = call[x]; });
  op.launch([=](const Launch& on) {
    const std::int64_t width = on[cols], count = on[rows];
    for (std::int64_t row = 0; row < count; ++row) {
      cudaMemcpyAsync(on[y] + row * width, on[x] + source(row) * width, width * sizeof(float),
                      cudaMemcpyDeviceToDevice, on.stream);
    }
  });
}

WARPCHECK_CONTRACT(copy) {
  declare_copy(op, [](std::int64_t row) { return row; });
}
WARPCHECK_CONTRACT(wrapping_copy) {
  declare_copy(op, [](std::int64_t row) { return row % 1024; });
}
WARPCHECK_CONTRACT(aborting_copy) {
  declare_copy(op, [](std::int64_t row) { return row == 2 ? std::abort(), row : row; });
}

WARPCHECK_CONTRACT(talking_copy) {
  declare_copy(op, [](std::int64_t row) {
    std::fprintf(stderr, "%d", static_cast<int>(row));
    return row == 2 ? std::abort(), row : row;
  });
}

class Search : public testing::Test {
 protected:
  Subject subject(const char* op) const {
    return {find_contract(op), settings, emulator.info(), "limits"};
  }
  Trial plain_trial(const char* op, Sizes sizes) const {
    return subject(op).trial(
        subject(op).recipe_at(std::move(sizes)), "", [](Script& script) { script.call(); }, true);
  }

  Settings settings;
  device::Device emulator{default_catalogue(), {device::Options::Kind::emu}, 1};
};

TEST_F(Search, AStretchedCaseIsJudgedOnItsSlices) {
  const Attempt sound = attempt(stretched_trial(subject("copy"), {37, 3}, 0, 5000), emulator);
  EXPECT_EQ(sound.verdict.kind, Verdict::Kind::pass);
  EXPECT_EQ(sound.verdict.evidence.elements, 37 * 3);
  EXPECT_EQ(sound.sizes(), (NamedSizes{{"rows", 5000}, {"cols", 3}}));
}

TEST_F(Search, AStretchedCaseCatchesAnOffsetThatWrapsInsideTheBuffer) {
  EXPECT_FALSE(attempt(plain_trial("wrapping_copy", {37, 3}), emulator).verdict.failed());
  EXPECT_TRUE(attempt(stretched_trial(subject("wrapping_copy"), {37, 3}, 0, 5000), emulator)
                  .verdict.failed());
}

TEST_F(Search, ACrashIsShrunkAndTheDeviceGoesOn) {
  const Trial trial = plain_trial("aborting_copy", {20, 2});
  const Attempt least =
      shrink(find_contract("aborting_copy"), trial, attempt(trial, emulator), emulator);
  EXPECT_THAT(least.verdict.failure.summary, HasSubstr("SIGABRT"));
  EXPECT_EQ(least.sizes(),
            (NamedSizes{{"rows", 3}, {"cols", 1}}));  // Empty, it could be another fault.
  EXPECT_EQ(attempt(plain_trial("copy", {4, 4}), emulator).verdict.kind, Verdict::Kind::pass);
}

TEST_F(Search, ACrashInAQueueCostsItsOwnCaseAlone) {
  constexpr int kJobs = 4;
  device::Device queueing(
      default_catalogue(),
      {.kind = device::Options::Kind::emu, .queueing = device::Options::Queueing::always}, kJobs);
  std::vector<std::jthread> jobs(kJobs);
  for (int job = 0; job < kJobs; ++job) {
    jobs[job] = std::jthread([&, job] {
      for (int k = 0; k < 24; ++k) {
        const std::int64_t rows = (job + k) % 8 == 0 ? 3 : 1 + k % 2;
        const Attempt tried = attempt(plain_trial("talking_copy", {rows, 1 + 500 * k}), queueing);
        EXPECT_EQ(tried.verdict.failed(), rows == 3) << tried.verdict.failure.summary;
        EXPECT_EQ(tried.outcome.printed, std::string("012", rows));
      }
    });
  }
}

}  // namespace
}  // namespace warpcheck::properties
