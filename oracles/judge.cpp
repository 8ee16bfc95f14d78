#include "oracles/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/stretch.hpp"
#include "oracles/bounds.hpp"
#include "oracles/claims.hpp"
#include "oracles/gradient.hpp"
#include "oracles/mismatch.hpp"
#include "support/text.hpp"

namespace warpcheck::oracles {
namespace {

constexpr int kInvalidValue = 1, kNotSupported = 801;

std::vector<View> outputs_of(const Call& call) {
  const Contract& contract = call.contract();
  std::vector<View> outputs;
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    View view = contract.view(call, i);
    if (contract.spec().tensors[i].is_written() && !view.is_null() && view.count() != 0)
      outputs.push_back(std::move(view));
  }
  return outputs;
}

/// Copies what a call may write in one buffer.
void copy_outputs(const Call& call, int buffer, const Bytes& from, Bytes& to) {
  const Contract& contract = call.contract();
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const TensorSpec& tensor = contract.spec().tensors[i];
    if (!tensor.is_written() || call.pointers[i].buffer != buffer) continue;
    const View view = contract.view(call, i);
    const DType type = tensor.dtype;
    if (view.is_dense()) {
      const std::size_t first = bytes_for(type, view.offset);
      std::copy_n(from.begin() + first, bytes_for(type, view.count()), to.begin() + first);
    } else {
      view.for_each([&](Index, Index at) {
        store_bits(type, to.data(), at, load_bits(type, from.data(), at));
      });
    }
  }
}

/// Whether two calls of one step write the same memory, so that the first result was never seen.
bool overwrites_itself(const DeviceStep& step) {
  std::vector<View> earlier;
  for (const Call& call : step.calls) {
    const std::vector<View> outputs = outputs_of(call);
    for (const View& a : outputs) {
      const auto overlaps = [&](const View& b) {
        return a.buffer == b.buffer && a.offset <= b.position(b.count() - 1) &&
               b.offset <= a.position(a.count() - 1);
      };
      if (std::ranges::any_of(earlier, overlaps)) return true;
    }
    earlier.insert(earlier.end(), outputs.begin(), outputs.end());
  }
  return false;
}

Verdict unseen(const Call& call) {
  Verdict verdict{.vacuous = true};
  for (const View& view : outputs_of(call)) verdict.evidence.undecidable += view.count();
  return verdict;
}

/// Follows a case step by step, keeping the buffers as the device had them.
class TraceJudge {
 public:
  explicit TraceJudge(const Case& test)
      : case_(test), before_(initial_memory(test)), after_(before_) {}

  Verdict judge(const Outcome& outcome) {
    for (std::size_t i = 0; i < case_.steps.size(); ++i) {
      if (const auto* host = std::get_if<HostStep>(&case_.steps[i])) {
        apply(*host, case_.buffers, before_);
        apply(*host, case_.buffers, after_);
      } else if (auto ending =
                     judge_step(std::get<DeviceStep>(case_.steps[i]), outcome.steps.at(i))) {
        return *ending;
      }
    }
    if (!case_.claims.empty() && !absorb(judge_claims(case_, after_))) return total_;
    if (case_.checks.gradient && !absorb(judge_gradient(case_, after_))) return total_;
    if (own_.elements == 0 && own_.undecidable != 0) total_.kind = Verdict::Kind::undecidable;
    total_.vacuous = has_compared_ && !has_substance_ && total_.kind == Verdict::Kind::pass;
    return total_;
  }

 private:
  /// A call of another operator can fail the case, but proves nothing about the case's own.
  bool absorb(Verdict part, bool is_own = true) {
    total_.evidence += part.evidence;
    if (is_own) {
      own_ += part.evidence;
      has_compared_ = true;
      has_substance_ |= !part.vacuous;
    }
    if (!part.failed()) return true;
    total_.kind = Verdict::Kind::fail;
    total_.failure = std::move(part.failure);
    return false;
  }

  /// A verdict if the step ends the case.
  std::optional<Verdict> judge_step(const DeviceStep& step, const Outcome::StepResult& result) {
    for (const auto& [buffer, contents] : result.changed) after_[buffer] = contents;
    for (std::size_t k = 0; k < step.calls.size(); ++k) {
      if (step.calls[k].simulated) return std::nullopt;
      if (auto ending = judge_status(step.calls[k], result.calls.at(k), result))
        return located(*ending, step.calls[k]);
    }
    if (case_.checks.launch_only) return std::nullopt;
    if (auto failure = stray_change(step.calls, result))
      return located(Verdict::failing(*failure), step.calls[0]);
    const bool hidden = overwrites_itself(step);
    for (const Call& call : step.calls) {
      if (case_.checks.values && call.contract().has_reference() &&
          !absorb(hidden ? unseen(call) : judge_values(case_, call, before_, after_),
                  call.op == case_.op))
        return located(total_, call);
      for (const auto& changed : result.changed)
        copy_outputs(call, changed.first, changed.second, before_[changed.first]);
    }
    return std::nullopt;
  }

  std::optional<Verdict> judge_status(const Call& call, const Outcome::Status& status,
                                      const Outcome::StepResult& result) const {
    const Contract& contract = call.contract();
    const auto failing = [&](std::string summary, std::optional<Mismatch> written = {}) {
      return Verdict::failing({.summary = std::move(summary),
                               .kind = Failure::Kind::status,
                               .first = std::move(written),
                               .returned = status.name});
    };
    const std::string broken = contract.violation(call);
    if (!broken.empty()) {
      if (status.code != kInvalidValue)
        return failing(
            fmt::format("returned {} where cudaErrorInvalidValue is due: {}", status.name, broken));
      if (auto wrote = stray_change({}, result))
        return failing("wrote before it rejected the call: " + broken, wrote->first);
      return Verdict{};
    }
    if (case_.checks.stream && !status.stream_breaches.empty())
      return Verdict::failing(Failure::of(
          Failure::Kind::stream, "the launcher breaks the stream rules", status.breaches()));
    if (status.code == 0) return std::nullopt;
    if (status.code != kNotSupported) {
      Verdict verdict = failing(fmt::format("returned {} for a valid call", status.name));
      if (!status.rejected_launch.empty())
        verdict.failure.notes = {{"launch", status.rejected_launch}};
      return verdict;
    }
    if (contract.spec().hosted)
      return Verdict{.kind = Verdict::Kind::declined, .reason = status.rejected_launch};
    if (contract.in_core(device_sizes(case_, call)))
      return failing("declined sizes that are in the operator's core");
    if (auto wrote = stray_change({}, result))
      return failing("wrote before it declined the call", wrote->first);
    return Verdict{Verdict::Kind::declined};
  }

  /// A change to anything but the outputs of `writers`.
  std::optional<Failure> stray_change(const std::vector<Call>& writers,
                                      const Outcome::StepResult& result) const {
    for (const auto& [index, contents] : result.changed) {
      Bytes legal = before_[index];
      for (const Call& call : writers) copy_outputs(call, index, contents, legal);
      if (legal.empty() || std::memcmp(legal.data(), contents.data(), legal.size()) == 0) continue;
      const Buffer& buffer = case_.buffers[index];
      Index at = 0;
      while (load_bits(buffer.dtype, legal.data(), at) ==
             load_bits(buffer.dtype, contents.data(), at))
        ++at;
      return Failure{.summary = fmt::format(
                         "changed '{}' where it must not: in an input, or between an output's rows",
                         buffer.name),
                     .kind = Failure::Kind::memory,
                     .first = mismatch_of(element_at(buffer.name, buffer.shape, at), buffer.dtype,
                                          Mismatch::Rule::same_bits,
                                          number_at(buffer.dtype, contents.data(), at),
                                          number_at(buffer.dtype, legal.data(), at))};
    }
    return std::nullopt;
  }

  /// Says which call of several it was.
  Verdict located(Verdict verdict, const Call& call) const {
    const std::vector<const Call*> calls = case_.calls();
    if (verdict.failed() && calls.size() > 1) {
      const auto number = std::ranges::find(calls, &call) - calls.begin() + 1;
      verdict.failure.call = {number, std::ssize(calls), call.op,
                              call.contract().named(call.arguments.sizes)};
    }
    return verdict;
  }

  const Case& case_;
  Memory before_, after_;
  Verdict total_;
  Evidence own_;
  bool has_compared_ = false, has_substance_ = false;
};

}  // namespace

Verdict judge(const Case& test, const Outcome& outcome) {
  if (!outcome.not_run.empty()) return {.kind = Verdict::Kind::not_run, .reason = outcome.not_run};
  if (outcome.fault) return Verdict::failing(*outcome.fault);
  Verdict verdict = TraceJudge(test).judge(outcome);
  for (const Outcome::StepResult& sample : outcome.further_samples) {
    if (!verdict.failed()) verdict = TraceJudge(test).judge({.steps = {sample}});
  }
  return verdict;
}

}  // namespace warpcheck::oracles
