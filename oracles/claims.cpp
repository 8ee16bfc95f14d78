#include "oracles/claims.hpp"

#include <fmt/core.h>

#include <cstring>

#include "oracles/mismatch.hpp"
#include "support/text.hpp"
#include "warpcheck/evaluation.hpp"

namespace warpcheck::oracles {
namespace {

class ClaimJudge {
 public:
  ClaimJudge(const Case& test, const Memory& memory) : case_(test), memory_(memory) {}

  std::optional<Failure> judge(const Claim& claim, Evidence& evidence) {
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
  const std::byte* bytes_of(Place place) const {
    return memory_[place.buffer].data() + place.at * size_of(type_of(place));
  }
  double value_at(Place place) const { return load_real(type_of(place), bytes_of(place), 0); }

  bool same_bytes(Place left, Place right, Index count) const {
    return type_of(left) == type_of(right) &&
           std::memcmp(bytes_of(left), bytes_of(right), count * size_of(type_of(left))) == 0;
  }

  bool have_same_bytes(const View& left, const View& right) const {
    return left.count() != 0 && left.is_dense() && right.is_dense() &&
           same_bytes({left.buffer, left.offset}, {right.buffer, right.offset}, left.count());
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
        return same_bytes(left, right, 1);
      case Claim::Kind::within:
        return value_at(left) >= claim.low && value_at(left) <= claim.high;
      case Claim::Kind::near_reference:
        return std::abs(value_at(left) - reference_at(left).value()) <= claim.high;
      case Claim::Kind::equal:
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
    return poison && std::all_of(bytes_of(place), bytes_of(place) + size_of(type_of(place)),
                                 [&](std::byte part) { return part == std::byte{*poison}; });
  }

  Mismatch mismatch(const Claim& claim, Place left, Place right) {
    const auto number = [&](Place place) { return number_at(type_of(place), bytes_of(place), 0); };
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
