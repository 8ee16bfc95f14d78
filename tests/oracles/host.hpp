#pragma once

// Runs cases of the contracts in contracts.cpp on the host, where a test can spoil their results.

#include <gtest/gtest.h>

#include "oracles/judge.hpp"
#include "report/failure_text.hpp"
#include "warpcheck/errors.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck::testing {

/// What the reference of `slips` gets wrong.
enum class Slip { unset, reads_first, misshapen, out_of_range, unranked, branches };

/// A call that has just run.
struct HostCall {
  const Contract& contract;
  Launch launch;
  int number;  ///< From 1.

  template <typename T = float>
  T* tensor(std::string_view name) const {
    return static_cast<T*>(launch.pointers.at(contract.find_tensor(name)));
  }
};
using Spoil = std::function<void(const HostCall&)>;

Outcome run_on_host(const Case& test, const Spoil& spoil = nullptr);

inline Script script_for(std::string_view op, Sizes sizes, ValueClass values = ValueClass::dense) {
  return {find_contract(op), {std::move(sizes), values, 1}};
}

inline View holding(Script& script, Shape shape, const std::vector<double>& values) {
  return script.tensor("x", DType::f32, std::move(shape), [&](Index k) { return values.at(k); });
}

inline Verdict verdict_of(Script& script, const Spoil& spoil = nullptr) {
  return oracles::judge(script.draft_case(), run_on_host(script.draft_case(), spoil));
}

inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

inline ::testing::AssertionResult says(const std::string& text, std::string_view part) {
  return ::testing::AssertionResult(text.find(part) != std::string::npos) << text;
}

inline std::string text_of(const Failure& failure) {
  std::string text = failure.summary;
  for (const std::string& line : report::details_of({.failure = failure})) text += "\n" + line;
  return text;
}

inline ::testing::AssertionResult fails(const Verdict& verdict, std::string_view part) {
  if (!verdict.failed()) return ::testing::AssertionFailure() << "it did not fail";
  return says(text_of(verdict.failure), part);
}

inline ::testing::AssertionResult passes(const Verdict& verdict) {
  return ::testing::AssertionResult(verdict.kind == Verdict::Kind::pass)
         << "kind " << static_cast<int>(verdict.kind) << ": " << text_of(verdict.failure);
}

}  // namespace warpcheck::testing
