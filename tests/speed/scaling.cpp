// How the harness scales: memory with the length of a run, and time with the size of a case.

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "support/heap.hpp"
#include "tests/speed/runs.hpp"

namespace warpcheck::speed {
namespace {

double peak_mebibytes(int whose) {
  rusage usage{};
  ::getrusage(whose, &usage);
  return usage.ru_maxrss / 1024.0;
}

/// A peak never falls, so the shorter run goes first. Its cases are the first of the longer one's.
void measure_memory(const device::Options& options) {
  fmt::print("| Cases | Peak memory of warpcheck | Of its worker |\n|---|---|---|\n");
  for (const std::int64_t each : {100, 1000}) {
    std::int64_t cases = 0;
    {
      device::Device device(default_catalogue(), options, 1);
      const report::Report report = campaigns::check(
          {.selection = {.properties = {"reference", "memory", "stream"}},
           .settings = {.cases = each},
           .report_dir = std::filesystem::temp_directory_path() / "warpcheck-benchmark"},
          device);
      require_passes(report);
      for (const report::Result& result : report.results) cases += result.cases;
    }
    fmt::print("| {} | {:.1f} MiB | {:.1f} MiB |\n", cases, peak_mebibytes(RUSAGE_SELF),
               peak_mebibytes(RUSAGE_CHILDREN));
  }
}

struct Growth {
  const char* op;
  Sizes sizes;
  int grown;  ///< The size that is multiplied by ten.
};

void measure_time(device::Device& device, const Growth& growth) {
  const Contract& contract = find_contract(growth.op);
  const auto milliseconds_at = [&](const Sizes& sizes) {
    constexpr int kCases = 32;
    double best = INFINITY;
    for (int repeat = 0; repeat < 2; ++repeat)
      best = std::min(best, time_check(device, growth.op, {sizes}, kCases, 1).in_cases);
    return 1e3 * best / kCases;
  };
  Sizes larger = growth.sizes;
  larger[growth.grown] *= 10;
  const double before = milliseconds_at(growth.sizes), after = milliseconds_at(larger);
  fmt::print("| `{}` | `{}` | {} | {:.1f} ms | {:.1f}× | {:.1f}× |\n", growth.op,
             contract.spec().sizes[growth.grown].name, contract.elements(growth.sizes), before,
             1.0 * contract.elements(larger) / contract.elements(growth.sizes), after / before);
}

void measure_all(const std::string& device_name) {
  const device::Options options = with_shipped_kernels(device_name);
  measure_memory(options);
  fmt::print(
      "\n| Operator | Size that grows | Elements | Time of a case | Elements grow | Time grows |\n"
      "|---|---|---|---|---|---|\n");
  device::Device device(default_catalogue(), options, 1);
  for (const Growth& growth : std::vector<Growth>{{"relu_squared", {50'000}, 0},
                                                  {"row_sum", {4, 25'000}, 1},
                                                  {"scan_seq_fwd", {8, 96, 64, 32}, 0},
                                                  {"scan_seq_bwd", {4, 96, 64, 32}, 0},
                                                  {"moe_route", {4, 256, 512, 22}, 1}})
    measure_time(device, growth);
}

}  // namespace
}  // namespace warpcheck::speed

int main(int argc, char** argv) {
  warpcheck::keep_freed_memory();
  try {
    warpcheck::speed::measure_all(argc > 1 ? argv[1] : "auto");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "scaling_benchmark: %s\n", error.what());
    return 1;
  }
}
