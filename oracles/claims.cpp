#include "oracles/claims.hpp"

#include <fmt/core.h>

#include <cstring>

#include "oracles/bounds.hpp"
#include "support/text.hpp"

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
    Failure failure;
    Index wrong = 0;
    claim.left.for_each([&](Index k, Index at) {
      const Element left{claim.left.buffer, at}, right{claim.right.buffer, claim.right.position(k)};
      const std::optional<bool> holds = holds_for(claim, left, right);
      ++(holds ? evidence.elements : evidence.undecidable);
      if (holds.value_or(true)) return;
      if (wrong++ == 0) {
        mapper.emplace(case_.buffers[left.buffer].name, claim.left.shape);
        failure.details.push_back("first   " + describe(claim, left, right));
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
  struct Element {
    int buffer;
    Index at;
  };

  DType type_of(Element element) const { return case_.buffers[element.buffer].dtype; }
  const std::byte* bytes_of(Element element) const {
    return memory_[element.buffer].data() + element.at * size_of(type_of(element));
  }
  double value_at(Element element) const {
    return load_real(type_of(element), bytes_of(element), 0);
  }

  bool same_bytes(Element left, Element right, Index count) const {
    return type_of(left) == type_of(right) &&
           std::memcmp(bytes_of(left), bytes_of(right), count * size_of(type_of(left))) == 0;
  }

  bool have_same_bytes(const View& left, const View& right) const {
    return left.count() != 0 && left.is_dense() && right.is_dense() &&
           same_bytes({left.buffer, left.offset}, {right.buffer, right.offset}, left.count());
  }

  const Bounded& reference_at(Element element) {
    if (!simulation_) simulation_.emplace(case_).run_all();
    return simulation_->buffer(element.buffer)[element.at];
  }

  double slack(Element left, Element right) {
    return reference_at(left).error() + reference_at(right).error();
  }

  /// Nothing if the claim is undecidable there. Comparisons are written so that NaN fails.
  std::optional<bool> holds_for(const Claim& claim, Element left, Element right) {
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

  std::string describe(Element element) const {
    const Buffer& buffer = case_.buffers[element.buffer];
    const std::size_t width = size_of(buffer.dtype);
    const bool is_poison =
        buffer.poison &&
        std::memcmp(bytes_of(element), Bytes(width, std::byte{*buffer.poison}).data(), width) == 0;
    return fmt::format("{} = {}{}", element_name(buffer.name, buffer.shape, element.at),
                       number_text(value_at(element), buffer.dtype),
                       is_poison ? ", its poison: it was never written" : "");
  }

  std::string describe(const Claim& claim, Element left, Element right) {
    switch (claim.kind) {
      case Claim::Kind::same_bits:
        return fmt::format("{}; {}", describe(left), describe(right));
      case Claim::Kind::within:
        return fmt::format("{}, outside [{}, {}]", describe(left), claim.low, claim.high);
      case Claim::Kind::near_reference:
        return fmt::format("{}, expected {:.9g}", describe(left), reference_at(left).value());
      case Claim::Kind::equal:
        break;
    }
    return fmt::format("{}; {}; allowed difference {:.2g}", describe(left), describe(right),
                       slack(left, right));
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
