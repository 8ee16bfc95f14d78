#include "campaigns/audit/probe_device.hpp"

#include <fmt/core.h>

#include <cstring>

#include "support/text.hpp"
#include "warpcheck/contract.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::audit {
namespace {

constexpr const char* kProbeOperator = "audit_probe";

/// Only tells a worker how to lay out ProbeArgs; no judge ever sees it.
void declare_probe(Contract& op) {
  op.inout<std::int64_t>("words", {Extent(std::int64_t{kWords})});
  op.output<std::int32_t>("scratch", {Extent(1)});
  for (const char* name : {"function", "count", "stride"}) op.parameter(name);
  for (const char* name : {"operand", "allowed_ulps"}) op.scalar(name).favour({0});
  op.reference([](auto& /*call*/) {});
}

device::Options probing(device::Options options, const std::filesystem::path& library) {
  if (!std::filesystem::exists(library))
    throw CannotCheck(fmt::format("{} is missing; give --probes the lib folder of warpcheck",
                                  printable(library.string())));
  options.library = library;
  return options;
}

Case case_of(const Sweep& sweep, const Catalogue& catalogue) {
  const Call call{
      .op = kProbeOperator,
      .arguments = {{static_cast<std::int64_t>(sweep.function), sweep.count, sweep.stride},
                    {sweep.operand, sweep.allowed_ulps}},
      .pointers = {{0}, {1}},
      .declared_by = &catalogue.find(kProbeOperator)};
  return {.op = kProbeOperator,
          .buffers = {{"words", DType::i64, {kWords}, Bytes(sizeof(Words))},
                      {"scratch", DType::i32, {1}, {}, 0xff}},
          .steps = {DeviceStep{{call}}}};
}

}  // namespace

ProbeDevice::ProbeDevice(device::Options options, const std::filesystem::path& library,
                         const std::stop_token& stop)
    : device_({{kProbeOperator, declare_probe}}, probing(std::move(options), library), 1, stop) {}

Words ProbeDevice::measure(const Sweep& sweep) {
  const Outcome outcome = device_.run(case_of(sweep, device_.catalogue()));
  if (outcome.fault) throw CannotCheck(outcome.fault->summary);
  if (!outcome.not_run.empty()) throw CannotCheck(outcome.not_run);
  const Outcome::StepResult& step = outcome.steps.at(0);
  Words words{};
  for (const auto& [buffer, bytes] : step.changed) {
    if (buffer == 0) std::memcpy(words.data(), bytes.data(), sizeof words);
  }
  if (words[kSeen] != static_cast<std::uint64_t>(sweep.count)) {
    throw CannotCheck(fmt::format("the probe tried {} of {} inputs ({})", words[kSeen], sweep.count,
                                  step.calls.at(0).name));
  }
  return words;
}

std::string ProbeDevice::printed_by(const Sweep& sweep) {
  const std::string printed = device_.run(case_of(sweep, device_.catalogue())).printed;
  return printed + device_.retire_workers();
}

}  // namespace warpcheck::audit
