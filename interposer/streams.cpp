#include "interposer/streams.hpp"

#include <algorithm>
#include <utility>

namespace warpcheck::interposer {
namespace {

[[noreturn]] void break_capture(Capture& capture, cudaError_t code) {
  capture.is_broken = true;
  throw Error{code};
}

void require_unbroken(const Capture& capture) {
  require(!capture.is_broken, cudaErrorStreamCaptureInvalidated);
}

}  // namespace

void* Streams::create(unsigned flags, int priority) {
  require(flags <= cudaStreamNonBlocking);
  has_several_ = true;
  return streams_.add({flags, priority});
}

void Streams::destroy(const void* handle) {
  const Stream& stream = streams_.at(handle);
  if (stream.began_capture) leave(std::shared_ptr(stream.capture));
  (stream.is_blocking() ? destroyed_blocking_ : destroyed_).join(stream.timeline.past);
  streams_.erase(handle);
}

Stream& Streams::at(const void* handle) {
  if (handle == nullptr) handle = null_is_per_thread ? cudaStreamPerThread : cudaStreamLegacy;
  if (handle == cudaStreamLegacy) return legacy_;
  if (handle != cudaStreamPerThread) return streams_.at(handle);
  const void*& own = per_thread_[std::this_thread::get_id()];
  if (own == nullptr) own = create(0, 0);
  return streams_.at(own);
}

Timeline& Streams::next_on(Stream& stream) {
  Clock& past = stream.timeline.past;
  if (&stream != &legacy_) {
    if (stream.is_blocking()) past.join(legacy_.timeline.past);
    return stream.timeline;
  }
  for (auto& [handle, other] : streams_) {
    if (&other == &legacy_ || !other.is_blocking()) continue;
    if (other.capture) break_capture(*other.capture, cudaErrorStreamCaptureImplicit);
    past.join(other.timeline.past);
  }
  past.join(std::exchange(destroyed_blocking_, {}));
  return stream.timeline;
}

void Streams::enqueue(const void* stream, cudaGraphNodeType type, Work work) {
  Stream& on = at(stream);
  runner_.admit(work);
  if (!on.capture) return runner_.run(work, next_on(on));
  require_unbroken(*on.capture);
  on.frontier = {graphs.at(on.capture->graph).add(type, std::move(work), on.frontier)};
}

void Streams::launch(const void* executable, const void* stream) {
  Stream& on = at(stream);
  if (on.capture) throw emu::Unsupported("emu does not implement a graph's launch in a capture");
  on.timeline.last_kernel.reset();
  executables.at(executable).launch(next_on(on), runner_);
}

void Streams::record(const void* event, const void* stream) {
  Event& recorded = events.at(event);
  Stream& on = at(stream);
  if (on.capture) {
    require_unbroken(*on.capture);
    recorded = {.flags = recorded.flags, .capture = on.capture, .frontier = on.frontier};
  } else {
    on.timeline.last_kernel.reset();
    recorded = {recorded.flags, next_on(on).past, std::chrono::steady_clock::now()};
  }
}

void Streams::wait_for_event(const void* stream, const void* event) {
  const Event& awaited = events.at(event);
  Stream& on = at(stream);
  if (!awaited.capture) {
    if (!on.capture) return next_on(on).past.join(awaited.past);
    if (awaited.time) break_capture(*on.capture, cudaErrorStreamCaptureIsolation);
    return;
  }
  require(std::ranges::count(captures_, awaited.capture) != 0);
  if (&on == &legacy_) break_capture(*awaited.capture, cudaErrorStreamCaptureImplicit);
  if (on.capture && on.capture != awaited.capture) {
    on.capture->is_broken = true;
    break_capture(*awaited.capture, cudaErrorStreamCaptureMerge);
  }
  require_unbroken(*awaited.capture);
  on.capture = awaited.capture;
  for (cudaGraphNode_t node : awaited.frontier) {
    if (std::ranges::count(on.frontier, node) == 0) on.frontier.push_back(node);
  }
}

float Streams::milliseconds_between(const void* start, const void* end) {
  for (const void* handle : {start, end}) {
    const Event& event = events.at(handle);
    require(event.time && (event.flags & cudaEventDisableTiming) == 0,
            cudaErrorInvalidResourceHandle);
    synchronise_event(handle);
  }
  return std::chrono::duration<float, std::milli>(*events.at(end).time - *events.at(start).time)
      .count();
}

void Streams::synchronise_stream(const void* handle) {
  Stream& stream = at(handle);
  if (stream.capture) break_capture(*stream.capture, cudaErrorStreamCaptureUnsupported);
  settle_kernels();
  runner_.host_has_waited(&stream == &legacy_ ? next_on(stream).past : stream.timeline.past);
}

void Streams::synchronise_event(const void* handle) {
  const Event& event = events.at(handle);
  if (std::ranges::count(captures_, event.capture) != 0)
    break_capture(*event.capture, cudaErrorCapturedEvent);
  runner_.host_has_waited(event.past);
}

void Streams::synchronise_device() {
  for (const auto& capture : captures_) capture->is_broken = true;
  require(captures_.empty(), cudaErrorStreamCaptureUnsupported);
  Clock all = std::exchange(destroyed_, {});
  all.join(std::exchange(destroyed_blocking_, {}));
  for (auto& [handle, stream] : streams_) all.join(std::exchange(stream.timeline.past, {}));
  settle_kernels();
  runner_.host_has_waited(all);
}

void Streams::settle_kernels() {
  for (auto& [handle, stream] : streams_) stream.timeline.last_kernel.reset();
}

void Streams::begin_capture(const void* stream, cudaStreamCaptureMode mode) {
  Stream& on = at(stream);
  require(&on != &legacy_, cudaErrorStreamCaptureUnsupported);
  require(!on.capture, cudaErrorIllegalState);
  on.capture = captures_.emplace_back(std::make_shared<Capture>(Capture{graphs.add({}), mode}));
  on.began_capture = true;
}

void Streams::end_capture(const void* stream, cudaGraph_t* graph) {
  Stream& on = at(stream);
  put(graph, nullptr);
  require(on.capture != nullptr, cudaErrorIllegalState);
  if (!on.began_capture) break_capture(*on.capture, cudaErrorStreamCaptureUnmatched);
  const std::shared_ptr<Capture> capture = on.capture;
  const bool is_joined = std::ranges::all_of(graphs.at(capture->graph).leaves(), [&](auto* leaf) {
    return std::ranges::count(on.frontier, leaf) != 0;
  });
  const bool is_own = capture->mode == cudaStreamCaptureModeRelaxed ||
                      capture->thread == std::this_thread::get_id();
  leave(capture);
  if (capture->is_broken || !is_joined || !is_own) graphs.erase(capture->graph);
  require(is_own, cudaErrorStreamCaptureWrongThread);
  require_unbroken(*capture);
  require(is_joined, cudaErrorStreamCaptureUnjoined);
  put(graph, capture->graph);
}

void Streams::leave(const std::shared_ptr<Capture>& capture) {
  for (auto& [handle, stream] : streams_) {
    if (stream.capture == capture) stream = {stream.flags, stream.priority, stream.timeline};
  }
  std::erase(captures_, capture);
}

cudaStreamCaptureStatus Streams::capture_status(const void* stream) {
  const Stream& on = at(stream);
  if (on.capture)
    return on.capture->is_broken ? cudaStreamCaptureStatusInvalidated
                                 : cudaStreamCaptureStatusActive;
  for (const auto& [handle, other] : streams_)
    require(&on != &legacy_ || !other.capture || !other.is_blocking(),
            cudaErrorStreamCaptureImplicit);
  return cudaStreamCaptureStatusNone;
}

void Streams::forbid_in_capture() {
  if (mode_of_thread() == cudaStreamCaptureModeRelaxed) return;
  for (const auto& capture : captures_) {
    if (capture->thread == std::this_thread::get_id()
            ? capture->mode != cudaStreamCaptureModeRelaxed
            : capture->mode == cudaStreamCaptureModeGlobal &&
                  mode_of_thread() == cudaStreamCaptureModeGlobal)
      break_capture(*capture, cudaErrorStreamCaptureUnsupported);
  }
}

void Streams::abandon_captures() {
  for (const auto& capture : std::vector(captures_)) {
    leave(capture);
    graphs.erase(capture->graph);
  }
}

cudaStreamCaptureMode& Streams::mode_of_thread() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

}  // namespace warpcheck::interposer
