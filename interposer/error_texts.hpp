#pragma once

#include <driver_types.h>

namespace warpcheck::interposer {

/// Programs print these and tests match them, so they are what CUDA returns.
struct ErrorText {
  cudaError_t code;
  const char *name, *driver_name, *text;
};

#define ERROR_TEXT(code, driver_name, text) {code, #code, driver_name, text}
// clang-format off
/// Each error that `emu` can give.
inline constexpr ErrorText kErrorTexts[] = {
    ERROR_TEXT(cudaSuccess, "CUDA_SUCCESS", "no error"),
    ERROR_TEXT(cudaErrorInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"),
    ERROR_TEXT(cudaErrorMemoryAllocation, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"),
    ERROR_TEXT(cudaErrorInitializationError, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"),
    ERROR_TEXT(cudaErrorInvalidConfiguration, nullptr, "invalid configuration argument"),
    ERROR_TEXT(cudaErrorInvalidPitchValue, nullptr, "invalid pitch argument"),
    ERROR_TEXT(cudaErrorInvalidSymbol, nullptr, "invalid device symbol"),
    ERROR_TEXT(cudaErrorInvalidMemcpyDirection, nullptr, "invalid copy direction for memcpy"),
    ERROR_TEXT(cudaErrorMissingConfiguration, nullptr, "__global__ function call is not configured"),
    ERROR_TEXT(cudaErrorInvalidDeviceFunction, nullptr, "invalid device function"),
    ERROR_TEXT(cudaErrorNoDevice, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"),
    ERROR_TEXT(cudaErrorInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"),
    ERROR_TEXT(cudaErrorInvalidKernelImage, "CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid"),
    ERROR_TEXT(cudaErrorDeviceUninitialized, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"),
    ERROR_TEXT(cudaErrorUnsupportedLimit, "CUDA_ERROR_UNSUPPORTED_LIMIT", "limit is not supported on this architecture"),
    ERROR_TEXT(cudaErrorPeerAccessUnsupported, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
               "peer access is not supported between these two devices"),
    ERROR_TEXT(cudaErrorFileNotFound, "CUDA_ERROR_FILE_NOT_FOUND", "file not found"),
    ERROR_TEXT(cudaErrorInvalidResourceHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"),
    ERROR_TEXT(cudaErrorIllegalState, "CUDA_ERROR_ILLEGAL_STATE", "the operation cannot be performed in the present state"),
    ERROR_TEXT(cudaErrorSymbolNotFound, "CUDA_ERROR_NOT_FOUND", "named symbol not found"),
    ERROR_TEXT(cudaErrorNotReady, "CUDA_ERROR_NOT_READY", "device not ready"),
    ERROR_TEXT(cudaErrorIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"),
    ERROR_TEXT(cudaErrorLaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"),
    ERROR_TEXT(cudaErrorLaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out and was terminated"),
    ERROR_TEXT(cudaErrorAssert, "CUDA_ERROR_ASSERT", "device-side assert triggered"),
    ERROR_TEXT(cudaErrorHostMemoryAlreadyRegistered, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "part or all of the requested memory range is already mapped"),
    ERROR_TEXT(cudaErrorHostMemoryNotRegistered, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "pointer does not correspond to a registered memory region"),
    ERROR_TEXT(cudaErrorMisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"),
    ERROR_TEXT(cudaErrorLaunchFailure, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"),
    ERROR_TEXT(cudaErrorCooperativeLaunchTooLarge, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"),
    ERROR_TEXT(cudaErrorNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"),
    ERROR_TEXT(cudaErrorStreamCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing"),
    ERROR_TEXT(cudaErrorStreamCaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "operation failed due to a previous error during capture"),
    ERROR_TEXT(cudaErrorStreamCaptureMerge, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "operation would result in a merge of separate capture sequences"),
    ERROR_TEXT(cudaErrorStreamCaptureUnmatched, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "capture was not ended in the same stream as it began"),
    ERROR_TEXT(cudaErrorStreamCaptureUnjoined, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work"),
    ERROR_TEXT(cudaErrorStreamCaptureIsolation, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "dependency created on uncaptured work in another stream"),
    ERROR_TEXT(cudaErrorStreamCaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "operation would make the legacy stream depend on a capturing blocking stream"),
    ERROR_TEXT(cudaErrorCapturedEvent, "CUDA_ERROR_CAPTURED_EVENT", "operation not permitted on an event last recorded in a capturing stream"),
    ERROR_TEXT(cudaErrorStreamCaptureWrongThread, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "attempt to terminate a thread-local capture sequence from another thread"),
    ERROR_TEXT(cudaErrorGraphExecUpdateFailure, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"),
    ERROR_TEXT(cudaErrorUnknown, "CUDA_ERROR_UNKNOWN", "unknown error"),
    ERROR_TEXT(cudaErrorInvalidClusterSize, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "a kernel launch error has occurred due to cluster misconfiguration"),
};
// clang-format on
#undef ERROR_TEXT

}  // namespace warpcheck::interposer
