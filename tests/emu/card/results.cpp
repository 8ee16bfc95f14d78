#include "tests/emu/card/results.hpp"

#include <fmt/core.h>

#include <sstream>

#include "emulator/isa/formats.hpp"

namespace warpcheck::emu::card {
namespace {

constexpr std::string_view kHeading = "warpcheck card results, version 1";

/// How far the emulator may be from the card, as a share of the result plus an absolute part.
struct Allowance {
  std::string_view prefix;
  double relative, absolute = 0;
};

constexpr Allowance kAllowances[] = {
    {"div.approx", 2 * 0x1p-23},       {"div.full", 2 * 0x1p-23},
    {"rcp.approx.ftz.f64", 0x1p-20},  // One unit of the upper word.
    {"rsqrt.approx.ftz.f64", 0x1p-20}, {"rsqrt.approx.f64", 0x1p-52},
    {"rcp.approx", 0x1p-23},           {"sqrt.approx", 0x1p-23},
    {"rsqrt.approx", 1.28e-7},    // 2^-22.9
    {"ex2.approx.f16", 1.05e-3},  // 2^-9.9
    {"ex2.approx.ftz.bf16", 0x1p-7},   {"ex2.approx", 0x1p-23},
    {"lg2.approx", 0x1p-23, 0x1p-24},  {"sin.approx", 0, 0x1p-24},  // At any angle.
    {"cos.approx", 0, 0x1p-24},        {"tanh.approx.f32", 0x1p-17},
    {"tanh.approx.f16", 0, 4.93e-4},  // 2^-10.987
    {"tanh.approx.bf16", 0, 0x1p-8},
};

const Allowance* allowance_of(const Trial& trial) {
  for (const Allowance& allowance : kAllowances) {
    if (trial.name.starts_with(allowance.prefix)) return &allowance;
  }
  return nullptr;
}

u64 digest(u64 state, u64 word) { return Random(state ^ word).next(); }

u64 question_of(const Trial& trial) {
  u64 state = 0;
  for (const char c : trial.body) state = digest(state, static_cast<u8>(c));
  const std::vector<u64>& inputs = inputs_of(trial);
  for (u32 thread = 0; thread < kThreads; ++thread) {
    for (u32 i = 0; i < trial.draws.size(); ++i)
      state = digest(state, inputs[thread * kInputWords + i]);
  }
  return state;
}

std::string judge_values(const Trial& trial, const Allowance& allowance, std::span<const u64> card,
                         std::span<const u64> got) {
  const Format format = format_of(trial.result);
  const u32 bits = trial.result.bits;
  for (std::size_t i = 0; i < card.size(); ++i) {
    for (u32 shift = 0; shift < 64; shift += bits) {
      const double a = decode_float(format, card[i] >> shift),
                   b = decode_float(format, got[i] >> shift);
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      // The emulator's own result is rounded too.
      const double unit =
          std::max(std::abs(b) * std::ldexp(1, -static_cast<int>(format.fraction_bits)),
                   decode_float(format, 1));
      if (std::abs(a - b) <= allowance.relative * std::abs(b) + allowance.absolute + unit &&
          std::isfinite(b))
        continue;
      return fmt::format("result {} is {}, and the card's is {}", i, b, a);
    }
  }
  return "";
}

}  // namespace

bool CardResults::answers(const Trial& trial) const {
  const auto found = trials.find(trial.name);
  return found != trials.end() && found->second.question == question_of(trial);
}

TrialResult summarise(const Trial& trial, std::span<const u64> outputs) {
  TrialResult result{question_of(trial), {}};
  if (allowance_of(trial) == nullptr) {
    u64 state = 0;
    for (const u64 word : outputs) state = digest(state, word);
    result.answer = {state};
  } else {
    for (u32 thread = 0; thread < kThreads; ++thread)
      result.answer.push_back(outputs[thread * kOutputWords]);
  }
  return result;
}

std::string judge(const Trial& trial, const TrialResult& card, std::span<const u64> outputs) {
  const TrialResult got = summarise(trial, outputs);
  if (got.question != card.question || got.answer.size() != card.answer.size()) {
    return "the stored result is for another kernel or other operands";
  }
  if (const Allowance* allowance = allowance_of(trial))
    return judge_values(trial, *allowance, card.answer, got.answer);
  return got.answer == card.answer ? "" : "the bits differ from the card's";
}

std::string to_text(const CardResults& results) {
  std::string text = fmt::format("{}\n{}\n", kHeading, results.card);
  for (const auto& [name, result] : results.trials) {
    text += fmt::format("{} {:x}", name, result.question);
    for (const u64 word : result.answer) text += fmt::format(" {:x}", word);
    text += '\n';
  }
  return text;
}

CardResults parse_results(const std::string& text) {
  std::istringstream lines(text);
  CardResults results;
  std::string line;
  if (!std::getline(lines, line) || line != kHeading)
    throw std::runtime_error("not card results of version 1");
  std::getline(lines, results.card);
  while (std::getline(lines, line)) {
    std::istringstream words(line);
    std::string name;
    words >> name >> std::hex;
    TrialResult& result = results.trials[name];
    words >> result.question;
    for (u64 word = 0; words >> word;) result.answer.push_back(word);
  }
  return results;
}

}  // namespace warpcheck::emu::card
