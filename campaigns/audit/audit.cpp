#include "campaigns/audit/audit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "campaigns/audit/binary.hpp"
#include "campaigns/audit/probes.hpp"
#include "campaigns/audit/sanitizers.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::audit {
namespace {

using report::Status;

/// The implementation's device code, or why it cannot be read.
struct Binary {
  std::vector<Module> modules;
  std::string unreadable;

  explicit Binary(const std::filesystem::path& library) {
    try {
      modules = read_modules(library);
    } catch (const CannotCheck& error) {
      unreadable = error.what();
    }
  }

  std::set<std::string> fast_functions() const {
    std::set<std::string> names;
    for (const Module& module : modules) names.merge(fast_math_functions(module.ptx));
    return names;
  }
};

int architecture_of(const device::Info& info) { return std::stoi(info.architecture.substr(3)); }

bool allows_fast_math(const Subject& subject) {
  return std::ranges::all_of(
      campaigns::select_operators(subject.device.catalogue(), subject.check.selection.globs),
      [&](const Contract* contract) {
        return !subject.device.info().has(contract->name()) ||
               std::ranges::count(contract->spec().precisions, Precision::fast_math) != 0;
      });
}

/// Whether the implementation was built with --use_fast_math, though its contracts do not allow it.
report::Probe build_probe(const Subject& subject, const Binary& binary) {
  const bool allowed = allows_fast_math(subject);
  report::Probe probe{.name = "build flags",
                      .allowed = allowed ? "--use_fast_math" : "no --use_fast_math"};
  const std::set<std::string> fast = binary.fast_functions();
  const auto opaque = std::ranges::count(binary.modules, "", &Module::ptx);
  probe.inputs = std::ssize(binary.modules) - opaque;
  if (!fast.empty()) {
    probe.status = allowed ? Status::pass : Status::fail;
    probe.measured = "--use_fast_math";
    probe.note = fmt::format("the PTX has the fast {}", fmt::join(fast, ", "));
  } else if (!binary.unreadable.empty()) {
    probe.note = binary.unreadable;
  } else if (opaque != 0) {
    probe.note = fmt::format("no PTX to read them from in {}", count_of(opaque, "module"));
  } else {
    probe.status = Status::pass;
    probe.measured = "no sign of fast math";
  }
  return probe;
}

/// Measures the functions as the implementation's build has them.
Part probe_arithmetic(const Subject& subject, const Binary& binary) {
  report::Probe build = build_probe(subject, binary);
  const bool is_fast = build.status == Status::fail;
  Part part;
  try {
    if (!is_fast && std::filesystem::exists(subject.probes) &&
        !Binary(subject.probes).fast_functions().empty())
      throw CannotCheck("warpcheck's probes were built with --use_fast_math; rebuild without it");
    ProbeDevice device(subject.device.options(),
                       is_fast ? subject.fast_math_probes : subject.probes, subject.device.stop());
    part.probes = measure_arithmetic(device);
  } catch (const CannotCheck& error) {
    part = left_out("arithmetic", Status::error, error.what());
  }
  std::vector<std::string> strays;
  for (const report::Probe& probe : part.probes) {
    if (probe.status == Status::fail) strays.push_back(probe.name);
  }
  if (is_fast && !strays.empty())
    build.note += fmt::format("; out of bounds with that flag: {}", fmt::join(strays, ", "));
  part.probes.insert(part.probes.begin(), std::move(build));
  return part;
}

Part check_from_ptx(const Subject& subject, const Binary& binary) {
  const std::string name = "driver's PTX compiler";
  if (subject.device.info().is_emulated()) return left_out(name, Status::skipped, "it needs a GPU");
  if (!binary.unreadable.empty()) return left_out(name, Status::skipped, binary.unreadable);
  if (!compiles_from_ptx(binary.modules, architecture_of(subject.device.info())))
    return left_out(name, Status::skipped, "the library lacks PTX for this card");

  device::Options compiling = subject.device.options();
  // Loaded eagerly, the kernels are compiled before any case's clock starts.
  compiling.environment.insert(compiling.environment.begin(),
                               {"CUDA_FORCE_PTX_JIT=1", "CUDA_MODULE_LOADING=EAGER"});
  campaigns::CheckOptions options = subject.check;
  options.variant = "ptx";
  try {
    constexpr std::uint64_t kProbePtx = 800;
    if (ProbeDevice(compiling, subject.probes, subject.device.stop())
            .measure({Function::scale})[kCompiledFor] != kProbePtx)
      throw CannotCheck("the driver ignores CUDA_FORCE_PTX_JIT");
    device::Device device(subject.device.catalogue(), compiling, options.jobs,
                          subject.device.stop());
    return {{{.name = name,
              .status = Status::pass,
              .measured = "takes PTX when told to",
              .inputs = 1,
              .note = "its verdicts on the kernels are marked [ptx]"}},
            campaigns::check(options, device, subject.observer).results};
  } catch (const CannotCheck& error) {
    return left_out(name, Status::error, error.what());
  }
}

std::string describe_loaded_code(const device::Info& info, const Binary& binary) {
  if (info.is_emulated()) return "PTX, interpreted by the emulator";
  return binary.unreadable.empty() ? loaded_code(binary.modules, architecture_of(info))
                                   : "unknown: " + binary.unreadable;
}

template <typename... Arguments>
std::function<void(Arguments...)> in_turn(std::mutex& turn,
                                          const std::function<void(Arguments...)>& notify) {
  return [&turn, notify](Arguments... arguments) {
    const std::lock_guard lock(turn);
    if (notify) notify(arguments...);
  };
}

}  // namespace

report::Report run(const campaigns::CheckOptions& options, device::Device& device,
                   const std::filesystem::path& probe_folder,
                   const campaigns::CheckObserver& observer) {
  std::mutex turn;
  NestedStop stop(device.stop());
  Subject subject{options,
                  device.until(stop.token()),
                  probe_folder / "libwarpcheck_probes.so",
                  probe_folder / "libwarpcheck_probes_fast_math.so",
                  {.finished = in_turn(turn, observer.finished)}};
  const Binary binary(device.binary());

  report::Report report;
  std::array<Part, 2 + kSanitizerTools.size()> parts;
  std::vector<std::function<void()>> tasks{
      [&] {
        report = campaigns::check(options, subject.device,
                                  {in_turn(turn, observer.progress), subject.observer.finished});
      },
      [&] { parts[0] = probe_arithmetic(subject, binary); },
      [&] { parts[1] = check_from_ptx(subject, binary); }};
  for (std::size_t k = 0; k < kSanitizerTools.size(); ++k)
    tasks.emplace_back([&, k] { parts[2 + k] = sanitize(subject, kSanitizerTools[k]); });
  run_threads(std::ssize(tasks), stop, [&](int k) { tasks[k](); });

  report.complete = !stop.requested();
  report.audit = {describe_loaded_code(subject.device.info(), binary)};
  for (Part& part : parts) {
    std::ranges::move(part.probes, std::back_inserter(report.audit->probes));
    std::ranges::move(part.results, std::back_inserter(report.results));
  }
  std::ranges::sort(report.results, {}, [](const report::Result& result) {
    return std::tie(result.op, result.property, result.variant);
  });
  return report;
}

}  // namespace warpcheck::audit
