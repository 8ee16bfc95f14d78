#pragma once

#include "device/stretched.hpp"

namespace warpcheck::device {

/// An output of a huge case.
struct SampledOutput {
  int buffer;
  const StretchedTensor& tensor;
  const std::byte* address;
};

/// Fills in the outcome of a huge case in which only some blocks ran. Each slice on the device
/// began as one of the case's, so any that those blocks wrote whole stands for it. Where such
/// copies differ, the further samples have the others. Returns false if every block ran.
bool read_samples(const Case& test, const std::vector<SampledOutput>& outputs, Backend& backend,
                  Outcome& outcome);

}  // namespace warpcheck::device
