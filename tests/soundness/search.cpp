#include "tests/soundness/search.hpp"

#include <fmt/core.h>

#include <array>

#include "oracles/bounds.hpp"
#include "tests/soundness/legal.hpp"

namespace warpcheck::soundness {
namespace {

constexpr int kWays = 16;
constexpr std::size_t kShown = 24;

constexpr std::array<std::pair<Precision, const char*>, 15> kPrecisions{
    {{Precision::float32, "float32"},
     {Precision::tf32_products, "tf32_products"},
     {Precision::float32, "float32"},
     {Precision::f16_products, "f16_products"},
     {Precision::fast_math, "fast_math"},
     {Precision::bf16_products, "bf16_products"},
     {Precision::float32, "float32"},
     {Precision::fast_math, "fast_math"},
     {Precision::e4m3_products, "e4m3_products"},
     {Precision::e5m2_products, "e5m2_products"},
     {Precision::f16_accumulator, "f16_accumulator"},
     {Precision::bf16_accumulator, "bf16_accumulator"},
     {Precision::one_pass_variance, "one_pass_variance"},
     {Precision::fp8_accumulator, "fp8_accumulator"},
     {Precision::fast_exp, "fast_exp"}}};

}  // namespace

Findings search(std::uint64_t seed, std::int64_t evaluations, Multiply multiply) {
  Findings found;
  for (std::uint64_t number = 0; found.evaluations < evaluations; ++number) {
    const auto& [precision, name] = kPrecisions[number % kPrecisions.size()];
    const bool is_fp8 = precision == Precision::fp8_accumulator;
    const ArithmeticScope scope(
        allowing(is_fp8 ? allowing({}, Precision::e4m3_products) : Arithmetic{}, precision));
    const Random random = Random(seed).at(number);
    const Expression expression(random);
    const Bounded bound = bound_of(expression.root(), multiply);
    if (bound.kind() == Bounded::Kind::undecidable) {
      found.undecidable += kWays;
      continue;
    }
    for (int way = 0; way < kWays; ++way) {
      const double got = evaluate_legally(expression.root(), random.at(way));
      ++found.evaluations;
      if (oracles::accepts(bound, DType::f32, got)) continue;
      ++found.outside;
      found.shortest.push_back(fmt::format("{} under {}: got {:.9g}, expected {:.9g} within {:.3g}",
                                           to_string(expression.root()), name, got, bound.value(),
                                           bound.error()));
      std::ranges::stable_sort(found.shortest, {}, [](const std::string& text) {
        return std::ranges::count(text, '(') + std::ranges::count(text, ',');
      });
      found.shortest.resize(std::min(found.shortest.size(), kShown));
      break;
    }
  }
  return found;
}

}  // namespace warpcheck::soundness
