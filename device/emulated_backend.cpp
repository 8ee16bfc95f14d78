#include "device/emulated_backend.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <fmt/ranges.h>

#include <utility>

#include "device/findings.hpp"
#include "interposer/imports.hpp"
#include "interposer/registry.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

/// For the tensors of a case, whose pages cost nothing until they are touched.
constexpr std::uint64_t kAddressableBytes = std::uint64_t{200} << 30;

emu::Address emulated(const std::byte* pointer) { return reinterpret_cast<emu::Address>(pointer); }

/// A kernel may hold other code for other cards, under __CUDA_ARCH__, which `emu` never sees.
std::string code_that_runs(const emu::Target& target) {
  const std::vector<int> architectures = interposer::ptx_architectures(target);
  if (architectures.empty()) return "";
  return fmt::format("the PTX for compute_{}, and no path for another architecture",
                     fmt::join(architectures, " and compute_"));
}

std::string code_that_does_not_run(const emu::Target& target) {
  const std::vector<std::string> others = interposer::codes_not_run(target);
  if (others.empty()) return "";
  return fmt::format("the code for {}: emu runs the PTX for compute_{}", fmt::join(others, ", "),
                     fmt::join(interposer::ptx_architectures(target), " and compute_"));
}

/// For the harness's own transfers.
void mapping(std::size_t bytes, const auto& transfer) {
  try {
    transfer();
  } catch (const emu::Unsupported&) {
    throw OutOfMemory{bytes};
  }
}

}  // namespace

Info EmulatedBackend::info() const {
  return {.name = gpu_.target.device_name(),
          .architecture = "emu",
          .toolkit = fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10),
          .memory_bytes = kAddressableBytes,
          // A framework has thousands of kernels of its own, and none of them runs.
          .code = has_framework_ ? "" : code_that_runs(gpu_.target),
          .other_code = has_framework_ ? "" : code_that_does_not_run(gpu_.target)};
}

void EmulatedBackend::admit(const Implementation& implementation) {
  if (implementation.has_static_runtime()) {
    throw CannotCheck(
        fmt::format("{}: it has the static CUDA runtime, which emu cannot serve; link it with nvcc "
                    "-cudart shared",
                    implementation.library()));
  }
  interposer::trap_unserved_imports();
  if (implementation.is_kernel_file()) runner_.reset();  // Each call meets its own refusal again.
  runner_.keep_state();
  // Say at once if there is nothing to interpret, and not once for each operator.
  if (implementation.library().empty() || implementation.is_kernel_file()) return;
  try {
    interposer::require_ptx(gpu_.target);
  } catch (const emu::Unsupported& error) {
    throw CannotCheck(fmt::format("{}: {}", implementation.library(), error.what()));
  }
}

void EmulatedBackend::begin_call(const Call& call) {
  const bool is_watched = experiment_ != nullptr && call.op == experiment_->op;
  // Only the launcher's caller knows what the kernel before its first one writes.
  gpu_.streams.settle_kernels();
  runner_.watch(is_watched ? experiment_ : nullptr);
  if (is_watched && experiment_->wants_listings)
    experiment_->library = interposer::registered_kernels();
}

void EmulatedBackend::allow_sampling(const Stretch& stretch) {
  runner_.sample_with(&sampler_.emplace(stretch.extent, stretch.positions));
}

std::optional<Backend::Runs> EmulatedBackend::written_by_sample(const std::byte* allocation) {
  if (!sampler_ || sampler_->writes() == nullptr) return std::nullopt;
  return (*sampler_->writes())[emulated(allocation)];
}

void EmulatedBackend::repeat(std::byte* to, Range pattern, std::size_t bytes) {
  mapping(bytes, [&] { machine_.repeat(emulated(to), pattern, bytes); });
}

void EmulatedBackend::end_case() {
  runner_.reset();
  sampler_.reset();
  for (const emu::Address region : std::exchange(case_regions_, {})) machine_.release(region);
  if (has_framework_) runner_.keep_state();
}

void EmulatedBackend::begin_step(const Checks& checks, std::uint64_t schedule,
                                 std::uint64_t instructions) {
  if (checks.stream) ++turn_;
  const emu::RunOptions options{checks.races, schedule, instructions};
  runner_.run_with(checks.launch_only ? std::nullopt : std::optional(options));
}

std::byte* EmulatedBackend::allocate(const Buffer& buffer) {
  const std::size_t misalignment =
      buffer.placement == Buffer::Placement::against_end ? 0 : buffer.misalignment;
  // Findings about a 4-bit tensor name its bytes.
  Shape shape = buffer.shape;
  if (is_packed(buffer.dtype) && !shape.empty())
    shape.back() = bytes_for(buffer.dtype, shape.back());
  try {
    case_regions_.push_back(
        machine_.allocate({buffer.name, buffer.byte_count(), size_of(buffer.dtype), shape,
                           misalignment, buffer.placement == Buffer::Placement::pinned_host}));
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
  mapping(bytes, [&] { machine_.fill(emulated(to), std::byte{value}, bytes); });
  machine_.mark_uninitialised(emulated(to), bytes);
}

std::optional<Failure> EmulatedBackend::finish(Outcome& outcome) {
  outcome.printed += machine_.take_printed();
  if (!runner_.refusal().empty()) throw CannotCheck(runner_.refusal());
  outcome.most_shared_bytes =
      std::max<std::uint64_t>(outcome.most_shared_bytes, gpu_.kernels.most_shared_bytes());
  if (!runner_.obstacle().empty()) outcome.not_run = runner_.obstacle();
  return runner_.finding() ? std::optional(failure_of(*runner_.finding())) : std::nullopt;
}

}  // namespace warpcheck::device
