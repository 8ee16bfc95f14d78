#include "campaigns/tally.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "campaigns/digest.hpp"
#include "fixtures/case_file.hpp"
#include "oracles/mismatch.hpp"
#include "support/text.hpp"

namespace warpcheck::campaigns {
namespace {

std::string short_digest(std::string_view bytes) { return sha256(bytes).substr(0, 16); }

report::SizeCoverage coverage_of(const std::string& name, const std::set<std::int64_t>& seen) {
  const std::vector<std::int64_t> all(seen.begin(), seen.end());
  report::SizeCoverage coverage{name, all.front(), all.back(), std::ssize(all)};
  const std::size_t kept = std::min<std::size_t>(all.size(), 64);
  for (std::size_t k = 0; k < kept; ++k)
    coverage.values.push_back(all[kept == 1 ? 0 : k * (all.size() - 1) / (kept - 1)]);
  return coverage;
}

/// The first NaN or infinity of an input, which is seldom there by chance.
void note_special_value(const TensorSpec& tensor, const View& view, const Buffer& buffer,
                        std::vector<Note>& notes) {
  std::int64_t count = 0;
  std::string first;
  view.for_each([&](std::int64_t k, std::int64_t at) {
    const double value = load_real(tensor.dtype, buffer.data.data(), at);
    if (!std::isfinite(value) && count++ == 0)
      first = fmt::format("{} = {}", element_name(tensor.name, view.shape, k),
                          std::isnan(value) ? NAN : value);
  });
  if (count != 0)
    notes.push_back(
        {"special", count == 1 ? first : fmt::format("{}, and {} more", first, count - 1)});
}

}  // namespace

CaseResult CaseResult::of(properties::Attempt attempt, bool with_fingerprints) {
  CaseResult found{attempt.verdict, attempt.sizes()};
  found.is_excused =
      attempt.test.steps.empty() || attempt.test.checks.launch_only || attempt.test.stretch;
  if (with_fingerprints && attempt.verdict.kind == Verdict::Kind::pass &&
      !attempt.outcome.steps.empty()) {
    const std::string inputs =
        short_digest(fixtures::to_safetensors(fixtures::to_file(attempt.test)));
    for (const auto& [buffer, bytes] : attempt.outcome.steps.back().changed) {
      found.fingerprints.push_back(
          {inputs, found.sizes, attempt.test.buffers[buffer].name,
           short_digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()})});
    }
  }
  if (attempt.verdict.failed()) found.failing = std::move(attempt);
  return found;
}

report::Counterexample counterexample_of(const properties::Attempt& attempt) {
  constexpr std::int64_t kMostListed = 8;
  const Case& test = attempt.test;
  report::Counterexample found{
      .sizes = attempt.sizes(), .failure = attempt.verdict.failure, .title = test.title};
  if (test.steps.empty()) return found;
  const Call& call = test.main_call();
  const Contract& contract = call.contract();
  for (std::size_t i = 0; i < call.arguments.scalars.size(); ++i)
    found.scalars.emplace_back(contract.spec().scalars[i].name, Number{call.arguments.scalars[i]});
  if (!contract.violation(call).empty()) return found;
  for (const int i : contract.value_tensors()) {
    const TensorSpec& tensor = contract.tensor(i);
    const View view = contract.view(call, i);
    if (!tensor.is_read() || view.is_null()) continue;
    const Buffer& buffer = test.buffers[view.buffer];
    if (buffer.poison || view.count() == 0) continue;
    if (view.count() > kMostListed) {
      note_special_value(tensor, view, buffer, found.failure.notes);
      continue;
    }
    report::ListedInput& input = found.inputs.emplace_back(
        report::ListedInput{i < 0 ? tensor.name : buffer.name, tensor.dtype});
    view.for_each([&](std::int64_t, std::int64_t at) {
      input.values.push_back(oracles::number_at(tensor.dtype, buffer.data.data(), at));
    });
  }
  return found;
}

Tally::Tally(std::string op, std::string property, const properties::Plan& plan)
    : result_{std::move(op), std::move(property)},
      skipped_(plan.skipped),
      planned_(plan.size()),
      quick_(plan.quick_size()) {
  for (const std::string& part : plan.not_checked) note(part);
}

void Tally::note(const std::string& not_checked) {
  if (!not_checked.empty() && std::ranges::count(result_.not_checked, not_checked) == 0)
    result_.not_checked.push_back(not_checked);
}

void Tally::fail(report::Counterexample counterexample) {
  // An error may have ended the search after a failure was deferred.
  note(std::exchange(result_.reason, ""));
  result_.is_mistake = false;
  result_.status = report::Status::fail;
  result_.counterexample = std::move(counterexample);
}

void Tally::cut_short(const std::string& reason) {
  if (added_ >= planned_) return;
  note(fmt::format("{} of {} cases: {}", planned_ - added_, planned_, reason));
  if (added_ >= quick_) return;
  quick_missing_ += quick_ - added_;
  why_missing_ = reason;
}

void Tally::add(const CaseResult& found) {
  const Verdict& verdict = found.verdict;
  if (!found.error.empty()) {
    result_.status = report::Status::error;
    result_.counterexample.reset();
    result_.reason = found.error;
    result_.is_mistake = found.is_mistake;
    return;
  }
  const bool is_quick = added_++ < quick_;
  if (verdict.kind == Verdict::Kind::not_run) {
    if (!is_quick || found.is_excused) return note(verdict.reason);
    if (quick_missing_++ == 0) why_missing_ = verdict.reason;
    return;
  }
  ++result_.cases;
  if (verdict.kind == Verdict::Kind::declined && result_.declined++ == 0 && !verdict.reason.empty())
    note(fmt::format("declined, first {}{}: {}", found.sizes.empty() ? "of all" : "at ",
                     to_string(found.sizes), verdict.reason));
  result_.undecidable += verdict.kind == Verdict::Kind::undecidable ? 1 : 0;
  result_.vacuous += verdict.vacuous ? 1 : 0;
  result_.evidence += verdict.evidence;
  result_.fingerprints.insert(result_.fingerprints.end(), found.fingerprints.begin(),
                              found.fingerprints.end());
  if (verdict.failed() && found.waiver == nullptr && !found.is_deferred)
    result_.status = report::Status::fail;
  if (found.waiver != nullptr && waived_++ == 0) {
    first_waiver_ = found.waiver;
    result_.counterexample = counterexample_of(*found.failing);
  }
  if (verdict.kind == Verdict::Kind::declined) return;
  for (const auto& [name, value] : found.sizes) {
    auto known = std::ranges::find(sizes_, name, &decltype(sizes_)::value_type::first);
    (known == sizes_.end() ? sizes_.emplace_back(name, std::set<std::int64_t>()) : *known)
        .second.insert(value);
  }
}

report::Result Tally::finish() {
  for (const auto& [name, seen] : sizes_) result_.coverage.push_back(coverage_of(name, seen));
  if (result_.status != report::Status::skipped) return result_;
  if (quick_missing_ != 0) {
    result_.counterexample.reset();
    result_.status = report::Status::error;
    result_.reason = fmt::format("{} of its {} did not run: {}", quick_missing_,
                                 count_of(quick_, "quick case"), why_missing_);
  } else if (waived_ != 0) {
    result_.reason = fmt::format("{} of {} failed", waived_, count_of(result_.cases, "case"));
    report::waive(result_, *first_waiver_);
  } else if (!skipped_.empty()) {
    result_.reason = skipped_;
  } else if (result_.cases == 0) {
    result_.reason =
        result_.not_checked.empty() ? "no case ran" : "left out: " + result_.not_checked.back();
    if (!result_.not_checked.empty()) result_.not_checked.pop_back();
  } else if (result_.cases == result_.declined + result_.undecidable) {
    result_.status = report::Status::error;
    result_.reason = "every case was declined or undecidable";
  } else {
    result_.status = report::Status::pass;
  }
  return result_;
}

}  // namespace warpcheck::campaigns
