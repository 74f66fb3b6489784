/* The current device, and the primary contexts behind it. */
#include "common/machine.h"
#include "runtime/runtime.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext retained[MAX_BOARDS];
static _Thread_local int selected_device;

/* Retaining revives a context that was reset. The runtime keeps just one reference. */
static CUresult retain_once(int device, CUcontext *context)
{
    TRY(cuDevicePrimaryCtxRetain(context, device));
    if (retained[device] != NULL) {
        return cuDevicePrimaryCtxRelease(device);
    }
    retained[device] = *context;
    return CUDA_SUCCESS;
}

CUresult primary_context(int device, CUcontext *context)
{
    TRY(cuInit(0));
    pthread_mutex_lock(&lock);
    const CUresult status = retain_once(device, context);
    pthread_mutex_unlock(&lock);
    return status;
}

static CUresult select_device(int device)
{
    CUcontext context;
    TRY(primary_context(device, &context));
    selected_device = device;
    return cuCtxSetCurrent(context);
}

CUresult ensure_context(void)
{
    CUdevice device;
    return cuCtxGetDevice(&device) == CUDA_SUCCESS ? CUDA_SUCCESS : select_device(selected_device);
}

/* That of the current context, which the driver's calls may have set. */
static int current_device(void)
{
    CUdevice device;
    return cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : selected_device;
}

cudaError_t cudaSetDevice(int device)
{
    return from_driver(select_device(device));
}

cudaError_t cudaGetDevice(int *device)
{
    return WITH_DRIVER(cuDeviceGet(device, current_device()));
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (count != NULL) {
        *count = 0;
    }
    return WITH_DRIVER(cuDeviceGetCount(count));
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    return WITH_DRIVER(cuDevicePrimaryCtxSetFlags(current_device(), flags));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    int active;
    return WITH_DRIVER(cuDevicePrimaryCtxGetState(current_device(), flags, &active));
}

cudaError_t cudaDeviceReset(void)
{
    selected_device = current_device();
    return WITH_DRIVER(cuDevicePrimaryCtxReset(selected_device));
}

cudaError_t cudaDeviceSynchronize(void)
{
    return WITH_CONTEXT(cuCtxSynchronize());
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    return WITH_DRIVER(cuDeviceGetAttribute(value, (CUdevice_attribute)attr, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    return WITH_DRIVER(cuDeviceGetPCIBusId(pciBusId, len, device));
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *pciBusId)
{
    return WITH_DRIVER(cuDeviceGetByPCIBusId(device, pciBusId));
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    return WITH_DRIVER(cuDeviceCanAccessPeer(canAccessPeer, device, peerDevice));
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    CUcontext peer;
    TRY(from_driver(primary_context(peerDevice, &peer)));
    return WITH_CONTEXT(cuCtxEnablePeerAccess(peer, flags));
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice)
{
    CUcontext peer;
    TRY(from_driver(primary_context(peerDevice, &peer)));
    return WITH_CONTEXT(cuCtxDisablePeerAccess(peer));
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    return from_driver(cuDriverGetVersion(driverVersion));
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    REQUIRE(runtimeVersion != NULL, report(cudaErrorInvalidValue));
    *runtimeVersion =
        RUNTIME_MAJOR == CUDART_VERSION / 1000 ? CUDART_VERSION : RUNTIME_MAJOR * 1000;
    return cudaSuccess;
}
