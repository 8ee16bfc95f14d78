#include "oracles/claims.hpp"

#include <fmt/core.h>

#include <cstring>
#include <set>

#include "oracles/mismatch.hpp"
#include "oracles/statistics.hpp"
#include "support/text.hpp"
#include "warpcheck/evaluation.hpp"

namespace warpcheck::oracles {
namespace {

class ClaimJudge {
 public:
  ClaimJudge(const Case& test, const Memory& memory) : case_(test), memory_(memory) {
    for (const Call* call : test.calls()) {
      for (int i = 0; i < std::ssize(call->pointers); ++i) {
        if (call->contract().tensor(i).partly_written)
          partly_written_.insert(call->pointers[i].buffer);
      }
    }
  }

  std::optional<Failure> judge(const Claim& claim, Evidence& evidence) {
    if (is_statistical(claim.kind)) {
      evidence.elements += claim.left.count();
      return judge_statistics(claim, case_.buffers, memory_);
    }
    if (claim.kind == Claim::Kind::same_bits && have_same_bytes(claim.left, claim.right)) {
      evidence.elements += claim.left.count();
      return std::nullopt;
    }
    std::optional<ErrorMapper> mapper;
    Failure failure{.kind = Failure::Kind::claim};
    Index wrong = 0;
    claim.left.for_each([&](Index k, Index at) {
      const Place left{claim.left.buffer, at}, right{claim.right.buffer, claim.right.position(k)};
      const std::optional<bool> holds = holds_for(claim, left, right);
      ++(holds ? evidence.elements : evidence.undecidable);
      if (holds.value_or(true)) return;
      if (wrong++ == 0) {
        mapper.emplace(case_.buffers[left.buffer].name, claim.left.shape);
        failure.first = mismatch(claim, left, right);
      }
      mapper->mark(k);
    });
    if (wrong == 0) return std::nullopt;
    failure.summary = fmt::format("{} of {} against the claim \"{}\"", wrong,
                                  count_of(claim.left.count(), "element"), claim.text);
    failure.map = mapper->map();
    return failure;
  }

 private:
  struct Place {
    int buffer;
    Index at;
  };

  DType type_of(Place place) const { return case_.buffers[place.buffer].dtype; }
  const std::byte* data_of(Place place) const { return memory_[place.buffer].data(); }
  double value_at(Place place) const { return load_real(type_of(place), data_of(place), place.at); }
  std::uint64_t bits_at(Place place) const {
    return load_bits(type_of(place), data_of(place), place.at);
  }

  bool have_same_bytes(const View& left, const View& right) const {
    const DType type = case_.buffers[left.buffer].dtype;
    return left.count() != 0 && left.is_dense() && right.is_dense() && !is_packed(type) &&
           type == case_.buffers[right.buffer].dtype &&
           std::memcmp(memory_[left.buffer].data() + bytes_for(type, left.offset),
                       memory_[right.buffer].data() + bytes_for(type, right.offset),
                       bytes_for(type, left.count())) == 0;
  }

  const Bounded& reference_at(Place place) {
    if (!simulation_) simulation_.emplace(case_).run_all();
    return simulation_->buffer(place.buffer)[place.at];
  }

  double slack(Place left, Place right) {
    return reference_at(left).error() + reference_at(right).error();
  }

  /// Nothing if the claim is undecidable there. Comparisons are written so that NaN fails.
  std::optional<bool> holds_for(const Claim& claim, Place left, Place right) {
    switch (claim.kind) {
      case Claim::Kind::same_bits:
        if (may_be_unwritten(left) && may_be_unwritten(right)) return true;
        return type_of(left) == type_of(right) && bits_at(left) == bits_at(right);
      case Claim::Kind::within:
        return value_at(left) >= claim.low && value_at(left) <= claim.high;
      case Claim::Kind::near_reference:
        return std::abs(value_at(left) - reference_at(left).value()) <= claim.high;
      default:
        break;
    }
    if (!reference_at(left).is_finite() || !reference_at(right).is_finite()) return std::nullopt;
    return std::abs(value_at(left) - value_at(right)) <= slack(left, right);
  }

  Element element_of(Place place) const {
    return element_at(case_.buffers[place.buffer].name, case_.buffers[place.buffer].shape,
                      place.at);
  }

  bool is_poison(Place place) const {
    const std::optional<std::uint8_t>& poison = case_.buffers[place.buffer].poison;
    const std::uint64_t filled = poison.value_or(0) * 0x0101'0101'0101'0101ULL;
    return poison &&
           bits_at(place) == load_bits(type_of(place), reinterpret_cast<const std::byte*>(&filled),
                                       is_packed(type_of(place)) ? place.at % 2 : 0);
  }

  bool may_be_unwritten(Place place) const {
    return partly_written_.contains(place.buffer) && is_poison(place);
  }

  Mismatch mismatch(const Claim& claim, Place left, Place right) {
    const auto number = [&](Place place) {
      return number_at(type_of(place), data_of(place), place.at);
    };
    const auto expecting = [&](Mismatch::Rule rule, Number expected, double allowed) {
      Mismatch found = mismatch_of(element_of(left), type_of(left), rule, number(left), expected);
      found.allowed = allowed;
      found.unwritten = is_poison(left);
      return found;
    };
    if (claim.kind == Claim::Kind::near_reference)
      return expecting(Mismatch::Rule::within, {reference_at(left).value()}, claim.high);
    if (claim.kind == Claim::Kind::within) {
      Mismatch found = expecting(Mismatch::Rule::between, {claim.low}, claim.high - claim.low);
      found.range = {{claim.low}, {claim.high}};
      return found;
    }
    // The side that was never written is the wrong one.
    if (is_poison(right) && !is_poison(left)) std::swap(left, right);
    Mismatch found = claim.kind == Claim::Kind::equal
                         ? expecting(Mismatch::Rule::within, number(right), slack(left, right))
                         : expecting(Mismatch::Rule::same_bits, number(right), 0);
    found.versus = element_of(right);
    return found;
  }

  const Case& case_;
  const Memory& memory_;
  std::set<int> partly_written_;
  std::optional<Simulation<Bounded>> simulation_;
};

}  // namespace

Verdict judge_claims(const Case& test, const Memory& memory) {
  const ArithmeticScope scope(test.contract().legal_arithmetic());
  ClaimJudge judge(test, memory);
  Verdict verdict;
  for (const Claim& claim : test.claims) {
    if (auto failure = judge.judge(claim, verdict.evidence))
      return Verdict::failing(std::move(*failure));
  }
  verdict.vacuous = verdict.evidence.elements == 0;
  return verdict;
}

}  // namespace warpcheck::oracles
