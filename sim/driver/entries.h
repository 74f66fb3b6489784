/*
 * The driver's entry points. Each is defined under its name in cuda.h, so that the compiler checks
 * its signature, but assembled as the hidden symbol body_<name>; exports.c adds the public ones.
 */
#ifndef SIM_DRIVER_ENTRIES_H
#define SIM_DRIVER_ENTRIES_H

#include <cuda.h>

/* clang-format off */

/* X(name) is exported as it is, V2(name) also as name_v2. */
#define FOR_EACH_ENTRY(X, V2) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) \
    X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) V2(cuDeviceGetUuid) \
    V2(cuDeviceTotalMem) X(cuDeviceGetAttribute) X(cuDeviceGetPCIBusId) X(cuDeviceGetByPCIBusId) \
    X(cuDeviceCanAccessPeer) X(cuCtxEnablePeerAccess) X(cuCtxDisablePeerAccess) \
    X(cuDevicePrimaryCtxRetain) V2(cuDevicePrimaryCtxRelease) V2(cuDevicePrimaryCtxReset) \
    X(cuDevicePrimaryCtxGetState) V2(cuDevicePrimaryCtxSetFlags) \
    V2(cuCtxDestroy) V2(cuCtxPushCurrent) V2(cuCtxPopCurrent) X(cuCtxSetCurrent) \
    X(cuCtxGetCurrent) X(cuCtxGetId) X(cuCtxGetFlags) X(cuCtxGetApiVersion) \
    X(cuCtxGetStreamPriorityRange) \
    V2(cuMemAlloc) V2(cuMemAllocPitch) X(cuMemAllocManaged) V2(cuMemFree) V2(cuMemGetInfo) \
    V2(cuMemAllocHost) X(cuMemHostAlloc) X(cuMemFreeHost) V2(cuMemHostRegister) \
    X(cuMemHostUnregister) V2(cuMemHostGetDevicePointer) X(cuMemHostGetFlags) \
    X(cuMemAllocAsync) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync) X(cuMemPoolCreate) \
    X(cuMemPoolDestroy) X(cuDeviceGetDefaultMemPool) X(cuDeviceGetMemPool) X(cuDeviceSetMemPool) \
    X(cuMemPoolSetAccess) X(cuMemPoolGetAccess) X(cuMemPoolSetAttribute) \
    X(cuMemPoolGetAttribute) X(cuMemPoolTrimTo) \
    X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) X(cuMemMap) \
    X(cuMemUnmap) X(cuMemSetAccess) X(cuMemGetAccess) X(cuMemGetAllocationGranularity) \
    X(cuMemGetAllocationPropertiesFromHandle) X(cuMemRetainAllocationHandle) \
    V2(cuMemGetAddressRange) X(cuPointerGetAttribute) X(cuPointerGetAttributes) \
    X(cuPointerSetAttribute) X(cuMemRangeGetAttribute) \
    X(cuIpcGetMemHandle) V2(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle) X(cuIpcGetEventHandle) \
    X(cuMemcpy) V2(cuMemcpyHtoD) V2(cuMemcpyDtoH) V2(cuMemcpyDtoD) X(cuMemcpyPeer) \
    X(cuMemcpyAsync) V2(cuMemcpyHtoDAsync) V2(cuMemcpyDtoHAsync) V2(cuMemcpyDtoDAsync) \
    X(cuMemcpyPeerAsync) V2(cuMemcpy2D) V2(cuMemcpy2DUnaligned) V2(cuMemcpy2DAsync) \
    V2(cuMemsetD8) V2(cuMemsetD16) V2(cuMemsetD32) \
    X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) \
    V2(cuMemsetD2D8) V2(cuMemsetD2D16) V2(cuMemsetD2D32) \
    X(cuMemsetD2D8Async) X(cuMemsetD2D16Async) X(cuMemsetD2D32Async) \
    X(cuStreamCreate) X(cuStreamCreateWithPriority) V2(cuStreamDestroy) X(cuStreamQuery) \
    X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuStreamGetFlags) X(cuStreamGetPriority) \
    X(cuStreamGetCtx) X(cuStreamIsCapturing) X(cuStreamAddCallback) X(cuLaunchHostFunc) \
    V2(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuThreadExchangeStreamCaptureMode) \
    X(cuGraphDestroy) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphExecDestroy) \
    X(cuEventCreate) V2(cuEventDestroy) X(cuEventRecord) X(cuEventRecordWithFlags) \
    X(cuEventQuery) X(cuEventSynchronize) V2(cuEventElapsedTime) \
    X(cuModuleLoadData) X(cuModuleLoadFatBinary) X(cuModuleUnload) X(cuModuleGetFunction) \
    X(cuLaunchKernel)

/*
 * X(name, suffix, first CUDA version, parameters) for the functions whose parameters differ between
 * versions, or that some toolkits lack, oldest first. Here the bare name is always the oldest form.
 */
#undef cuCtxCreate
#undef cuGetProcAddress
#undef cuMemAdvise
#undef cuMemPrefetchAsync
#if CUDA_VERSION < 12050
typedef struct CUctxCreateParams_st CUctxCreateParams;
#endif
#define FOR_EACH_REVISION(X) \
    X(cuCtxCreate, , 0, (CUcontext *, unsigned, CUdevice)) \
    X(cuCtxCreate, _v2, 3020, (CUcontext *, unsigned, CUdevice)) \
    X(cuCtxCreate, _v3, 11040, (CUcontext *, CUexecAffinityParam *, int, unsigned, CUdevice)) \
    X(cuCtxCreate, _v4, 12050, (CUcontext *, CUctxCreateParams *, unsigned, CUdevice)) \
    X(cuCtxGetDevice, , 0, (CUdevice *)) \
    X(cuCtxGetDevice, _v2, 13000, (CUdevice *, CUcontext)) \
    X(cuCtxSetFlags, , 12010, (unsigned)) \
    X(cuCtxSynchronize, , 0, (void)) \
    X(cuCtxSynchronize, _v2, 13000, (CUcontext)) \
    X(cuDeviceComputeCapability, , 0, (int *, int *, CUdevice)) \
    X(cuGetProcAddress, , 0, (const char *, void **, int, cuuint64_t)) \
    X(cuGetProcAddress, _v2, 12000, \
      (const char *, void **, int, cuuint64_t, CUdriverProcAddressQueryResult *)) \
    X(cuMemAdvise, , 0, (CUdeviceptr, size_t, CUmem_advise, CUdevice)) \
    X(cuMemAdvise, _v2, 12020, (CUdeviceptr, size_t, CUmem_advise, CUmemLocation)) \
    X(cuMemPrefetchAsync, , 0, (CUdeviceptr, size_t, CUdevice, CUstream)) \
    X(cuMemPrefetchAsync, _v2, 12020, (CUdeviceptr, size_t, CUmemLocation, unsigned, CUstream))

/* These exist so that UCX and Open MPI load, and return CUDA_ERROR_NOT_SUPPORTED. */
#define FOR_EACH_UNSUPPORTED(X) \
    X(cuMemExportToShareableHandle) X(cuMemImportFromShareableHandle) \
    X(cuMemPoolExportToShareableHandle) X(cuMemPoolImportFromShareableHandle) \
    X(cuMemPoolExportPointer) X(cuMemPoolImportPointer) \
    X(cuMemGetHandleForAddressRange) X(cuIpcOpenEventHandle) \
    X(cuFlushGPUDirectRDMAWrites) X(cuGetExportTable)

/* clang-format on */

#define RENAME_ENTRY(name) extern __typeof__(name)(name) __asm__("body_" #name);
#define RENAME_REVISION(name, suffix, since, parameters) \
    CUresult name##suffix parameters __asm__("body_" #name #suffix);
FOR_EACH_ENTRY(RENAME_ENTRY, RENAME_ENTRY)
FOR_EACH_REVISION(RENAME_REVISION)

#endif
