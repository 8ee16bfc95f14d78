#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "warpcheck/verdict.hpp"

// What `mutate` measured.
namespace warpcheck::report {

struct Score {
  std::int64_t mutants = 0, killed = 0;
  std::int64_t baseline_killed = 0;  ///< Of the same mutants, by the allclose test.

  Score& operator+=(const Score& other);
  bool operator==(const Score&) const = default;
};

struct KindScore {
  std::string kind;
  Score score;
  bool operator==(const KindScore&) const = default;
};

/// A kill goes to the first property that makes it.
struct PropertyKills {
  std::string property;
  std::int64_t killed = 0;
  bool operator==(const PropertyKills&) const = default;
};

struct SourceLine {
  std::string file;  ///< Empty without `-lineinfo`.
  std::int64_t line = 0;
  auto operator<=>(const SourceLine&) const = default;
};

/// The longer search is this many more runs, each with the next seed.
constexpr int kLongerRounds = 20;

struct Survivor {
  static constexpr const char* kNeverReached = "never reached";
  static constexpr const char* kSameBits = "same bits";
  static constexpr const char* kWithinBound = "different bits within the bound";

  std::string kernel;
  SourceLine place;
  std::int64_t ptx_line = 0;
  std::string source;  ///< The line's text, if its file could be read.
  std::string kind, change;
  std::string category;                  ///< One of the three above.
  std::int64_t cases = 0, reaching = 0;  ///< Cases that it survived, of those that reach it.
  bool baseline_killed = false;
  std::int64_t longer_seeds = 0;  ///< The further seeds whose cases it met in the longer search.
  std::string longer_killer;      ///< The case that killed it there, on the last of those, if any.
  bool operator==(const Survivor&) const = default;
};

/// A guarded instruction is two branches: some lane passes its guard, and some lane does not.
struct Coverage {
  std::int64_t instructions = 0, executed = 0, branches = 0, taken = 0;

  Coverage& operator+=(const Coverage& other);
  bool operator==(const Coverage&) const = default;
};

struct LineCoverage {
  SourceLine place;
  Coverage coverage;
  bool operator==(const LineCoverage&) const = default;
};

struct KernelCoverage {
  std::string kernel;
  std::string symbol;  ///< Tells the instances of a template apart.
  Coverage coverage;
  std::vector<LineCoverage> lines;
  std::vector<std::int64_t> never_run;  ///< Lines of the PTX.
  bool operator==(const KernelCoverage&) const = default;
};

struct OperatorMutation {
  std::string op;
  std::string not_scored;     ///< Why not, if so.
  std::int64_t possible = 0;  ///< Its share of the mutants, which the sample is drawn from.
  std::int64_t untried = 0;   ///< Drawn, but left out of the score for want of time.
  Score score;
  NamedSizes baseline_sizes;
  std::vector<KindScore> kinds;
  std::vector<PropertyKills> properties;
  std::vector<Survivor> survivors;
  std::vector<KernelCoverage> kernels;
  bool operator==(const OperatorMutation&) const = default;
};

/// The totals are those of the operators, which are in order of name.
struct Mutation {
  Score score;
  std::vector<KindScore> kinds;
  std::vector<PropertyKills> properties;
  std::vector<OperatorMutation> operators;
  /// Kernels that no case launches. Known only if every operator was surveyed.
  std::vector<std::string> unlaunched;

  void add(OperatorMutation part);
  bool operator==(const Mutation&) const = default;
};

/// Each adds to the entry of that name, and keeps the list in order.
void add_to(std::vector<KindScore>& kinds, const KindScore& more);
void add_to(std::vector<PropertyKills>& properties, const PropertyKills& more);

/// Text for the terminal and for Markdown. The first row is the headings.
struct MutationTable {
  std::string title;
  std::vector<std::vector<std::string>> rows;
};
/// By operator, by kind and by property.
std::vector<MutationTable> score_tables(const Mutation& mutation);
/// "scan.cu:12", or "PTX line 40".
std::string place_of(const Survivor& survivor);
/// The totals in a sentence or two, then one for each operator that was not scored in full.
std::vector<std::string> remarks_on(const Mutation& mutation);

/// A record for each operator and source file. A line is hit if any of its instructions ran.
std::string to_lcov(const Mutation& mutation);

}  // namespace warpcheck::report
