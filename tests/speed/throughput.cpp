// Prints how many cases warpcheck checks in a second. baseline.py gives it the sizes of its own.

#include <fmt/core.h>

#include <iostream>
#include <iterator>
#include <sstream>

#include "support/heap.hpp"
#include "tests/speed/runs.hpp"

namespace warpcheck::speed {
namespace {

std::vector<Sizes> read_sizes(const Contract& contract) {
  std::vector<Sizes> all;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream numbers(line);
    all.emplace_back(std::istream_iterator<std::int64_t>(numbers),
                     std::istream_iterator<std::int64_t>());
    if (all.back().size() != contract.spec().sizes.size())
      throw std::runtime_error(fmt::format("'{}' is not the sizes of {}", line, contract.name()));
  }
  if (all.empty()) throw std::runtime_error("no sizes were given");
  return all;
}

double cases_a_second(const std::string& device_name, const std::string& op, int jobs) {
  const std::vector<Sizes> sizes = read_sizes(find_contract(op));
  device::Device device(default_catalogue(), with_shipped_kernels(device_name), jobs);
  // Starting the workers and loading the kernels is left out, as the script leaves out its imports.
  for (double warmed = 0; warmed < 1;)
    warmed += time_check(device, op, sizes, 100 * jobs, jobs).wall;
  const std::int64_t cases = std::ssize(sizes) * (2 + jobs);  // Long enough to time.
  return cases / time_check(device, op, sizes, cases, jobs).wall;
}

}  // namespace
}  // namespace warpcheck::speed

int main(int argc, char** argv) {
  warpcheck::keep_freed_memory();
  try {
    if (argc != 4 || std::stoi(argv[3]) < 1)
      throw std::runtime_error("give DEVICE OPERATOR JOBS, and a line of sizes for each case");
    fmt::print("{:.0f}\n", warpcheck::speed::cases_a_second(argv[1], argv[2], std::stoi(argv[3])));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "throughput_benchmark: %s\n", error.what());
    return 1;
  }
}
