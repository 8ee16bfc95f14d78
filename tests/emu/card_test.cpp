#include <gtest/gtest.h>

#include <algorithm>

#include "support/files.hpp"
#include "tests/emu/card/hopper_trials.hpp"
#include "tests/emu/card/results.hpp"

namespace warpcheck::emu::card {
namespace {

CardResults stored_results() {
  return parse_results(read_file(EMU_SOURCE_DIR "/card/instructions.txt", 1 << 24));
}

TEST(EmuCard, EveryFormAgreesWithTheCard) {
  const CardResults stored = stored_results();
  const std::vector<Trial> trials = all_trials();
  EXPECT_EQ(trials.size() - tiling_trials().size() + 3, all_forms().size())
      << "only trap, brkpt and the clock have no trial";

  EXPECT_EQ(trials.size(), stored.trials.size());
  run_on_emulator(trials, [&](const Trial& trial, std::span<const u64> outputs) {
    const auto found = stored.trials.find(trial.name);
    ASSERT_TRUE(found != stored.trials.end())
        << trial.name << " has no stored result: run tests/emu/card/record on a card";
    EXPECT_EQ(judge(trial, found->second, outputs), "") << trial.name;
  });
}

TEST(EmuCard, AWrongResultIsNoticed) {
  const CardResults stored = stored_results();
  std::vector<Trial> trials = all_trials();
  std::erase_if(trials, [](const Trial& trial) {
    return trial.form->mnemonic != "add.f32" && trial.form->mnemonic != "ex2.approx.f32" &&
           trial.form->mnemonic != "mma.sync.aligned.row.col.m16n8k4.f32.tf32.tf32.f32";
  });
  ASSERT_EQ(trials.size(), 3);
  run_on_emulator(trials, [&](const Trial& trial, std::span<const u64> outputs) {
    std::vector<u64> wrong(outputs.begin(), outputs.end());
    wrong[0] += trial.name.starts_with("ex2") ? 8 : 1;
    EXPECT_NE(judge(trial, stored.trials.at(trial.name), wrong), "") << trial.name;
  });
}

}  // namespace
}  // namespace warpcheck::emu::card
