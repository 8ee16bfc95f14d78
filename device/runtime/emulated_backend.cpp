// The emulated device as the executor uses it.

#include "device/runtime/emulated_backend.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "device/runtime/imports.hpp"
#include "device/runtime/registry.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

EmulatedBackend* serving_backend = nullptr;

emu::Address emulated(const std::byte* pointer) { return reinterpret_cast<emu::Address>(pointer); }

/// A kernel may hold other code for other cards, under __CUDA_ARCH__, which `emu` never sees.
std::string code_that_runs() {
  std::set<int> architectures;
  for (const void* image : registry().images) {
    try {
      if (const auto architecture = emu::ptx_architecture(image))
        architectures.insert(*architecture);
    } catch (const emu::Unsupported&) {
      continue;  // The first launch from this image reports it.
    }
  }
  if (architectures.empty()) return "";
  return fmt::format("the PTX for compute_{}, and no path for another architecture",
                     fmt::join(architectures, " and compute_"));
}

}  // namespace

EmulatedBackend::EmulatedBackend() { serving_backend = this; }
EmulatedBackend::~EmulatedBackend() { serving_backend = nullptr; }
EmulatedBackend* EmulatedBackend::serving() { return serving_backend; }

Info EmulatedBackend::info() const {
  return {.name = "emu",
          .architecture = "emu",
          .toolkit = fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10),
          .code = code_that_runs()};
}

void EmulatedBackend::admit(const Implementation& implementation) {
  if (implementation.has_static_runtime()) {
    throw CannotCheck(
        fmt::format("{}: it has the static CUDA runtime, which emu cannot serve; link it with nvcc "
                    "-cudart shared",
                    implementation.library()));
  }
  trap_unserved_imports([](const std::string& function) {
    serving()->refuse(fmt::format("emu does not implement the runtime call {}", function));
  });
  // Say at once if there is nothing to interpret, and not once for each operator.
  if (implementation.library().empty() || registry().kernels.empty()) return;
  try {
    const auto has_ptx = [](const auto& kernel) {
      return emu::extract_ptx(registry().images[kernel.second.image]).has_value();
    };
    if (std::ranges::none_of(registry().kernels, has_ptx))
      module_of(registry().kernels.begin()->second.image);
  } catch (const emu::Unsupported& error) {
    throw CannotCheck(fmt::format("{}: {}", implementation.library(), error.what()));
  }
}

void EmulatedBackend::end_case() {
  for (const emu::Address region : std::exchange(case_regions_, {})) machine_.release(region);
  graphs_.clear();
  capture_.reset();
  finding_.reset();
  refusal_.clear();
  runs_work_ = true;
  call_is_watched_ = false;
}

void EmulatedBackend::begin_step(const Checks& checks, std::uint64_t schedule,
                                 std::uint64_t instructions) {
  run_options_.deep_checks = checks.races;
  run_options_.schedule = schedule;
  run_options_.warp_budget = instructions;
  runs_work_ = !checks.launch_only;
}

std::byte* EmulatedBackend::allocate(const Buffer& buffer) {
  const std::size_t misalignment =
      buffer.placement == Buffer::Placement::against_end ? 0 : buffer.misalignment;
  try {
    case_regions_.push_back(machine_.allocate(
        {buffer.name, buffer.byte_count(), size_of(buffer.dtype), buffer.shape, misalignment}));
  } catch (const std::exception&) {
    throw OutOfMemory{buffer.byte_count()};
  }
  return reinterpret_cast<std::byte*>(case_regions_.back());  // NOLINT(performance-no-int-to-ptr)
}

void EmulatedBackend::set_use(std::byte* allocation, Use use) {
  machine_.set_role(emulated(allocation), use == Use::input ? emu::Role::input : emu::Role::output);
}

void EmulatedBackend::upload(std::byte* to, std::span<const std::byte> from) {
  if (!from.empty()) machine_.write(emulated(to), from);
}

void EmulatedBackend::download(std::span<std::byte> to, const std::byte* from) {
  if (!to.empty()) machine_.read(to, emulated(from));
}

std::vector<Backend::Range> EmulatedBackend::inspect(const std::vector<Range>& allocations) {
  std::vector<Range> contents;
  contents.reserve(allocations.size());
  for (const Range& range : allocations)
    contents.push_back(machine_.contents(emulated(range.data())));
  return contents;
}

void EmulatedBackend::copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  machine_.copy(emulated(to), emulated(from), bytes);
}

void EmulatedBackend::poison(std::byte* to, std::uint8_t value, std::size_t bytes) {
  if (bytes == 0) return;
  machine_.fill(emulated(to), std::byte{value}, bytes);
  machine_.mark_uninitialised(emulated(to), bytes);
}

void EmulatedBackend::begin_capture() {
  capture_.emplace();
  capture_broken_ = false;
}

std::optional<int> EmulatedBackend::end_capture() {
  graphs_.push_back(std::move(*capture_));
  capture_.reset();
  return capture_broken_ ? std::nullopt : std::optional<int>(graphs_.size() - 1);
}

void EmulatedBackend::launch_graph(int graph) {
  for (const Work& work : graphs_[graph]) perform(work);
}

std::optional<Failure> EmulatedBackend::finish(Outcome& outcome) {
  outcome.printed += machine_.take_printed();
  if (!refusal_.empty()) throw CannotCheck(refusal_);
  if (!finding_) return std::nullopt;
  outcome.hung = finding_->kind == emu::Finding::Kind::endless_loop;
  return Failure{finding_->summary, finding_->details};
}

}  // namespace warpcheck::device
