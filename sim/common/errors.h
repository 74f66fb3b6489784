#ifndef SIM_COMMON_ERRORS_H
#define SIM_COMMON_ERRORS_H

/* X(the driver's name, the runtime's name, text). Both names stand for the same number. */
#define FOR_EACH_ERROR(X)                                                                   \
    X(CUDA_SUCCESS, cudaSuccess, "no error")                                                \
    X(CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidValue, "invalid argument")                  \
    X(CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation, "out of memory")                 \
    X(CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError, "initialization error")     \
    X(CUDA_ERROR_DEINITIALIZED, cudaErrorCudartUnloading, "driver shutting down")           \
    X(CUDA_ERROR_NO_DEVICE, cudaErrorNoDevice, "no CUDA-capable device is detected")        \
    X(CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, "invalid device ordinal")          \
    X(CUDA_ERROR_INVALID_CONTEXT, cudaErrorDeviceUninitialized, "invalid device context")   \
    X(CUDA_ERROR_MAP_FAILED, cudaErrorMapBufferObjectFailed, "mapping failed")              \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, cudaErrorNoKernelImageForDevice,                        \
      "no kernel image is available for the device")                                        \
    X(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, cudaErrorPeerAccessUnsupported,                   \
      "peer access is not supported between these devices")                                 \
    X(CUDA_ERROR_OPERATING_SYSTEM, cudaErrorOperatingSystem, "a system call failed")        \
    X(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidResourceHandle, "invalid resource handle") \
    X(CUDA_ERROR_ILLEGAL_STATE, cudaErrorIllegalState, "not possible in the present state") \
    X(CUDA_ERROR_NOT_FOUND, cudaErrorSymbolNotFound, "named symbol not found")              \
    X(CUDA_ERROR_NOT_READY, cudaErrorNotReady, "device not ready")                          \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, cudaErrorIllegalAddress,                                  \
      "an illegal memory access was encountered")                                           \
    X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cudaErrorPeerAccessAlreadyEnabled,            \
      "peer access is already enabled")                                                     \
    X(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, cudaErrorPeerAccessNotEnabled,                    \
      "peer access has not been enabled")                                                   \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, cudaErrorContextIsDestroyed, "context is destroyed") \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cudaErrorHostMemoryAlreadyRegistered,      \
      "part or all of the range is already registered")                                     \
    X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cudaErrorHostMemoryNotRegistered,              \
      "the pointer is not that of a registered range")                                      \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, cudaErrorMisalignedAddress, "misaligned address")      \
    X(CUDA_ERROR_LAUNCH_FAILED, cudaErrorLaunchFailure, "unspecified launch failure")       \
    X(CUDA_ERROR_NOT_PERMITTED, cudaErrorNotPermitted, "operation not permitted")           \
    X(CUDA_ERROR_NOT_SUPPORTED, cudaErrorNotSupported, "operation not supported")           \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cudaErrorStreamCaptureUnsupported,             \
      "not permitted during a capture")                                                     \
    X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cudaErrorStreamCaptureInvalidated,             \
      "an earlier error has invalidated the capture")                                       \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cudaErrorStreamCaptureImplicit,                   \
      "the legacy stream would depend on a capture")                                        \
    X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, cudaErrorStreamCaptureWrongThread,            \
      "another thread began the capture")                                                   \
    X(CUDA_ERROR_UNKNOWN, cudaErrorUnknown, "unknown error")

#endif
