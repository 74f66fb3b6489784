/*
 * What the device cannot do: IPC events, and a program's own kernels and symbols.
 * The program loads, and the calls that would use them fail. None reads its arguments, so each
 * is an alias of a function that has none.
 */
#include "runtime/runtime.h"

#define DEFINE_AS(name, target)                                                                  \
    __attribute__((alias(#target), visibility("default"))) __typeof__(target) as_##name __asm__( \
        #name);

static cudaError_t not_supported(void)
{
    return report(cudaErrorNotSupported);
}

DEFINE_AS(cudaIpcGetEventHandle, not_supported)
DEFINE_AS(cudaIpcOpenEventHandle, not_supported)

static cudaError_t no_symbol(void)
{
    return report(cudaErrorInvalidSymbol);
}

DEFINE_AS(cudaGetSymbolAddress, no_symbol)
DEFINE_AS(cudaGetSymbolSize, no_symbol)
DEFINE_AS(cudaMemcpyToSymbol, no_symbol)
DEFINE_AS(cudaMemcpyFromSymbol, no_symbol)

static cudaError_t no_kernel(void)
{
    complain("cannot launch the program's own kernels: only gpuring's can run");
    return report(cudaErrorNoKernelImageForDevice);
}

/* The first of these is the first call of kernel<<<...>>>, which is skipped when it fails. */
DEFINE_AS(__cudaPushCallConfiguration, no_kernel)
DEFINE_AS(__cudaPopCallConfiguration, no_kernel)
DEFINE_AS(__cudaGetKernel, no_kernel)
DEFINE_AS(__cudaLaunchKernel, no_kernel)
DEFINE_AS(cudaLaunchKernel, no_kernel)

/* nvcc's start-up code makes these calls, and only passes the result back to them. */
static void *ignore_registration(void)
{
    return NULL;
}

DEFINE_AS(__cudaRegisterFatBinary, ignore_registration)
DEFINE_AS(__cudaRegisterFatBinaryEnd, ignore_registration)
DEFINE_AS(__cudaRegisterFunction, ignore_registration)
DEFINE_AS(__cudaRegisterVar, ignore_registration)
DEFINE_AS(__cudaInitModule, ignore_registration)
DEFINE_AS(__cudaUnregisterFatBinary, ignore_registration)
