#include "campaigns/audit/probes.hpp"

#include <fmt/format.h>

#include <bit>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"
#include "warpcheck/functions.hpp"

namespace warpcheck::audit {
namespace {

constexpr std::int64_t kEveryFloat = std::int64_t{1} << 32;
constexpr std::int64_t kWithoutSign = kEveryFloat / 2;
constexpr std::int64_t kSubnormals = std::int64_t{1} << 23;
constexpr std::int64_t kEmulatedInputs = 1 << 15;
constexpr double kCorrectlyRounded = 0.5;
/// `reciprocal` allows four roundoffs, and a quotient is a product with a reciprocal.
constexpr double kReciprocalUlps = 2, kQuotientUlps = 2.5;

struct Assumption {
  const char* name;
  Function function;
  double allowed_ulps;
  const char* rule = "";  ///< In words, where the result is fixed.
  std::int64_t patterns = kEveryFloat;
  std::vector<double> operands{0};
  const char* operand_role = "";  ///< Set if the operands are a few of many.

  bool draws_partners() const { return function >= Function::add && function <= Function::fma; }
};

std::vector<Assumption> assumptions() {
  using F = Function;
  // clang-format off
  return {
      {"expf", F::exp, kFunctionUlps},
      {"expm1f", F::expm1, kFunctionUlps},
      {"logf", F::log, kFunctionUlps},
      {"log1pf", F::log1p, kFunctionUlps},
      {"sinf", F::sin, kFunctionUlps},
      {"cosf", F::cos, kFunctionUlps},
      {"tanhf", F::tanh, kFunctionUlps},
      {"erff", F::erf, kFunctionUlps},
      {"sqrtf", F::sqrt, kFunctionUlps},
      {"rsqrtf", F::rsqrt, kFunctionUlps},
      {"powf", F::pow, kPowUlps, "", kWithoutSign, {-3.5, -1, -0.5, 1.0 / 3, 0.5, 2, 3, 10, 1000, 1e5}, "exponent"},
      {"reciprocal", F::reciprocal, kReciprocalUlps},
      {"division", F::divide, kQuotientUlps, "", kEveryFloat, {3, -0.7, 0x1.fffffep0, 1e-30, 1e30}, "numerator"},
      {"addition", F::add, kCorrectlyRounded},
      {"multiplication", F::multiply, kCorrectlyRounded},
      {"fmaf", F::fma, kCorrectlyRounded},
      {"bf16 rounding", F::to_bf16, 0, "nearest even"},
      {"fp16 rounding", F::to_f16, 0, "nearest even"},
      {"fminf with NaN", F::minimum, 0, "the other operand", kEveryFloat, {NAN}},
      {"fmaxf with NaN", F::maximum, 0, "the other operand", kEveryFloat, {NAN}},
      {"subnormals", F::scale, 0, "kept or flushed", kSubnormals, {1}},
  };
  // clang-format on
}

/// The sweeps of one assumption, added up.
struct Reading {
  Words words{};
  double worst_operand = 0;

  void add(const Words& more, double operand) {
    if (more[kWorst] > words[kWorst]) {
      words[kWorst] = more[kWorst];
      worst_operand = operand;
    }
    for (const Word count : {kSeen, kBeyond, kZeroed}) words[count] += more[count];
  }
  float worst_ulps() const { return std::bit_cast<float, std::uint32_t>(words[kWorst] >> 32); }
  float worst_input() const { return std::bit_cast<float, std::uint32_t>(words[kWorst]); }
};

std::string measured_text(const Assumption& assumption, const Reading& reading) {
  const Words& words = reading.words;
  if (assumption.allowed_ulps > 0) return fmt::format("{:.3g} ulp", reading.worst_ulps());
  if (words[kBeyond] != 0) return count_of(words[kBeyond], "wrong result");
  if (assumption.function != Function::scale) return assumption.rule;
  return words[kZeroed] == 0 ? "kept" : "flushed to zero";
}

std::string note_on(const Assumption& assumption, const Reading& reading) {
  std::vector<std::string> parts;
  const bool has_role = *assumption.operand_role != '\0';
  if (reading.words[kBeyond] != 0)
    parts.push_back(count_of(reading.words[kBeyond], "input") + " out of bounds");
  if (reading.worst_ulps() != 0) {
    parts.push_back(fmt::format("worst at x = {}", reading.worst_input()));
    if (has_role)
      parts.back() += fmt::format(" with {} {:g}", assumption.operand_role, reading.worst_operand);
  }
  if (has_role)
    parts.push_back(count_of(std::ssize(assumption.operands), assumption.operand_role) + " tried");
  if (assumption.draws_partners()) parts.emplace_back("other operands drawn from x");
  return fmt::format("{}", fmt::join(parts, "; "));
}

report::Probe probe_of(const Assumption& assumption, ProbeDevice& device) {
  const bool in_ulps = assumption.allowed_ulps > 0;
  report::Probe probe{
      .name = assumption.name,
      .allowed = in_ulps ? fmt::format("{} ulp", assumption.allowed_ulps) : assumption.rule};
  const std::int64_t count = device.is_emulated() ? kEmulatedInputs : assumption.patterns;
  Reading reading;
  try {
    for (const double operand : assumption.operands) {
      reading.add(device.measure({assumption.function, count, assumption.patterns / count, operand,
                                  assumption.allowed_ulps}),
                  operand);
    }
  } catch (const CannotCheck& error) {
    probe.status = report::Status::error;
    probe.note = error.what();
    return probe;
  }
  probe.status = reading.words[kBeyond] == 0 ? report::Status::pass : report::Status::fail;
  probe.measured = measured_text(assumption, reading);
  if (in_ulps) probe.max_ulp = reading.worst_ulps();
  probe.inputs = reading.words[kSeen];
  probe.sampled =
      device.is_emulated() || assumption.operands.size() > 1 || assumption.draws_partners();
  probe.note = note_on(assumption, reading);
  return probe;
}

}  // namespace

std::vector<report::Probe> measure_arithmetic(ProbeDevice& device) {
  std::vector<report::Probe> probes;
  for (const Assumption& assumption : assumptions()) probes.push_back(probe_of(assumption, device));
  return probes;
}

}  // namespace warpcheck::audit
