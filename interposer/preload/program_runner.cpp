#include "interposer/preload/program_runner.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <set>
#include <utility>

#include "emulator/memory.hpp"
#include "interposer/preload/host_stack.hpp"

namespace warpcheck::interposer {
namespace {

using Kind = emu::Finding::Kind;

/// Some seconds of one warp on a card.
constexpr std::uint64_t kWarpBudget = 2'000'000'000;
/// As many as the emulator remembers, on the device and on the host.
constexpr std::size_t kRememberedFrees = 8192;

std::string subject_of(const Work& work) {
  const auto* launch = std::get_if<KernelLaunch>(&work.step);
  return launch != nullptr ? emu::readable_name(launch->kernel->name) : work.origin->call;
}

cudaError_t error_for(Kind kind) {
  switch (kind) {
    case Kind::misaligned:
      return cudaErrorMisalignedAddress;
    case Kind::assertion:
      return cudaErrorAssert;
    case Kind::trap:
      return cudaErrorLaunchFailure;
    case Kind::barrier:
    case Kind::endless_loop:
      return cudaErrorLaunchTimeout;
    default:
      return cudaErrorIllegalAddress;
  }
}

/// A transfer's place is the line of its call.
emu::Site site_of_call(const Origin& origin) {
  const HostPlace place = place_of(origin);
  return {
      .kernel = place.file.empty() ? fmt::format("{} {}", origin.call, place.words()) : origin.call,
      .file = place.file,
      .line = static_cast<std::uint32_t>(place.line),
      .has_thread = false};
}

/// Equal for findings of one kind at the same lines, in whatever order and whichever thread.
std::string key_of(const emu::Finding& finding) {
  std::set<std::string> places;
  for (const emu::Site& site : finding.sites) {
    std::string place = fmt::format("{} {}:{}", site.kernel, site.file,
                                    site.file.empty() ? site.ptx_line : site.line);
    for (const auto& [file, line] : site.inlined_at) place += fmt::format(" {}", line);
    places.insert(place);
  }
  std::string key = std::to_string(static_cast<int>(finding.kind));
  for (const std::string& place : places) key += " " + place;
  return key;
}

}  // namespace

void ProgramRunner::admit(Work& work) { work.origin = origin_here(gpu_.call); }

void ProgramRunner::run(const Work& work, Timeline& timeline) {
  if (fault_ != cudaSuccess) return;
  const bool is_host_call = std::holds_alternative<HostCall>(work.step);
  if (is_host_call || std::holds_alternative<KernelLaunch>(work.step)) print();
  if (std::holds_alternative<KernelLaunch>(work.step)) {
    const std::string kernel = subject_of(work);
    log_.add("launch " + kernel, [&] { return RunEvent{RunEvent::Kind::launch, kernel}; });
  }
  const auto footprint = std::make_shared<emu::Footprint>();
  const std::optional<emu::Finding> stopped =
      perform(gpu_.machine, work,
              {.deep_checks = true,
               .schedule = schedule_,
               .warp_budget = kWarpBudget,
               .on_finding = [&](emu::Finding finding) { report(work, std::move(finding)); },
               .threads = jobs_},
              timeline, footprint);
  for (const PendingWork::Race& race : pending_.add(*footprint, work.origin, timeline))
    report_race(work, race);
  if (is_host_call || signals_the_host(*footprint)) pending_.forget(timeline.past);
  if (stopped) stop(work, *stopped);
}

void ProgramRunner::stop(const Work& work, const emu::Finding& finding) {
  const auto* launch = std::get_if<KernelLaunch>(&work.step);
  if (launch == nullptr) {
    report(work, finding);
    return require(finding.kind != Kind::out_of_bounds);
  }
  fault_ = error_for(finding.kind);
  if (finding.kind != Kind::endless_loop || !gpu_.streams.has_several() ||
      !launch->kernel->signature.blocks_may_communicate)
    return report(work, finding);
  refuse(fmt::format(
      "{} waits for ever, perhaps for another stream; emu runs one kernel at a time, in the order "
      "of their launches",
      subject_of(work)));
}

// The host may poll a flag in its own memory, and so learn that the work is over.
bool ProgramRunner::signals_the_host(const emu::Footprint& footprint) const {
  return footprint.has_fence && std::ranges::any_of(footprint.pages, [](const auto& page) {
           return !emu::is_device_address(page.first * emu::Footprint::kPageBytes) &&
                  std::ranges::count(page.second, emu::Footprint::Use::atomic_write,
                                     &emu::Footprint::Part::use) != 0;
         });
}

void ProgramRunner::host_has_waited(const Clock& done) {
  print();
  pending_.forget(done);
  if (fault_ != cudaSuccess) throw Error{gpu_.sticky_error = std::exchange(fault_, cudaSuccess)};
}

void ProgramRunner::print() {
  const std::string printed = gpu_.machine.take_printed();
  if (printed.empty()) return;
  std::fwrite(printed.data(), 1, printed.size(), stdout);
  std::fflush(stdout);
}

void ProgramRunner::report_race(const Work& work, const PendingWork::Race& race) {
  emu::Finding finding{.kind = Kind::race, .address = race.address};
  for (const PendingWork::Access* access : {&race.earlier, &race.later}) {
    emu::Site& site =
        finding.sites.emplace_back(access->site ? *access->site : site_of_call(*access->origin));
    site.action = access->writes ? "write" : "read";
  }
  const std::optional<emu::Extent> extent = gpu_.machine.extent_near(race.address);
  finding.summary =
      fmt::format("a race on {}: nothing orders a {} and a {} on two streams",
                  extent ? fmt::format("byte {} of {}", race.address - extent->start, extent->name)
                         : "memory that has been freed",
                  finding.sites[0].action, finding.sites[1].action);
  report(work, std::move(finding), &race.earlier);
}

void ProgramRunner::report(const Work& work, emu::Finding finding,
                           const PendingWork::Access* other) {
  if (finding.sites.empty()) finding.sites.push_back(site_of_call(*work.origin));
  // What a kernel has spoiled is found when it is copied.
  const bool is_kernel = std::holds_alternative<KernelLaunch>(work.step);
  const std::string subject = !is_kernel && finding.sites.back().has_thread
                                  ? finding.sites.back().kernel
                                  : subject_of(work);
  log_.add(key_of(finding) + (has_refused_ ? " doubtful" : ""), [&] {
    RunEvent event{.kind = RunEvent::Kind::finding, .subject = subject, .finding = finding};
    const auto note_launch = [&](const std::string& kernel, const Origin& origin) {
      event.notes.emplace_back("launch", kernel + " " + place_of(origin, kernel).words());
    };
    if (other != nullptr && other->site) note_launch(other->site->kernel, *other->origin);
    if (is_kernel) note_launch(subject, *work.origin);
    note_allocation(finding.address, event.notes);
    if (has_refused_) event.reason = "it may stem from what emu could not run before it";
    return event;
  });
}

void ProgramRunner::note_allocation(emu::Address address, Notes& notes) const {
  const std::optional<emu::Extent> extent = gpu_.machine.extent_near(address);
  if (!extent || !histories_.contains(extent->start)) return;
  const auto words = [](const Origin& origin) {
    return fmt::format("by {} {}", origin.call, place_of(origin).words());
  };
  const auto& [allocated, freed] = histories_.at(extent->start);
  notes.emplace_back(
      "made", fmt::format("{}, {} bytes, {}", extent->name, extent->bytes, words(*allocated)));
  if (freed) notes.emplace_back("freed", words(*freed));
}

void ProgramRunner::refuse(const std::string& reason) {
  has_refused_ = true;
  log_.add("refusal " + reason,
           [&] { return RunEvent{.kind = RunEvent::Kind::refusal, .reason = reason}; });
}

emu::Region ProgramRunner::next_region(std::size_t bytes) {
  return {.name = fmt::format("allocation {}", ++allocations_), .bytes = bytes, .element_bytes = 0};
}

void ProgramRunner::allocated(emu::Address start) { histories_[start] = {origin_here(gpu_.call)}; }

void ProgramRunner::freed(emu::Address start) {
  histories_.at(start).freed = origin_here(gpu_.call);
  freed_.push_back(start);
  if (freed_.size() <= kRememberedFrees) return;
  // The address may be in use again.
  if (const auto old = histories_.find(freed_.front());
      old != histories_.end() && old->second.freed)
    histories_.erase(old);
  freed_.pop_front();
}

}  // namespace warpcheck::interposer
