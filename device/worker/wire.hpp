#pragma once

// The messages between warpcheck and its workers. Both ends run on one host, so the encoding is
// the host's own. A worker may be another program, and so first answers for its version.

#include <sys/types.h>

#include <cstring>
#include <tuple>
#include <type_traits>

#include "device/device.hpp"
#include "device/worker/declarations.hpp"

namespace warpcheck::device {

/// The variable that tells a process that it is a worker, and on which socket.
inline constexpr const char* kWorkerVariable = "WARPCHECK_WORKER_SOCKET";
inline constexpr int kWorkerSocket = 3;
/// How a worker exits when the implementation runs out of time, and when the device itself does.
inline constexpr int kHungStatus = 124, kStalledStatus = 125;

/// Goes up with any change to a message.
inline constexpr std::uint64_t kWireVersion = 3;

/// An exception, on its way across.
struct Refusal {
  enum class Kind { none, input, contract, cannot_check, no_gpu };
  Kind kind = Kind::none;
  std::string message;
};

struct Hello {
  Refusal refusal;
  Info info;
};

struct Request {
  Case test;
  Timeout timeout{};
  std::optional<Experiment> experiment;
};

struct Reply {
  Refusal refusal;
  Outcome outcome;
  bool retires = false;  ///< Its device is of no further use.
  std::optional<Experiment> experiment;
  bool must_run_again = false;  ///< In a fresh worker; the outcome is void.
};

auto fields(std::same_as<Buffer> auto& x) {
  return std::tie(x.name, x.dtype, x.shape, x.data, x.poison, x.placement, x.misalignment);
}
auto fields(std::same_as<View> auto& x) { return std::tie(x.buffer, x.offset, x.shape, x.strides); }
auto fields(std::same_as<Call> auto& x) {
  return std::tie(x.op, x.arguments.sizes, x.arguments.scalars, x.pointers, x.workspace_poison,
                  x.simulated);
}
auto fields(std::same_as<DeviceStep> auto& x) { return std::tie(x.calls, x.captured, x.schedule); }
auto fields(std::same_as<HostStep> auto& x) {
  return std::tie(x.operation, x.to, x.from, x.factor);
}
auto fields(std::same_as<Stretch> auto& x) { return std::tie(x.size, x.extent, x.positions); }
/// Without the claims, which only the judge reads.
auto fields(std::same_as<Case> auto& x) {
  return std::tie(x.op, x.buffers, x.steps, x.stretch, x.checks);
}
auto fields(std::same_as<Ceilings> auto& x) {
  return std::tie(x.launch_microseconds, x.memory_rate, x.cache_rate, x.cache_bytes,
                  x.operation_rate);
}
auto fields(std::same_as<Timing> auto& x) { return std::tie(x.microseconds, x.ceilings); }
auto fields(std::same_as<Caller> auto& x) { return std::tie(x.file, x.line); }
auto fields(std::same_as<Site> auto& x) {
  return std::tie(x.action, x.kernel, x.block, x.thread, x.file, x.line, x.ptx_line, x.inlined_at,
                  x.is_any_thread);
}
auto fields(std::same_as<Note> auto& x) { return std::tie(x.label, x.text); }
/// Without what only the judge fills in.
auto fields(std::same_as<Failure> auto& x) { return std::tie(x.kind, x.summary, x.sites, x.notes); }
auto fields(std::same_as<Outcome::Status> auto& x) {
  return std::tie(x.code, x.name, x.workspace_bytes, x.stream_breaches, x.rejected_launch);
}
auto fields(std::same_as<Outcome::StepResult> auto& x) { return std::tie(x.calls, x.changed); }
auto fields(std::same_as<std::pair<int, Bytes>> auto& x) { return std::tie(x.first, x.second); }
auto fields(std::same_as<Outcome> auto& x) {
  return std::tie(x.steps, x.fault, x.not_run, x.printed, x.most_shared_bytes, x.further_samples);
}
auto fields(std::same_as<SentDeclaration> auto& x) {
  return std::tie(x.name, x.library, x.program, x.offset, x.signature);
}
auto fields(std::same_as<Options> auto& x) {
  return std::tie(x.kind, x.ordinal, x.library, x.wrapper, x.load_seconds, x.times, x.queueing);
}
auto fields(std::same_as<Info> auto& x) {
  return std::tie(x.name, x.gpu, x.architecture, x.driver, x.toolkit, x.memory_bytes,
                  x.records_calls, x.operators, x.code, x.program, x.other_code);
}
auto fields(std::same_as<Refusal> auto& x) { return std::tie(x.kind, x.message); }
auto fields(std::same_as<Hello> auto& x) { return std::tie(x.refusal, x.info); }
auto fields(std::same_as<Reply> auto& x) {
  return std::tie(x.refusal, x.outcome, x.retires, x.experiment, x.must_run_again);
}
auto fields(std::same_as<emu::Change> auto& x) { return std::tie(x.kind, x.text); }
auto fields(std::same_as<emu::ListedInstruction> auto& x) {
  return std::tie(x.file, x.line, x.ptx_line, x.guarded, x.branches, x.changes);
}
auto fields(std::same_as<emu::Listing> auto& x) { return std::tie(x.name, x.files, x.code); }
auto fields(std::same_as<KernelTrace> auto& x) { return std::tie(x.key, x.coverage, x.listing); }
auto fields(std::same_as<Experiment> auto& x) {
  return std::tie(x.op, x.wants_listings, x.faulty_kernel, x.fault, x.warp_budget, x.kernels,
                  x.warp_instructions, x.library);
}

/// Walks a value, handing each run of plain bytes to `move`. Reading and writing are the same
/// walk: a length is moved first, and the container is then resized to it, a no-op when writing.
template <typename T>
void transfer(T& value, auto& move) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    move(&value, sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t size = value.size();
    transfer(size, move);
    if (size != value.size()) value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      move(value.data(), size * sizeof(typename T::value_type));
    } else {
      for (auto& element : value) transfer(element, move);
    }
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    transfer(present, move);
    if (present) transfer(value ? *value : value.emplace(), move);
  } else if constexpr (std::is_same_v<T, Step>) {
    bool on_host = std::holds_alternative<HostStep>(value);
    transfer(on_host, move);
    if (on_host && value.index() == 0) value = HostStep{};
    std::visit([&](auto& step) { transfer(step, move); }, value);
  } else {
    std::apply([&](auto&... field) { (transfer(field, move), ...); }, fields(value));
  }
}

/// Empties the file that a worker prints to, and returns the last of what it held.
std::string take_output(int file);

/// One end of the socket. Both calls return false if the other end has gone. Small values are
/// gathered; a tensor goes straight between its own memory and the socket. One thread may send
/// while another receives.
class Channel {
 public:
  explicit Channel(int socket);

  /// From now on a receiver polls for a moment before it sleeps. Where one job waits for a GPU, the
  /// two wake-ups of a case would take as long as its kernels and copies.
  void stay_awake() { stays_awake_ = true; }

  /// The other end also counts as gone once that child has ended. A process that it has started may
  /// still hold the socket.
  void watch(pid_t child) { child_ = child; }

  /// From now on a receiver throws Interrupted once that is set.
  void stop_on(std::stop_token stop) { stop_ = std::move(stop); }

  template <typename... T>
  bool send(const T&... values) {
    auto append = [this](const void* data, std::size_t size) { put(data, size); };
    (transfer(const_cast<T&>(values), append), ...);  // Writing changes nothing.
    flush();
    return can_send_;
  }

  template <typename... T>
  bool receive(T&... values) {
    auto take = [this](void* data, std::size_t size) { get(data, size); };
    (transfer(values, take), ...);
    return can_receive_;
  }

 private:
  void put(const void* data, std::size_t size);
  void flush();
  void write(std::string_view bytes);
  /// Gives zeros once the other end has gone, which end any walk.
  void get(void* data, std::size_t size);
  /// At least one byte, or none if the other end has gone.
  std::size_t read(char* data, std::size_t most);

  bool has_child_ended() const;

  int socket_;
  pid_t child_ = 0;
  bool can_send_ = true, can_receive_ = true, stays_awake_ = false;
  std::stop_token stop_;
  std::string outgoing_, incoming_;
  std::string_view unread_;  ///< Of `incoming_`.
};

}  // namespace warpcheck::device
