#include "campaigns/mutate/findings.hpp"

#include <bit>
#include <fstream>

namespace warpcheck::campaigns {
namespace {

report::SourceLine source_line_of(const emu::Listing& listing,
                                  const emu::ListedInstruction& instruction) {
  if (instruction.line == 0) return {};
  return {std::filesystem::path(listing.files[instruction.file]).lexically_normal(),
          instruction.line};
}

std::string text_at(const report::SourceLine& place) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(place.file, ignored)) return "";
  std::ifstream file(place.file);
  std::string text;
  for (std::int64_t line = 0; line < place.line && file; ++line) std::getline(file, text);
  return file ? text.erase(0, text.find_first_not_of(" \t")).substr(0, 200) : "";
}

const emu::Listing& listing_with(const Mutant& mutant, const Suite& suite) {
  return *suite.kernels().at(mutant.kernel).trace.listing;
}

}  // namespace

report::KernelCoverage kernel_coverage(const device::KernelTrace& trace) {
  const emu::Listing& listing = *trace.listing;
  std::map<report::SourceLine, report::Coverage> lines;
  for (std::size_t i = 0; i < listing.code.size(); ++i) {
    const bool guarded = listing.code[i].guarded;
    lines[source_line_of(listing, listing.code[i])] +=
        {1, trace.coverage[i] & emu::kExecuted, guarded ? 2 : 0,
         guarded ? std::popcount(trace.coverage[i]) : 0};
  }
  report::KernelCoverage kernel{listing.name, trace.key};
  for (const auto& [place, coverage] : lines) {
    kernel.coverage += coverage;
    kernel.lines.push_back({place, coverage});
  }
  return kernel;
}

const emu::Change& change_of(const Mutant& mutant, const Suite& suite) {
  return listing_with(mutant, suite).code[mutant.fault.instruction].changes[mutant.fault.change];
}

report::Survivor survivor_of(const Mutant& mutant, const Suite& suite, const Fate& fate) {
  using report::Survivor;
  const emu::Listing& listing = listing_with(mutant, suite);
  const emu::ListedInstruction& instruction = listing.code[mutant.fault.instruction];
  const emu::Change& change = change_of(mutant, suite);
  const report::SourceLine place = source_line_of(listing, instruction);
  const char* category = fate.reaching == 0  ? Survivor::kNeverReached
                         : fate.changed_bits ? Survivor::kWithinBound
                                             : Survivor::kSameBits;
  return {listing.name, place,    instruction.ptx_line, text_at(place), change.kind,
          change.text,  category, fate.cases,           fate.reaching};
}

}  // namespace warpcheck::campaigns
