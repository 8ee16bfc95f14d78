// Streams, events and host functions. All work is over when it is asked about.

#include <algorithm>

#include "interposer/api/entry.hpp"
#include "interposer/attributes.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

void create_stream(EmulatedGpu& gpu, cudaStream_t* stream, unsigned flags, int priority = 0) {
  put(stream, gpu.streams.create(flags, std::clamp(priority, kHighestPriority, 0)));
}

void create_event(EmulatedGpu& gpu, cudaEvent_t* event, unsigned flags) {
  require(flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess) &&
          ((flags & cudaEventInterprocess) == 0 || (flags & cudaEventDisableTiming) != 0));
  put(event, gpu.streams.events.add({flags}));
}

void wait_for_stream(EmulatedGpu& gpu, cudaStream_t stream) {
  gpu.streams.forbid_in_capture();
  gpu.streams.synchronise_stream(stream);
}

/// The flag would make a node of an event in a graph.
void refuse_external(EmulatedGpu& gpu, cudaStream_t stream, unsigned flags) {
  if (flags != 0 && gpu.streams.at(stream).capture)
    throw emu::Unsupported("emu does not implement external events in a graph");
}

void call_on_host(EmulatedGpu& gpu, cudaStream_t stream, cudaHostFn_t function, void* data) {
  require(function != nullptr);
  gpu.streams.enqueue(stream, cudaGraphNodeTypeHost, {HostCall{[=] { function(data); }}});
}

void add_callback(EmulatedGpu& gpu, cudaStream_t stream, auto* callback, void* data) {
  require(callback != nullptr);
  require(!gpu.streams.at(stream).capture, cudaErrorStreamCaptureUnsupported);
  gpu.streams.enqueue(stream, cudaGraphNodeTypeHost,
                      {HostCall{[=] { callback(stream, {}, data); }}});
}

}  // namespace

// clang-format off
ENTRY(cudaStreamCreate, (stream), create_stream(gpu, stream, 0))
ENTRY(cudaStreamCreateWithFlags, (stream, flags), create_stream(gpu, stream, flags))
ENTRY(cudaStreamCreateWithPriority, (stream, flags, priority), create_stream(gpu, stream, flags, priority))
ENTRY(cudaStreamDestroy, (stream), gpu.streams.destroy(stream))
ENTRY(cudaStreamGetFlags, (stream, flags), put(flags, gpu.streams.at(stream).flags))
ENTRY(cudaStreamGetPriority, (stream, priority), put(priority, gpu.streams.at(stream).priority))
ENTRY(cudaStreamGetId, (stream, id), put(id, gpu.streams.at(stream).timeline.id))
ENTRY(cudaStreamGetDevice, (stream, device), gpu.streams.at(stream); put(device, 0))
ENTRY(cudaStreamSetAttribute, (stream, attribute, value), gpu.streams.at(stream))
ENTRY(cudaStreamWaitEvent, (stream, event, flags), refuse_external(gpu, stream, flags); gpu.streams.wait_for_event(stream, event))
NOTED_ENTRY(cudaStreamSynchronize, (stream), CallRecord::note_wait(call), wait_for_stream(gpu, stream))
NOTED_ENTRY(cudaStreamQuery, (stream), CallRecord::note_wait(call), wait_for_stream(gpu, stream))
NOTED_ENTRY(cudaLaunchHostFunc, (stream, function, data), CallRecord::note_work(call, stream), call_on_host(gpu, stream, function, data))
NOTED_ENTRY(cudaStreamAddCallback, (stream, callback, data, flags), CallRecord::note_work(call, stream), add_callback(gpu, stream, callback, data))
ENTRY(cudaEventCreate, (event), create_event(gpu, event, 0))
ENTRY(cudaEventCreateWithFlags, (event, flags), create_event(gpu, event, flags))
ENTRY(cudaEventDestroy, (event), gpu.streams.events.erase(event))
ENTRY(cudaEventRecord, (event, stream), gpu.streams.record(event, stream))
ENTRY(cudaEventRecordWithFlags, (event, stream, flags), refuse_external(gpu, stream, flags); gpu.streams.record(event, stream))
ENTRY(cudaEventQuery, (event), gpu.streams.synchronise_event(event))
NOTED_ENTRY(cudaEventSynchronize, (event), CallRecord::note_wait(call), gpu.streams.synchronise_event(event))
ENTRY(cudaEventElapsedTime, (milliseconds, start, end), put(milliseconds, gpu.streams.milliseconds_between(start, end)))

ENTRY(cuStreamCreate, (stream, flags), create_stream(gpu, stream, flags))
ENTRY(cuStreamCreateWithPriority, (stream, flags, priority), create_stream(gpu, stream, flags, priority))
ENTRY(cuStreamDestroy, (stream), gpu.streams.destroy(stream))
ENTRY(cuStreamGetFlags, (stream, flags), put(flags, gpu.streams.at(stream).flags))
ENTRY(cuStreamGetPriority, (stream, priority), put(priority, gpu.streams.at(stream).priority))
ENTRY(cuStreamGetId, (stream, id), put(id, gpu.streams.at(stream).timeline.id))
ENTRY(cuStreamGetDevice, (stream, device), gpu.streams.at(stream); put(device, 0))
ENTRY(cuStreamGetCtx, (stream, context), gpu.streams.at(stream); put(context, Contexts::current()))
ENTRY(cuStreamWaitEvent, (stream, event, flags), refuse_external(gpu, stream, flags); gpu.streams.wait_for_event(stream, event))
NOTED_ENTRY(cuStreamSynchronize, (stream), CallRecord::note_wait(call), wait_for_stream(gpu, stream))
NOTED_ENTRY(cuStreamQuery, (stream), CallRecord::note_wait(call), wait_for_stream(gpu, stream))
NOTED_ENTRY(cuLaunchHostFunc, (stream, function, data), CallRecord::note_work(call, stream), call_on_host(gpu, stream, function, data))
NOTED_ENTRY(cuStreamAddCallback, (stream, callback, data, flags), CallRecord::note_work(call, stream), add_callback(gpu, stream, callback, data))
ENTRY(cuEventCreate, (event, flags), create_event(gpu, event, flags))
ENTRY(cuEventDestroy, (event), gpu.streams.events.erase(event))
ENTRY(cuEventRecord, (event, stream), gpu.streams.record(event, stream))
ENTRY(cuEventRecordWithFlags, (event, stream, flags), refuse_external(gpu, stream, flags); gpu.streams.record(event, stream))
ENTRY(cuEventQuery, (event), gpu.streams.synchronise_event(event))
NOTED_ENTRY(cuEventSynchronize, (event), CallRecord::note_wait(call), gpu.streams.synchronise_event(event))
ENTRY(cuEventElapsedTime, (milliseconds, start, end), put(milliseconds, gpu.streams.milliseconds_between(start, end)))
// clang-format on
