#pragma once

#include "campaigns/mutate/survey.hpp"

namespace warpcheck::campaigns {

/// The usual test of a kernel, for comparison: one ordinary shape, five normal inputs, and
/// allclose. The unmutated kernel's outputs stand for its reference.
class Baseline {
 public:
  Baseline(const Contract& contract, std::uint64_t seed, device::Device& device);

  const NamedSizes& sizes() const { return sizes_; }
  bool kills(const Mutant& mutant) const;

 private:
  struct Input {
    Case test;
    Footprint footprint;
    Memory expected;
  };

  device::Device& device_;
  NamedSizes sizes_;
  std::vector<Input> inputs_;
};

}  // namespace warpcheck::campaigns
