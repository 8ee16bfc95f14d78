#include "oracles/reference_memo.hpp"

#include <algorithm>
#include <utility>

namespace warpcheck::oracles {
namespace {

constinit thread_local ReferenceMemo* current_memo = nullptr;

std::vector<const Bytes*> operands_of(const Evaluation<Bounded>& evaluation, const Call& call,
                                      const Memory& before, const Memory& after) {
  const auto& tensors = call.contract().spec().tensors;
  std::vector<const Bytes*> operands;
  for (int i = 0; i < std::ssize(tensors); ++i) {
    const int buffer = call.pointers[i].buffer;
    if (buffer >= 0 && tensors[i].is_read()) operands.push_back(&before[buffer]);
    if (buffer >= 0 && evaluation.has_observed(i)) operands.push_back(&after[buffer]);
  }
  return operands;
}

}  // namespace

ReferenceMemo::ReferenceMemo() : outer_(std::exchange(current_memo, this)) {}

ReferenceMemo::~ReferenceMemo() { current_memo = outer_; }

std::shared_ptr<const Evaluation<Bounded>> ReferenceMemo::evaluate(const Case& test,
                                                                   const Call& call,
                                                                   const Memory& before,
                                                                   const Memory& after) {
  const auto computed = [&] {
    auto evaluation = std::make_shared<Evaluation<Bounded>>(test, call, before, &after);
    evaluation->run();
    return evaluation;
  };
  if (current_memo == nullptr) return computed();

  std::vector<Entry>& entries = current_memo->entries_;
  const auto known = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.test == &test && entry.call == call; });
  if (known != entries.end()) {
    const auto is_same = [](const Bytes& then, const Bytes* now) { return then == *now; };
    if (std::ranges::equal(known->operands, operands_of(*known->evaluation, call, before, after),
                           is_same)) {
      return known->evaluation;
    }
    entries.erase(known);
  }
  Entry& entry = entries.emplace_back(Entry{&test, call, {}, computed()});
  for (const Bytes* operand : operands_of(*entry.evaluation, call, before, after))
    entry.operands.push_back(*operand);
  return entry.evaluation;
}

}  // namespace warpcheck::oracles
