#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "support/files.hpp"
#include "tests/emu/card/results.hpp"

namespace warpcheck::emu::card {
namespace {

CardResults stored_results() {
  return parse_results(read_file(EMU_SOURCE_DIR "/card/instructions.txt", 1 << 24));
}

/// The kinds of form that docs/emulator.md lists as not yet compared with a card.
bool awaits_a_card(const Trial& trial) {
  const Modes modes = read_mnemonic(trial.form->mnemonic).modes;
  const bool is_matrix = trial.name.find("mma.") != std::string::npos;
  return modes.has_fp8() || trial.name.find("mbarrier") != std::string::npos ||
         (is_matrix && (!trial.result.is_float() || trial.result.bits == 64));
}

TEST(EmuCard, TheFormsThatAwaitACardRun) {
  std::vector<Trial> trials = all_trials();
  std::erase_if(trials, std::not_fn(awaits_a_card));
  run_on_emulator(trials, [](const Trial& trial, std::span<const u64> outputs) {
    EXPECT_TRUE(std::ranges::any_of(outputs, std::identity())) << trial.name;
  });
  GTEST_SKIP() << trials.size()
               << " forms have no stored result: run tests/emu/card/record on a card";
}

TEST(EmuCard, EveryFormAgreesWithTheCard) {
  const CardResults stored = stored_results();
  std::vector<Trial> trials = all_trials();
  EXPECT_EQ(trials.size() + 3, all_forms().size())
      << "only trap, brkpt and the clock have no trial";
  std::erase_if(trials, awaits_a_card);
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
    wrong[0] += trial.name.starts_with("add") ? 1 : trial.name.starts_with("ex2") ? 8 : 1 << 14;
    EXPECT_NE(judge(trial, stored.trials.at(trial.name), wrong), "") << trial.name;
  });
}

}  // namespace
}  // namespace warpcheck::emu::card
