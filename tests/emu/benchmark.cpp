// The emulator's CPU time against the same loops in scalar C++, as a Markdown table.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tests/emu/rig.hpp"
#include "tests/speed/best_seconds.hpp"

namespace warpcheck::emu {
namespace {

using Floats = std::vector<float>;

[[gnu::noinline]] void iterate(const Floats& x, Floats& y, int steps) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    float a = x[i], b = a + 1, c = a + 2, d = a + 3;
    for (int step = 0; step < steps; ++step) {
      a = a * 0.5F + b;
      b = b * 0.25F + 1;
      c = c * 0.5F + d;
      d = d * 0.25F + 2;
    }
    y[i] = a + b + c + d;
  }
}

[[gnu::noinline]] void saxpy(const Floats& x, Floats& y, int n) {
  for (int i = 0; i < n; ++i) y[i] = 2 * x[i] + y[i];
}

[[gnu::noinline]] void square(const Floats& x, Floats& y, int n) {
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += x[row * n + k] * x[k * n + column];
      y[row * n + column] = sum;
    }
  }
}

struct Workload {
  const char* kernel;
  void (*scalar)(const Floats&, Floats&, int);
  std::size_t elements;
  int argument;
  LaunchShape shape;
};

void measure(const Workload& work) {
  Floats x(work.elements), y(work.elements, 1);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(1 + i % 997) / 997;
  const Floats start = y;
  const double scalar = best_seconds([&] { work.scalar(x, y, work.argument); });
  fmt::print("| `{}` | {:.1f} ms |", work.kernel, 1e3 * scalar);
  for (const bool deep : {false, true}) {
    Rig rig(built_file("speed.ptx"));
    rig.options.deep_checks = deep;
    const Address in = rig.upload(x), out = rig.upload(start);
    rig.machine.set_role(in, Role::input);
    const double seconds = best_seconds([&] {
      if (const auto finding = rig.launch(work.kernel, work.shape, in, out, work.argument)) {
        throw std::runtime_error(finding->summary);
      }
    });
    const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-4F * std::abs(b); };
    if (!std::ranges::equal(rig.download<float>(out, y.size()), y, close)) {
      throw std::runtime_error("the emulator and the scalar loop disagree");
    }
    fmt::print(" {:.1f}× | {:.0f} M |", seconds / scalar,
               1e-6 * static_cast<double>(rig.machine.warp_instructions()) / kRepeats / seconds);
  }
  fmt::print("\n");
}

void measure_launches() {
  constexpr int kLaunches = 20'000;
  Rig rig(built_file("speed.ptx"));
  const Address x = rig.upload(Floats(8));
  const double seconds = best_seconds([&] {
    for (int i = 0; i < kLaunches; ++i) rig.launch("saxpy", {{1}, {256}}, x, x, 8);
  });
  fmt::print("\nA launch of 256 threads on 8 elements takes {:.1f} µs.\n",
             1e6 * seconds / kLaunches);
}

void measure_all() {
  fmt::print(
      "| Kernel | Scalar C++ | Emulator | Warp instructions a second | With deep checks | "
      "Warp instructions a second |\n|---|---|---|---|---|---|\n");
  measure({"iterate", iterate, 1 << 14, 500, {{64}, {256}}});
  measure({"saxpy", saxpy, 1 << 22, 1 << 22, {{1 << 14}, {256}}});
  measure({"square", square, 240 * 240, 240, {{15, 15}, {16, 16}}});
  measure_launches();
}

}  // namespace
}  // namespace warpcheck::emu

int main() {
  try {
    warpcheck::emu::measure_all();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "emu_benchmark: %s\n", error.what());
    return 1;
  }
}
