#pragma once

#include "properties/property.hpp"

namespace warpcheck::properties {

/// The ways in which a launcher answers a CUDA error: it returns it, or ends the process.
constexpr bool is_a_refusal(Failure::Kind kind) {
  return kind == Failure::Kind::status || kind == Failure::Kind::crash;
}

/// A trial that has been built, run and judged.
struct Attempt {
  Case test;
  Outcome outcome;
  Verdict verdict;
  Recipe recipe;

  /// The main call's sizes, as the device had them.
  NamedSizes sizes() const;
  /// How many of its axes are empty, if the call was refused: most launchers forget that a grid
  /// needs a block. Otherwise 0.
  int refused_empty_axes() const;
};

Attempt attempt(const Trial& trial, device::Device& device,
                device::Timeout timeout = device::Timeout::full);

/// A trial that replays a case as it is.
Trial trial_of(Case test);

/// The simplest failing attempt that can be reached from one. The kernel is rerun for every
/// candidate. An interruption ends the search with the best so far.
Attempt shrink(const Contract& contract, const Trial& trial, Attempt failing,
               device::Device& device);

}  // namespace warpcheck::properties
