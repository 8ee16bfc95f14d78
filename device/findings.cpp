#include "device/findings.hpp"

namespace warpcheck::device {
namespace {

Failure::Kind kind_of(emu::Finding::Kind kind) {
  using enum emu::Finding::Kind;
  switch (kind) {
    case out_of_bounds:
    case misaligned:
    case input_written:
      return Failure::Kind::memory;
    case race:
      return Failure::Kind::race;
    case uninitialised:
      return Failure::Kind::uninitialised;
    case barrier:
      return Failure::Kind::barrier;
    case trap:
    case assertion:
      return Failure::Kind::crash;
    case endless_loop:
      break;
  }
  return Failure::Kind::hang;
}

}  // namespace

Failure failure_of(const emu::Finding& finding) {
  Failure failure = Failure::of(kind_of(finding.kind), finding.summary);
  for (const emu::Site& site : finding.sites) {
    failure.sites.push_back({site.action,
                             site.kernel,
                             {site.block.x, site.block.y, site.block.z},
                             {site.thread.x, site.thread.y, site.thread.z},
                             site.file,
                             site.line,
                             site.ptx_line});
    failure.sites.back().is_any_thread = !site.has_thread;
    for (const auto& [file, line] : site.inlined_at)
      failure.sites.back().inlined_at.push_back({file, line});
  }
  return failure;
}

}  // namespace warpcheck::device
