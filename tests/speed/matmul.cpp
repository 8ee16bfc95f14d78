// The CPU time of a bounded matrix product against Eigen's in double, as a Markdown table.

#include <fmt/core.h>

#include <random>

#include "tests/speed/best_seconds.hpp"
#include "warpcheck/matrix.hpp"

namespace warpcheck {
namespace {

constexpr Index kSize = 512;

/// `make` turns a normal number into an element.
void measure(const char* operands, const auto& make) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run gets the same.
  std::normal_distribution<float> normal;
  Matrix<Bounded> a(kSize, kSize), b(kSize, kSize), bounded;
  Eigen::MatrixXd x(kSize, kSize), y(kSize, kSize), plain(kSize, kSize);
  for (Index i = 0; i < kSize; ++i) {
    for (Index j = 0; j < kSize; ++j) {
      x(i, j) = (a(i, j) = make(normal(random))).value();
      y(i, j) = (b(i, j) = make(normal(random))).value();
    }
  }
  const double eigen = best_seconds([&] { plain.noalias() = x * y; });
  const double ours = best_seconds([&] { bounded = matmul(a, b); });
  if (!(std::abs(bounded(1, 2).value() - plain(1, 2)) < 1e-9))
    throw std::runtime_error("the two products disagree");
  fmt::print("| {} | {:.1f} | {:.1f} | {:.1f}× |\n", operands, 1e3 * eigen, 1e3 * ours,
             ours / eigen);
}

}  // namespace
}  // namespace warpcheck

int main() {
  using warpcheck::Bounded;
  try {
    fmt::print("| Operands | Eigen, ms | Bounded, ms | Ratio |\n|---|---|---|---|\n");
    warpcheck::measure("Inputs", [](double x) { return Bounded(x); });
    warpcheck::measure("With errors, zeros and powers of two", [](double x) {
      return x < -1 ? Bounded(0) : x > 1 ? Bounded(2) : Bounded(x, 1e-7);
    });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "matmul_benchmark: %s\n", error.what());
    return 1;
  }
}
