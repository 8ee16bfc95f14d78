#include "report/failure_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace warpcheck::report {
namespace {

/// With the digits that tell two values of the type apart.
std::string number_text(const Number& number, DType type, const std::string& nan_bits = "") {
  if (const auto* integer = std::get_if<std::int64_t>(&number.value))
    return std::to_string(*integer);
  const double real = std::get<double>(number.value);
  if (std::isnan(real)) return nan_bits.empty() ? "nan" : fmt::format("nan ({})", nan_bits);
  return fmt::format("{:.{}g}", real, traits_of(is_real(type) ? type : DType::f64).decimal_digits);
}

bool is_finite(const Number& number) {
  return std::visit([](auto value) { return std::isfinite(value); }, number.value);
}

std::string element_text(const Element& element) {
  if (element.index.empty()) return element.tensor + " along one direction";
  return fmt::format("{}[{}]", element.tensor, fmt::join(element.index, ","));
}

std::string range_text(const Mismatch& mismatch) {
  const std::string low = number_text(mismatch.range.at(0), mismatch.dtype),
                    high = number_text(mismatch.range.at(1), mismatch.dtype);
  return low == high ? low : low + " to " + high;
}

/// What follows the value that it got.
std::string expectation_text(const Mismatch& mismatch) {
  std::string expected = number_text(mismatch.expected, mismatch.dtype, mismatch.expected_bits);
  if (mismatch.versus) expected = element_text(*mismatch.versus) + " = " + expected;
  switch (mismatch.rule) {
    case Mismatch::Rule::between:
      return ", expected " + range_text(mismatch);
    case Mismatch::Rule::exactly:
      return (is_finite(mismatch.expected) ? ", expected exactly " : ", expected ") + expected;
    case Mismatch::Rule::same_bits:
      return ", expected the very bits of " + expected;
    case Mismatch::Rule::non_finite:
      return ", expected NaN or an infinity";
    case Mismatch::Rule::ranked:
      return fmt::format(" with key {}, but {} with key {} comes before it",
                         number_text(mismatch.keys.at(0), DType::f32), expected,
                         number_text(mismatch.keys.at(1), DType::f32));
    case Mismatch::Rule::distinct:
      return " a second time";
    case Mismatch::Rule::within:
      break;
  }
  if (mismatch.range.empty())
    return fmt::format(", expected {}, allowed error {:.2g}", expected, mismatch.allowed);
  return fmt::format(", expected {}, which as {} is {}", number_text(mismatch.expected, DType::f32),
                     name_of(mismatch.dtype), range_text(mismatch));
}

std::string mismatch_text(const Mismatch& mismatch) {
  return fmt::format("{}: got {}{}{}", element_text(mismatch.element),
                     number_text(mismatch.got, mismatch.dtype, mismatch.got_bits),
                     expectation_text(mismatch),
                     mismatch.unwritten ? "; that is its poison: it was never written" : "");
}

std::string site_text(const Site& site) {
  std::string text = site.kernel;
  if (!site.is_any_thread)
    text += fmt::format(", block ({}), thread ({})", fmt::join(site.block, ","),
                        fmt::join(site.thread, ","));
  if (!site.file.empty()) return fmt::format("{}, {}:{}", text, site.file, site.line);
  return site.ptx_line == 0 && site.is_any_thread
             ? text
             : fmt::format("{}, PTX line {}", text, site.ptx_line);
}

void add_failure(const Failure& failure, std::vector<Note>& lines) {
  if (failure.worst) lines.push_back({"worst", mismatch_text(*failure.worst)});
  if (failure.first) lines.push_back({"first", mismatch_text(*failure.first)});
  for (const Mismatch& other : failure.others) lines.push_back({"also", mismatch_text(other)});
  for (const Site& site : failure.sites) {
    lines.push_back({site.action.empty() ? "at" : site.action, site_text(site)});
    for (const Caller& caller : site.inlined_at)
      lines.push_back({"  from", fmt::format("{}:{}", caller.file, caller.line)});
  }
  lines.insert(lines.end(), failure.notes.begin(), failure.notes.end());
  if (const auto& call = failure.call)
    lines.push_back({"in", fmt::format("call {} of {}: {} at {}", call->number, call->count,
                                       call->op, to_string(call->sizes))});
}

void add_case(const Counterexample& counterexample, std::vector<Note>& lines) {
  if (!counterexample.title.empty()) lines.push_back({"case", counterexample.title});
  std::vector<std::string> parts;
  for (const auto& [name, number] : counterexample.scalars) {
    const double value = std::visit([](auto x) { return static_cast<double>(x); }, number.value);
    parts.push_back(value == static_cast<float>(value)
                        ? fmt::format("{}={}", name, static_cast<float>(value))
                        : fmt::format("{}={}", name, value));
  }
  if (!parts.empty()) lines.push_back({"scalars", fmt::format("{}", fmt::join(parts, ", "))});
  for (const ListedInput& input : counterexample.inputs) {
    parts.clear();
    for (const Number& number : input.values) parts.push_back(number_text(number, input.dtype));
    lines.push_back({"input", fmt::format("{} = {}", input.tensor, fmt::join(parts, ", "))});
  }
}

}  // namespace

std::vector<Note> lines_of(const Counterexample& counterexample) {
  std::vector<Note> lines;
  lines.reserve(counterexample.failure.details.size());
  for (const std::string& stored : counterexample.failure.details) lines.push_back({"", stored});
  if (!lines.empty()) return lines;
  add_failure(counterexample.failure, lines);
  add_case(counterexample, lines);
  return lines;
}

std::vector<std::string> aligned(const std::vector<Note>& lines) {
  std::vector<std::string> texts;
  std::ranges::transform(lines, std::back_inserter(texts), [](const Note& line) {
    return line.label.empty() ? line.text : fmt::format("{:7} {}", line.label, line.text);
  });
  return texts;
}

std::vector<std::string> details_of(const Counterexample& counterexample) {
  std::vector<Note> lines = lines_of(counterexample);
  if (!counterexample.shrunk_from.empty() && counterexample.shrunk_from != counterexample.sizes)
    lines.push_back({"shrunk", "from " + to_string(counterexample.shrunk_from)});
  if (!counterexample.replay.empty()) lines.push_back({"replay", counterexample.replay});
  return aligned(lines);
}

}  // namespace warpcheck::report
