#pragma once

#include <functional>
#include <optional>
#include <span>

#include "device/device.hpp"
#include "device/implementation.hpp"

namespace warpcheck::device {

/// The device cannot hold a case.
struct OutOfMemory {
  std::size_t bytes;
};

/// What the executor needs of a device. Addresses are the device's own.
class Backend {
 public:
  enum class Use { input, output };
  using Range = std::span<const std::byte>;
  using Runs = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

  virtual ~Backend() = default;

  virtual Info info() const = 0;
  virtual bool is_emulated() const { return false; }
  /// Throws CannotCheck if it cannot run this implementation at all.
  virtual void admit(const Implementation& implementation) = 0;
  /// A framework keeps memory and its kernels' limits from case to case, which is then no fault.
  virtual void admit_framework() {}
  /// False once a fault has killed the context, or a case has left state on it.
  virtual bool usable() const = 0;
  /// Whether the last case has met state that an earlier one left, and must run in a fresh worker.
  virtual bool must_run_again() const { return false; }
  /// A non-blocking stream. Under `Checks::stream`, each step has another than the one before.
  virtual CUstream_st* stream() = 0;

  /// For the next case; may be null. Only `emu` has a use for these two.
  virtual void set_experiment(Experiment* /*experiment*/) {}
  virtual void begin_call(const Call& /*call*/) {}
  /// `emu` tells the handler at once of a call that it lacks.
  virtual void on_refusal(const std::function<void(const std::string&)>& /*handler*/) {}
  /// In this case `emu` may run just some blocks of a huge grid: those near the stretch's slices.
  virtual void allow_sampling(const Stretch& /*stretch*/) {}
  /// If it did, the start and end of each run of bytes that they wrote there, in no order.
  virtual std::optional<Runs> written_by_sample(const std::byte* /*allocation*/) {
    return std::nullopt;
  }

  /// Frees all that the last case held.
  virtual void end_case() = 0;
  /// `instructions` is how many one warp may execute in one launch.
  virtual void begin_step(const Checks& checks, std::uint64_t schedule,
                          std::uint64_t instructions) = 0;

  /// Placed as the buffer says, and not filled. Throws OutOfMemory.
  virtual std::byte* allocate(const Buffer& buffer) = 0;
  virtual void set_use(std::byte* allocation, Use use) = 0;
  virtual void upload(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, const std::byte* from) = 0;
  /// What whole allocations hold, as the host can read it until the device is next used.
  virtual std::vector<Range> inspect(const std::vector<Range>& allocations) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  /// Fills memory that still counts as uninitialised.
  virtual void poison(std::byte* to, std::uint8_t value, std::size_t bytes) = 0;

  /// Fills memory with a pattern, over and over.
  virtual void repeat(std::byte* to, Range pattern, std::size_t bytes) {
    upload(to, pattern);
    for (std::size_t done = pattern.size(); done < bytes; done *= 2)
      copy(to + done, to, std::min(done, bytes - done));
  }

  /// Gives allocations the contents that their buffers begin with.
  virtual void fill(const std::vector<std::pair<std::byte*, const Buffer*>>& placed) {
    for (const auto& [to, buffer] : placed)
      buffer->poison ? poison(to, *buffer->poison, buffer->byte_count()) : upload(to, buffer->data);
  }

  virtual void begin_capture() = 0;
  /// The graph's number, or nothing if the calls broke the capture.
  virtual std::optional<int> end_capture() = 0;
  virtual void launch_graph(int graph) = 0;

  /// Waits for the device, and returns what stopped it. Throws CannotCheck.
  virtual std::optional<Failure> finish(Outcome& outcome) = 0;
};

}  // namespace warpcheck::device
