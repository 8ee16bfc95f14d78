#pragma once

#include <map>
#include <span>

#include "campaigns/check.hpp"

namespace warpcheck::campaigns {

/// One fault in one kernel.
struct Mutant {
  std::string kernel;  ///< Its key.
  emu::Fault fault;
  std::string kind;
};

/// What a case did to the unmutated kernels.
struct Footprint {
  std::vector<device::KernelTrace> kernels;
  std::uint64_t warp_instructions = 0;

  bool reaches(const Mutant& mutant) const;
  /// The case's run with the mutant in it.
  Outcome rerun(const Case& test, const Mutant& mutant, device::Device& device) const;
  /// Runs the case unmutated, and keeps what it did.
  Outcome record(const Case& test, device::Device& device);
};

/// A case that the unmutated kernels do not fail.
struct KnownCase {
  const Contract* contract;
  std::string property;
  properties::Trial trial;
  Footprint footprint;
  std::uint64_t digest = 0;  ///< Of its outcome.
  bool is_tight = false;     ///< Its values are judged, and can show a worse rounding.
  double cost = 0;           ///< In about the time of a warp instruction.
};

/// One operator's checks, run on its unmutated kernels.
struct Survey {
  const Contract* contract = nullptr;
  std::vector<report::Result> results;
  std::string broken_property;  ///< One that fails or cannot be checked; all else is then empty.
  std::vector<KnownCase> cases;
  /// By key, with their listings and the coverage of all the cases together.
  std::map<std::string, device::KernelTrace> kernels;
  std::vector<std::string> library;  ///< The keys of all the implementation's kernels.
};

/// Judging is most of a survey's time. Without it only a fault counts as a failure, so whoever
/// finds that a case kills must see that the unmutated kernels pass it.
enum class Judging { every_case, none };

Survey survey(const Contract& contract, const CheckOptions& options, device::Device& device,
              const ThreadPool& pool, Judging judging);

/// Equal for outcomes that a judge cannot tell apart.
std::uint64_t digest_of(const Outcome& outcome);
Verdict verdict_on(const properties::Trial& trial, const Case& test, const Outcome& outcome);

}  // namespace warpcheck::campaigns
