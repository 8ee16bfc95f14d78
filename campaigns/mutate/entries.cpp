#include "campaigns/mutate/entries.hpp"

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

}  // namespace

report::KernelCoverage kernel_coverage(const device::KernelTrace& trace) {
  const emu::Listing& listing = *trace.listing;
  report::KernelCoverage kernel{listing.name, trace.key};
  std::map<report::SourceLine, report::Coverage> lines;
  for (std::size_t i = 0; i < listing.code.size(); ++i) {
    const bool guarded = listing.code[i].guarded;
    // A branch that is never taken has still run.
    const bool ran = (trace.coverage[i] & (listing.code[i].branches ? 0xff : emu::kExecuted)) != 0;
    lines[source_line_of(listing, listing.code[i])] +=
        {1, ran ? 1 : 0, guarded ? 2 : 0, guarded ? std::popcount(trace.coverage[i]) : 0};
    if (!ran) kernel.never_run.push_back(listing.code[i].ptx_line);
  }
  for (const auto& [place, coverage] : lines) {
    kernel.coverage += coverage;
    kernel.lines.push_back({place, coverage});
  }
  return kernel;
}

report::Survivor survivor_of(const Mutant& mutant, const Suite& suite, const MutantResult& result) {
  using report::Survivor;
  const emu::Listing& listing = *suite.kernels().at(mutant.kernel).trace.listing;
  const emu::ListedInstruction& instruction = listing.code[mutant.fault.instruction];
  const emu::Change& change = instruction.changes[mutant.fault.change];
  const report::SourceLine place = source_line_of(listing, instruction);
  const char* category = result.reaching == 0  ? Survivor::kNeverReached
                         : result.changed_bits ? Survivor::kWithinBound
                                               : Survivor::kSameBits;
  return {listing.name, place,    instruction.ptx_line, text_at(place), change.kind,
          change.text,  category, result.cases,         result.reaching};
}

}  // namespace warpcheck::campaigns
