// A script's claims about chance.

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "warpcheck/errors.hpp"
#include "warpcheck/script.hpp"

namespace warpcheck {
namespace {

/// Fewer could hardly fail, and would read as a pass.
constexpr std::int64_t kLeastSamples = 1024;
/// A continuous distribution is tried between so many equal steps.
constexpr int kSteps = 32;

}  // namespace

Cdf Cdf::categorical(const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!(total > 0) || !std::isfinite(total) || std::ranges::min(weights) < 0)
    throw ContractError("the chances of a distribution must be 0 or more, and not all 0");
  Cdf cdf{{{-1, 0}}};
  double below = 0;
  for (int k = 0; const double weight : weights)
    cdf.points.emplace_back(k++, (below += weight) / total);
  return cdf;
}

Cdf Cdf::uniform(double low, double high) {
  // Generators differ in which end they may give, so the points at the ends lie outside both.
  Cdf cdf{{{std::nextafter(low, -INFINITY), 0}}};
  for (int k = 1; k <= kSteps; ++k)
    cdf.points.emplace_back(std::lerp(low, high, 1.0 * k / kSteps), 1.0 * k / kSteps);
  return cdf;
}

Cdf Cdf::normal(double mean, double deviation) {
  constexpr double kReach = 4;
  Cdf cdf;
  for (int k = 0; k <= kSteps; ++k) {
    const double z = kReach * (2.0 * k / kSteps - 1);
    cdf.points.emplace_back(mean + z * deviation, std::erfc(-z / std::numbers::sqrt2) / 2);
  }
  return cdf;
}

void Script::claim_of_chance(Claim chance) {
  if (chance.left.is_null() || chance.right.is_null() || chance.left.count() < kLeastSamples)
    throw ContractError(fmt::format("'{}' needs {} elements or more", chance.text, kLeastSamples));
  claim(std::move(chance));
}

void Script::expect_random(const View& view, const Cdf& cdf, const std::string& text) {
  const View points =
      tensor("distribution", DType::f64, {std::ssize(cdf.points), 2}, [&](std::int64_t k) {
        return k % 2 == 0 ? cdf.points[k / 2].first : cdf.points[k / 2].second;
      });
  claim_of_chance({Claim::Kind::distributed, text, view, points});
  expect_independent(view, view, cdf, text);
}

void Script::expect_independent(const View& left, const View& right, const Cdf& cdf,
                                std::string text) {
  const auto is_a_chance = [](const auto& point) { return point.second >= 0 && point.second <= 1; };
  if (cdf.points.empty() || !std::ranges::all_of(cdf.points, is_a_chance))
    throw ContractError(fmt::format("the distribution of '{}' needs chances from 0 to 1", text));
  // The point that splits the samples most evenly tells most.
  const auto [value, chance] = std::ranges::min(
      cdf.points, {}, [](const auto& point) { return std::abs(point.second - 0.5); });
  claim_of_chance({Claim::Kind::independent, std::move(text), left, right, value, chance});
}

void Script::expect_unbiased(const View& rounded, const View& exact, std::string text) {
  claim_of_chance({Claim::Kind::unbiased, std::move(text), rounded, exact});
}

}  // namespace warpcheck
