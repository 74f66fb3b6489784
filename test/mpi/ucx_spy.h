/*
 * UCX for a test program that does not link it, and so leaves the loading to gpuring. ucx_spy.c
 * also stands between gpuring and UCX, as these variables tell it:
 *
 *   SPY_PRINTS         print what ucp_init is given
 *   SPY_NIC=DOMAIN     list an RDMA NIC, in the memory domain of that name
 *   SPY_REFUSES=BYTES  refuse to register GPU memory, in allocations of that size or less
 *   SPY_WANTS_HANDLES  stop the job at a rendezvous whose memory comes without a registration
 */
#ifndef TEST_MPI_UCX_SPY_H
#define TEST_MPI_UCX_SPY_H

#include <dlfcn.h>
#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>

#include "harness.h"

/* UCX must have been loaded. */
void *ucx_symbol(const char *name);

#define UCX(function) ((__typeof__(function) *)ucx_symbol(#function))
#define UCX_OK(function, ...) EXPECT(UCX(function)(__VA_ARGS__) == UCS_OK, "%s failed", #function)

#endif
