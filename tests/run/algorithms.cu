// Thrust and CUB's device-wide algorithms against the standard library, over several tiles.

#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/merge.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>
#include <random>

#include "tests/run/scenario.cuh"

namespace {

constexpr int kItems = 20'011, kKeys = 200;
using Host = std::vector<int>;
using Device = thrust::device_vector<int>;

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x % 2 != 0; }
};
struct ByLastDigit {
  __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

Host items() {
  std::minstd_rand random(1);
  Host values(kItems);
  for (int& value : values) value = random() % kKeys;
  return values;
}

Host sorted(Host values) {
  std::ranges::sort(values);
  return values;
}

Host odd(const Host& values) {
  Host kept;
  std::ranges::copy_if(values, std::back_inserter(kept), IsOdd());
  return kept;
}

Host counts(const Host& values) {
  Host each(kKeys);
  for (const int value : values) ++each[value];
  return each;
}

bool starts_with(const Device& got, const Host& wanted) {
  Host seen(wanted.size());
  thrust::copy_n(got.begin(), seen.size(), seen.begin());
  return seen == wanted;
}

int* raw(Device& values) { return values.data().get(); }

/// Asks for the size of the scratch memory, and leaves that uninitialised.
template <typename Algorithm>
void with_scratch(const Algorithm& algorithm) {
  void* scratch = nullptr;
  std::size_t bytes = 0;
  OK(algorithm(scratch, bytes));
  OK(cudaMalloc(&scratch, bytes));
  OK(algorithm(scratch, bytes));
  OK(cudaFree(scratch));
}

#define CUB(algorithm, ...) \
  with_scratch([&](void* at, std::size_t& bytes) { return cub::algorithm(at, bytes, __VA_ARGS__); })

void try_thrust(const Host& host) {
  Device in = host, out(2 * kItems);
  EXPECT(thrust::reduce(in.begin(), in.end()) == std::accumulate(host.begin(), host.end(), 0));
  thrust::copy_if(in.begin(), in.end(), out.begin(), IsOdd());
  EXPECT(starts_with(out, odd(host)));

  Host wanted = host;
  std::ranges::stable_sort(wanted, ByLastDigit());
  thrust::stable_sort(in.begin(), in.end(), ByLastDigit());
  EXPECT(starts_with(in, wanted));
  thrust::sort(in.begin(), in.end());
  EXPECT(starts_with(in, sorted(host)));

  wanted.insert(wanted.end(), host.begin(), host.end());
  thrust::merge(in.begin(), in.end(), in.begin(), in.end(), out.begin());
  EXPECT(starts_with(out, sorted(wanted)));
  EXPECT(thrust::lower_bound(in.begin(), in.end(), 1) - in.begin() == counts(host)[0]);
  thrust::reduce_by_key(in.begin(), in.end(), thrust::constant_iterator<int>(1),
                        out.begin() + kItems, out.begin());
  EXPECT(starts_with(out, counts(host)));
  EXPECT(thrust::unique(in.begin(), in.end()) - in.begin() == kKeys);
}

void try_cub(const Host& host) {
  Device in = host, out(kItems), other(kItems), number(1), offsets = Host{0, 100, 100, kItems};
  Host sums(kItems);
  std::partial_sum(host.begin(), host.end(), sums.begin());
  CUB(DeviceReduce::Sum, raw(in), raw(out), kItems);
  EXPECT(out[0] == sums.back());
  CUB(DeviceScan::InclusiveSum, raw(in), raw(out), kItems);
  EXPECT(starts_with(out, sums));
  CUB(DeviceSegmentedReduce::Sum, raw(in), raw(out), 3, raw(offsets), raw(offsets) + 1);
  EXPECT(starts_with(out, {sums[99], 0, sums.back() - sums[99]}));
  CUB(DeviceSelect::If, raw(in), raw(out), raw(number), kItems, IsOdd());
  EXPECT(starts_with(out, odd(host)));
  CUB(DevicePartition::If, raw(in), raw(other), raw(number), kItems, IsOdd());
  EXPECT(starts_with(other, odd(host)));
  CUB(DeviceHistogram::HistogramEven, raw(in), raw(out), kKeys + 1, 0, kKeys, kItems);
  EXPECT(starts_with(out, counts(host)));
  CUB(DeviceRadixSort::SortKeys, raw(in), raw(out), kItems);
  EXPECT(starts_with(out, sorted(host)));
  CUB(DeviceRunLengthEncode::Encode, raw(out), raw(in), raw(other), raw(number), kItems);
  EXPECT(number[0] == kKeys && starts_with(other, counts(host)));
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  try_thrust(items());
  try_cub(items());
}
