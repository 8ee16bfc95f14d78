// Copies and fills.

#include <climits>

#include "interposer/api/requests.hpp"

namespace warpcheck::interposer {

Copy copy_of(const EmulatedGpu& gpu, Pitched to, Pitched from, Box box, cudaMemcpyKind kind) {
  require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  if (box.bytes() == 0) return {.box = {0, 0, 0}};
  require(to.start != 0 && from.start != 0);
  require(box.bytes() == box.width || box.width <= std::min(to.row_pitch, from.row_pitch),
          cudaErrorInvalidPitchValue);
  const bool is_within = kind == cudaMemcpyDeviceToDevice;
  require((!is_within && kind != cudaMemcpyHostToDevice) || gpu.machine.contains(to.start));
  require((!is_within && kind != cudaMemcpyDeviceToHost) || gpu.machine.contains(from.start));
  return {to, from, box};
}

Copy copy_of(const EmulatedGpu& gpu, const cudaMemcpy3DParms* parameters) {
  require(parameters != nullptr);
  const auto side = [](const cudaPitchedPtr& planes, cudaPos at) {
    const std::size_t plane = planes.pitch * planes.ysize;
    return Pitched{address_of(planes.ptr) + at.x + at.y * planes.pitch + at.z * plane, planes.pitch,
                   plane};
  };
  const auto [width, height, depth] = parameters->extent;
  return copy_of(gpu, side(parameters->dstPtr, parameters->dstPos),
                 side(parameters->srcPtr, parameters->srcPos), {width, height, depth},
                 parameters->kind);
}

Fill fill_of(const EmulatedGpu& gpu, Pitched to, std::uint32_t value, std::size_t value_bytes,
             Box box) {
  if (box.bytes() == 0) return {.box = {0, 0, 0}};
  require(gpu.machine.contains(to.start) && to.start % value_bytes == 0 &&
          (box.bytes() == box.width || box.width <= to.row_pitch));
  return {to, value, value_bytes, box};
}

}  // namespace warpcheck::interposer

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

/// The stream of a call whose name ends in Async.
using Async = std::optional<cudaStream_t>;

void transfer(EmulatedGpu& gpu, const Copy& copy, Async stream) {
  if (copy.box.bytes() == 0) return;
  cudaStream_t on = stream.value_or(nullptr);
  gpu.streams.enqueue(on, cudaGraphNodeTypeMemcpy, {copy});
  const bool waits =
      stream ? !gpu.machine.contains(copy.to.start)
             : !emu::is_device_address(copy.to.start) || !emu::is_device_address(copy.from.start);
  if (waits && !gpu.streams.at(on).capture) gpu.streams.synchronise_stream(on);
}

void copy_bytes(EmulatedGpu& gpu, auto to, auto from, std::size_t bytes, cudaMemcpyKind kind,
                Async stream = {}) {
  transfer(gpu, copy_of(gpu, {address_of(to)}, {address_of(from)}, {bytes}, kind), stream);
}

void copy_rows(EmulatedGpu& gpu, Pitched to, Pitched from, Box box, cudaMemcpyKind kind,
               Async stream = {}) {
  transfer(gpu, copy_of(gpu, to, from, box, kind), stream);
}

/// Takes CUDA_MEMCPY2D and CUDA_MEMCPY3D.
void copy_for_driver(EmulatedGpu& gpu, const auto* given, Async stream = {}) {
  require(given != nullptr);
  const auto& copy = *given;
  Pitched to{copy.dstMemoryType == CU_MEMORYTYPE_HOST ? address_of(copy.dstHost) : copy.dstDevice,
             copy.dstPitch};
  Pitched from{copy.srcMemoryType == CU_MEMORYTYPE_HOST ? address_of(copy.srcHost) : copy.srcDevice,
               copy.srcPitch};
  Box box{copy.WidthInBytes, copy.Height};
  to.start += copy.dstXInBytes + copy.dstY * to.row_pitch;
  from.start += copy.srcXInBytes + copy.srcY * from.row_pitch;
  if constexpr (requires { copy.Depth; }) {
    box.depth = copy.Depth;
    to.plane_pitch = to.row_pitch * copy.dstHeight;
    from.plane_pitch = from.row_pitch * copy.srcHeight;
    to.start += copy.dstZ * to.plane_pitch;
    from.start += copy.srcZ * from.plane_pitch;
  }
  copy_rows(gpu, to, from, box, cudaMemcpyDefault, stream);
}

const void* within_symbol(EmulatedGpu& gpu, const void* symbol, std::size_t offset,
                          std::size_t bytes, bool is_valid_direction) {
  const Variable variable = gpu.kernels.variable(symbol);
  require(offset <= variable.bytes && bytes <= variable.bytes - offset);
  require(is_valid_direction, cudaErrorInvalidMemcpyDirection);
  return pointer_to(variable.address + offset);
}

void copy_to_symbol(EmulatedGpu& gpu, const void* symbol, const void* from, std::size_t bytes,
                    std::size_t offset, cudaMemcpyKind kind, Async stream = {}) {
  const bool is_valid = kind != cudaMemcpyHostToHost && kind != cudaMemcpyDeviceToHost;
  copy_bytes(gpu, within_symbol(gpu, symbol, offset, bytes, is_valid), from, bytes, kind, stream);
}

void copy_from_symbol(EmulatedGpu& gpu, void* to, const void* symbol, std::size_t bytes,
                      std::size_t offset, cudaMemcpyKind kind, Async stream = {}) {
  const bool is_valid = kind != cudaMemcpyHostToHost && kind != cudaMemcpyHostToDevice;
  copy_bytes(gpu, to, within_symbol(gpu, symbol, offset, bytes, is_valid), bytes, kind, stream);
}

/// The box's width is in values.
template <typename Value>
void fill(EmulatedGpu& gpu, Pitched to, Value value, Box box, Async stream = {}) {
  if (box.bytes() == 0) return;
  box.width *= sizeof value;
  gpu.streams.enqueue(stream.value_or(nullptr), cudaGraphNodeTypeMemset,
                      {fill_of(gpu, to, value, sizeof value, box)});
  if (!stream && !emu::is_device_address(to.start)) gpu.streams.synchronise_stream(nullptr);
}

void fill_planes(EmulatedGpu& gpu, cudaPitchedPtr to, int value, cudaExtent extent,
                 Async stream = {}) {
  fill<std::uint8_t>(gpu, {address_of(to.ptr), to.pitch, to.pitch * to.ysize}, value,
                     {extent.width, extent.height, extent.depth}, stream);
}

void note_copy(const char* call, const void* to, cudaMemcpyKind kind, cudaStream_t stream) {
  if (!CallRecord::is_open()) return;
  CallRecord::note_work(call, stream);
  cudaPointerAttributes target{};
  if (kind == cudaMemcpyDeviceToHost ||
      (kind == cudaMemcpyDefault && cudaPointerGetAttributes(&target, to) == cudaSuccess &&
       target.type == cudaMemoryTypeUnregistered))
    CallRecord::note_wait(call, "copies to the host");
}

}  // namespace

/// One that puts work on a stream, and brings nothing to the host.
#define WORK_ENTRY(f, names, stream, ...) \
  EXPAND_ENTRY(#f, f, Needs::context, names, CallRecord::note_work(call, stream), __VA_ARGS__)

// clang-format off
NOTED_ENTRY(cudaMemcpy, (to, from, bytes, kind), note_copy(call, to, kind, nullptr), copy_bytes(gpu, to, from, bytes, kind))
NOTED_ENTRY(cudaMemcpyAsync, (to, from, bytes, kind, stream), note_copy(call, to, kind, stream), copy_bytes(gpu, to, from, bytes, kind, stream))
NOTED_ENTRY(cudaMemcpy2D, (to, to_pitch, from, from_pitch, width, height, kind), note_copy(call, to, kind, nullptr),
            copy_rows(gpu, {address_of(to), to_pitch}, {address_of(from), from_pitch}, {width, height}, kind))
NOTED_ENTRY(cudaMemcpy2DAsync, (to, to_pitch, from, from_pitch, width, height, kind, stream), note_copy(call, to, kind, stream),
            copy_rows(gpu, {address_of(to), to_pitch}, {address_of(from), from_pitch}, {width, height}, kind, stream))
WORK_ENTRY(cudaMemcpy3D, (copy), nullptr, transfer(gpu, copy_of(gpu, copy), {}))
WORK_ENTRY(cudaMemcpy3DAsync, (copy, stream), stream, transfer(gpu, copy_of(gpu, copy), stream))
WORK_ENTRY(cudaMemcpyPeer, (to, to_device, from, from_device, bytes), nullptr,
           require_device(to_device | from_device); copy_bytes(gpu, to, from, bytes, cudaMemcpyDeviceToDevice))
WORK_ENTRY(cudaMemcpyPeerAsync, (to, to_device, from, from_device, bytes, stream), stream,
           require_device(to_device | from_device); copy_bytes(gpu, to, from, bytes, cudaMemcpyDeviceToDevice, stream))
WORK_ENTRY(cudaMemcpyToSymbol, (symbol, from, bytes, offset, kind), nullptr, copy_to_symbol(gpu, symbol, from, bytes, offset, kind))
WORK_ENTRY(cudaMemcpyToSymbolAsync, (symbol, from, bytes, offset, kind, stream), stream, copy_to_symbol(gpu, symbol, from, bytes, offset, kind, stream))
NOTED_ENTRY(cudaMemcpyFromSymbol, (to, symbol, bytes, offset, kind), note_copy(call, to, kind, nullptr), copy_from_symbol(gpu, to, symbol, bytes, offset, kind))
NOTED_ENTRY(cudaMemcpyFromSymbolAsync, (to, symbol, bytes, offset, kind, stream), note_copy(call, to, kind, stream),
            copy_from_symbol(gpu, to, symbol, bytes, offset, kind, stream))
WORK_ENTRY(cudaMemset, (to, value, bytes), nullptr, fill<std::uint8_t>(gpu, {address_of(to)}, value, {bytes}))
WORK_ENTRY(cudaMemsetAsync, (to, value, bytes, stream), stream, fill<std::uint8_t>(gpu, {address_of(to)}, value, {bytes}, stream))
WORK_ENTRY(cudaMemset2D, (to, pitch, value, width, height), nullptr, fill<std::uint8_t>(gpu, {address_of(to), pitch}, value, {width, height}))
WORK_ENTRY(cudaMemset2DAsync, (to, pitch, value, width, height, stream), stream, fill<std::uint8_t>(gpu, {address_of(to), pitch}, value, {width, height}, stream))
WORK_ENTRY(cudaMemset3D, (to, value, extent), nullptr, fill_planes(gpu, to, value, extent))
WORK_ENTRY(cudaMemset3DAsync, (to, value, extent, stream), stream, fill_planes(gpu, to, value, extent, stream))

NOTED_ENTRY(cuMemcpy, (to, from, bytes), note_copy(call, pointer_to(to), cudaMemcpyDefault, nullptr), copy_bytes(gpu, to, from, bytes, cudaMemcpyDefault))
NOTED_ENTRY(cuMemcpyAsync, (to, from, bytes, stream), note_copy(call, pointer_to(to), cudaMemcpyDefault, stream), copy_bytes(gpu, to, from, bytes, cudaMemcpyDefault, stream))
WORK_ENTRY(cuMemcpyHtoD, (to, from, bytes), nullptr, copy_bytes(gpu, to, from, bytes, cudaMemcpyHostToDevice))
WORK_ENTRY(cuMemcpyHtoDAsync, (to, from, bytes, stream), stream, copy_bytes(gpu, to, from, bytes, cudaMemcpyHostToDevice, stream))
NOTED_ENTRY(cuMemcpyDtoH, (to, from, bytes), note_copy(call, to, cudaMemcpyDeviceToHost, nullptr), copy_bytes(gpu, to, from, bytes, cudaMemcpyDeviceToHost))
NOTED_ENTRY(cuMemcpyDtoHAsync, (to, from, bytes, stream), note_copy(call, to, cudaMemcpyDeviceToHost, stream), copy_bytes(gpu, to, from, bytes, cudaMemcpyDeviceToHost, stream))
WORK_ENTRY(cuMemcpyDtoD, (to, from, bytes), nullptr, copy_bytes(gpu, to, from, bytes, cudaMemcpyDeviceToDevice))
WORK_ENTRY(cuMemcpyDtoDAsync, (to, from, bytes, stream), stream, copy_bytes(gpu, to, from, bytes, cudaMemcpyDeviceToDevice, stream))
WORK_ENTRY(cuMemcpy2D, (copy), nullptr, copy_for_driver(gpu, copy))
WORK_ENTRY(cuMemcpy2DUnaligned, (copy), nullptr, copy_for_driver(gpu, copy))
WORK_ENTRY(cuMemcpy2DAsync, (copy, stream), stream, copy_for_driver(gpu, copy, stream))
WORK_ENTRY(cuMemcpy3D, (copy), nullptr, copy_for_driver(gpu, copy))
WORK_ENTRY(cuMemcpy3DAsync, (copy, stream), stream, copy_for_driver(gpu, copy, stream))
WORK_ENTRY(cuMemsetD8, (to, value, count), nullptr, fill(gpu, {to}, value, {count}))
WORK_ENTRY(cuMemsetD16, (to, value, count), nullptr, fill(gpu, {to}, value, {count}))
WORK_ENTRY(cuMemsetD32, (to, value, count), nullptr, fill(gpu, {to}, value, {count}))
WORK_ENTRY(cuMemsetD8Async, (to, value, count, stream), stream, fill(gpu, {to}, value, {count}, stream))
WORK_ENTRY(cuMemsetD16Async, (to, value, count, stream), stream, fill(gpu, {to}, value, {count}, stream))
WORK_ENTRY(cuMemsetD32Async, (to, value, count, stream), stream, fill(gpu, {to}, value, {count}, stream))
WORK_ENTRY(cuMemsetD2D8, (to, pitch, value, width, height), nullptr, fill(gpu, {to, pitch}, value, {width, height}))
WORK_ENTRY(cuMemsetD2D16, (to, pitch, value, width, height), nullptr, fill(gpu, {to, pitch}, value, {width, height}))
WORK_ENTRY(cuMemsetD2D32, (to, pitch, value, width, height), nullptr, fill(gpu, {to, pitch}, value, {width, height}))
WORK_ENTRY(cuMemsetD2D8Async, (to, pitch, value, width, height, stream), stream, fill(gpu, {to, pitch}, value, {width, height}, stream))
WORK_ENTRY(cuMemsetD2D16Async, (to, pitch, value, width, height, stream), stream, fill(gpu, {to, pitch}, value, {width, height}, stream))
WORK_ENTRY(cuMemsetD2D32Async, (to, pitch, value, width, height, stream), stream, fill(gpu, {to, pitch}, value, {width, height}, stream))
// clang-format on
