#include "oracles/statistics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unsupported/Eigen/FFT>

namespace warpcheck::oracles {
namespace {

using Samples = std::vector<double>;

/// −log of the chance that each side of each of so many tests may have.
double surprise_allowed(double tests) { return std::log(2 * tests / kFalseAlarmsPerClaim); }

/// Hoeffding and Azuma: how far a sum of terms may stray, where each has a mean of 0 given those
/// before it, and lies in an interval of length 1.
double drift_allowed(double terms, double tests) {
  return std::sqrt(terms * surprise_allowed(tests) / 2);
}

/// Chernoff: a share of n trials lies so far from its chance with a chance of e^(−n·divergence).
double divergence(double share, double chance) {
  const auto part = [](double a, double b) { return a == 0 ? 0 : a * std::log(a / b); };
  return part(share, chance) + part(1 - share, 1 - chance);
}

std::string departure_from(const Samples& points, const Samples& samples) {
  const double count = samples.size();
  if (std::ranges::any_of(samples, [](double x) { return std::isnan(x); })) return "some are NaN";
  double worst = surprise_allowed(points.size() / 2.0) / count;
  std::string found;
  for (std::size_t k = 0; k + 1 < points.size(); k += 2) {
    const double share =
        std::ranges::count_if(samples, [&](double x) { return x <= points[k]; }) / count;
    if (!(divergence(share, points[k + 1]) > worst)) continue;
    worst = divergence(share, points[k + 1]);
    found = fmt::format("{:.4g}% of {} are at most {:g}, where {:.4g}% are due", 100 * share,
                        samples.size(), points[k], 100 * points[k + 1]);
  }
  return found;
}

/// Σ left[i]·right[i + shift] for every shift, of which the negative ones wrap to the end.
Samples correlations(Samples left, Samples right) {
  const std::size_t length = std::bit_ceil(left.size() + right.size());
  left.resize(length);
  right.resize(length);
  Eigen::FFT<double> fft;
  std::vector<std::complex<double>> first, second;
  fft.fwd(first, left);
  fft.fwd(second, right);
  for (std::size_t k = 0; k < length; ++k) second[k] *= std::conj(first[k]);
  fft.inv(right, second);
  return right;
}

std::string dependence_between(Samples left, Samples right, const Claim& claim) {
  const double chance = claim.high;
  for (Samples* side : {&left, &right}) {
    for (double& x : *side) x = (x <= claim.low ? 1 : 0) - chance;
  }
  const Samples sums = correlations(left, right);
  const auto lefts = std::ssize(left), rights = std::ssize(right);
  double worst = 1;
  std::string found;
  for (std::int64_t shift = claim.left == claim.right ? 1 : 1 - lefts; shift < rights; ++shift) {
    const double terms = std::min(lefts, rights - shift) - std::max<std::int64_t>(0, -shift);
    const double sum = sums[shift < 0 ? shift + std::ssize(sums) : shift];
    const double excess =
        std::abs(sum) / (std::max(chance, 1 - chance) * drift_allowed(terms, lefts + rights));
    if (excess <= worst) continue;
    worst = excess;
    found = fmt::format("element k and element k {} {}{} have a correlation of {:.2f}",
                        shift < 0 ? '-' : '+', std::abs(shift),
                        claim.left == claim.right ? "" : " of the other",
                        sum / terms / (chance * (1 - chance)));
  }
  return found;
}

/// Rounding to nearest has no bias on the whole, so values are grouped by their sign and by where
/// they lie between their neighbours.
std::string bias_of(DType type, const Samples& results, const Samples& exact) {
  constexpr int kPlaces = 4;
  struct Group {
    double count = 0, drift = 0;
  };
  std::array<Group, 2 * kPlaces> groups;
  for (std::size_t k = 0; k < exact.size(); ++k) {
    const double low = round_to(type, exact[k], {Rounding::down}),
                 step = round_to(type, exact[k], {Rounding::up}) - low;
    if (!std::isfinite(step) || step == 0) continue;
    const double place = (exact[k] - low) / step;
    Group& group = groups[(exact[k] < 0 ? kPlaces : 0) +
                          std::min(static_cast<int>(place * kPlaces), kPlaces - 1)];
    ++group.count;
    group.drift += (results[k] > low ? 1 : 0) - place;
  }
  for (int k = 0; const auto& [count, drift] : groups) {
    if (std::abs(drift) > drift_allowed(count, groups.size())) {
      return fmt::format(
          "{} {} values, {}% to {}% of the way between their neighbours, err by {:+.3f} of a step "
          "on average",
          count, k < kPlaces ? "positive" : "negative", k % kPlaces * 100 / kPlaces,
          (k % kPlaces + 1) * 100 / kPlaces, drift / count);
    }
    ++k;
  }
  return "";
}

}  // namespace

std::optional<Failure> judge_statistics(const Claim& claim, const std::vector<Buffer>& buffers,
                                        const Memory& memory) {
  const auto samples_of = [&](const View& view) {
    Samples samples(view.count());
    view.for_each([&](std::int64_t k, std::int64_t at) {
      samples[k] = load_real(buffers[view.buffer].dtype, memory[view.buffer].data(), at);
    });
    return samples;
  };
  const Samples left = samples_of(claim.left), right = samples_of(claim.right);
  const Buffer& buffer = buffers[claim.left.buffer];
  const std::string found = claim.kind == Claim::Kind::distributed ? departure_from(right, left)
                            : claim.kind == Claim::Kind::independent
                                ? dependence_between(left, right, claim)
                                : bias_of(buffer.dtype, left, right);
  if (found.empty()) return std::nullopt;
  return Failure::of(
      Failure::Kind::claim,
      fmt::format("chance does not explain {} against the claim \"{}\"", buffer.name, claim.text),
      {{"found", found}});
}

}  // namespace warpcheck::oracles
