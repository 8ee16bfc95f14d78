#pragma once

#include <chrono>
#include <thread>

#include "interposer/graph.hpp"

namespace warpcheck::interposer {

struct Capture {
  void* graph;
  cudaStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  std::uint64_t id = Timeline::next_number();
  bool is_broken = false;
};

struct Stream {
  unsigned flags = 0;
  int priority = 0;
  Timeline timeline = {};
  std::shared_ptr<Capture> capture = {};
  bool began_capture = false;
  std::vector<cudaGraphNode_t> frontier = {};  ///< What the next captured node depends on.

  /// Whether it takes turns with the legacy stream.
  bool is_blocking() const { return (flags & cudaStreamNonBlocking) == 0; }
};

struct Event {
  unsigned flags = 0;
  Clock past = {};
  std::optional<std::chrono::steady_clock::time_point> time = {};
  /// If it was last recorded in a capture.
  std::shared_ptr<Capture> capture = {};
  std::vector<cudaGraphNode_t> frontier = {};
};

/// Streams, events and graphs. Work runs as it is enqueued, unless a capture holds it back, and
/// clocks keep the order that CUDA would have promised.
class Streams {
 public:
  explicit Streams(Runner& runner) : runner_(runner) {}

  void* create(unsigned flags, int priority);
  void destroy(const void* handle);
  /// Also takes the three names of default streams.
  Stream& at(const void* handle);
  bool has_several() const { return has_several_; }

  void enqueue(const void* stream, cudaGraphNodeType type, Work work);
  void launch(const void* executable, const void* stream);
  void record(const void* event, const void* stream);
  void wait_for_event(const void* stream, const void* event);
  float milliseconds_between(const void* start, const void* end);

  void synchronise_stream(const void* handle);
  void synchronise_event(const void* handle);
  void synchronise_device();
  /// No dependent launch will run beside a kernel that has been launched so far.
  void settle_kernels();

  void begin_capture(const void* stream, cudaStreamCaptureMode mode);
  /// Sets the graph, or null if it throws.
  void end_capture(const void* stream, cudaGraph_t* graph);
  cudaStreamCaptureStatus capture_status(const void* stream);
  /// For a call that takes effect at once, and so would be missing from a graph.
  void forbid_in_capture();
  void abandon_captures();
  bool has_captures() const { return !captures_.empty(); }
  static cudaStreamCaptureMode& mode_of_thread();

  Handles<Event> events;
  Handles<Graph, cudaErrorInvalidValue> graphs;
  Handles<ExecutableGraph, cudaErrorInvalidValue> executables;
  /// What the null stream means in the call that is being served.
  bool null_is_per_thread = false;

 private:
  /// Orders what comes next on the stream as the legacy stream asks.
  Timeline& next_on(Stream& stream);
  void leave(const std::shared_ptr<Capture>& capture);

  Runner& runner_;
  Handles<Stream> streams_;
  Stream& legacy_ = streams_.at(streams_.add({}));
  std::map<std::thread::id, const void*> per_thread_;
  Clock destroyed_, destroyed_blocking_;  ///< Their work goes on.
  std::vector<std::shared_ptr<Capture>> captures_;
  bool has_several_ = false;
};

}  // namespace warpcheck::interposer
