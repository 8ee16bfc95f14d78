#pragma once

#include <map>

#include "tests/emu/card/trials.hpp"

namespace warpcheck::emu::card {

struct TrialResult {
  u64 question = 0;  ///< A digest of the kernel and its operands.
  /// A digest of the outputs; or, if the form is not exact, the outputs that are compared.
  std::vector<u64> answer;
};

struct CardResults {
  std::string card;
  std::map<std::string, TrialResult> trials;

  /// Whether it has a result for just that kernel and those operands.
  bool answers(const Trial& trial) const;
};

TrialResult summarise(const Trial& trial, std::span<const u64> outputs);
/// How the outputs differ from the card's, or nothing.
std::string judge(const Trial& trial, const TrialResult& card, std::span<const u64> outputs);

std::string to_text(const CardResults& results);
CardResults parse_results(const std::string& text);

}  // namespace warpcheck::emu::card
