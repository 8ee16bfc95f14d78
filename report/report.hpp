#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/mutation.hpp"
#include "warpcheck/verdict.hpp"

namespace warpcheck::report {

inline constexpr int kSchemaVersion = 1;

enum class Status { pass, fail, waived, skipped, error };

std::string_view status_name(Status status);

using NamedNumbers = std::vector<std::pair<std::string, Number>>;

/// An input with so few elements that they are all shown.
struct ListedInput {
  std::string tensor;
  DType dtype = DType::f64;
  std::vector<Number> values;
  bool operator==(const ListedInput&) const = default;
};

struct Counterexample {
  NamedSizes sizes;
  NamedSizes shrunk_from;
  /// Relative to the report's folder; empty if there is no case, as in `source`.
  std::string file;
  std::string replay;  ///< A shell command, already quoted.
  Failure failure;
  std::string title;  ///< How the case was made.
  NamedNumbers scalars;
  std::vector<ListedInput> inputs;
  bool operator==(const Counterexample&) const = default;
};

/// The values that one size took.
struct SizeCoverage {
  std::string name;
  std::int64_t smallest = 0, largest = 0;
  std::int64_t distinct = 0;
  std::vector<std::int64_t> values;  ///< Ascending; thinned to at most 64.
  bool operator==(const SizeCoverage&) const = default;
};

/// The bits of one output on one case, so that two devices can be compared without the tensors.
struct Fingerprint {
  std::string inputs;  ///< A digest of the case; equal digests mean the same case.
  NamedSizes sizes;
  std::string tensor;
  std::string bits;  ///< A digest of the tensor after the run.
  bool operator==(const Fingerprint&) const = default;
};

/// One property of one operator.
struct Result {
  std::string op;
  std::string property;
  Status status = Status::skipped;
  std::string reason;  ///< Why it is skipped, waived or an error.
  /// Parts of the property that were left out, such as huge sizes on `emu`, each with its reason.
  std::vector<std::string> not_checked;
  std::int64_t cases = 0;  ///< Cases that ran, the next three counts included.
  std::int64_t declined = 0, undecidable = 0, vacuous = 0;
  Evidence evidence;
  std::vector<SizeCoverage> coverage;
  double seconds = 0;
  std::optional<Counterexample> counterexample;
  /// How the suite was run, if not plainly: "ptx", "memcheck". Part of the result's identity.
  std::string variant;
  std::vector<Fingerprint> fingerprints;  ///< Of the first few cases; `diff` compares them.
  bool is_mistake = false;                ///< The error is in the contract.
  bool operator==(const Result&) const = default;
};

struct Environment {
  std::string device;        ///< "emu", "emu:TARGET" or "cuda:N"
  std::string gpu;           ///< "NVIDIA H200"; empty on `emu`.
  std::string architecture;  ///< "sm_90", or "emu".
  std::string driver, toolkit;
  std::string library;       ///< The implementation's path.
  std::string library_hash;  ///< "sha256:..."
  std::string version, revision;
  std::uint64_t seed = 0;
  std::string profile;
  std::string command;
  std::string started;                ///< ISO 8601, UTC.
  std::string code;                   ///< On `emu`: which version of the kernels was checked.
  std::vector<std::string> left_out;  ///< What the whole run did not check, each with its reason.
  bool operator==(const Environment&) const = default;
};

/// Part `index` of `count`, counted from 1.
struct Shard {
  int index = 1, count = 1;
  /// A digest of the whole run's checks and case counts. Shards of one run agree on it.
  std::string plan;
  bool operator==(const Shard&) const = default;
};

struct Benchmark {
  std::string op;
  std::string implementation;
  NamedSizes sizes;
  double microseconds = 0;         ///< The median.
  double spread_microseconds = 0;  ///< The interquartile range.
  bool operator==(const Benchmark&) const = default;
};

/// One measurement of something that the bounds assume of the hardware.
struct Probe {
  std::string name;
  Status status = Status::skipped;
  std::string measured, allowed;
  std::optional<double> max_ulp;  ///< May be infinite.
  std::int64_t inputs = 0;
  bool sampled = false;  ///< The inputs were a sample, and not every one there is.
  std::string note;
  bool operator==(const Probe&) const = default;
};

struct Audit {
  std::string loaded_code;  ///< What the card would really load: "machine code for sm_90".
  std::vector<Probe> probes;
  bool operator==(const Audit&) const = default;
};

struct Report {
  Environment environment;
  bool complete = true;  ///< False if the run was interrupted.
  std::optional<Shard> shard;
  std::vector<Result> results;  ///< By operator, then property.
  std::vector<Benchmark> benchmarks;
  std::optional<Audit> audit;
  std::optional<Mutation> mutation;
  bool operator==(const Report&) const = default;
};

/// 1 if a check or a probe failed; else 2 for a mistake in a contract; else 3 if something could
/// not be checked; else 0.
int exit_status(const Report& report);

}  // namespace warpcheck::report
