#pragma once

#include <algorithm>
#include <cmath>
#include <ctime>

namespace warpcheck {

inline constexpr int kRepeats = 7;

/// The least CPU time of so many runs.
double best_seconds(const auto& work) {
  double best = INFINITY;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const std::clock_t start = std::clock();
    work();
    best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return best;
}

}  // namespace warpcheck
