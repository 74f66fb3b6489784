/* A role that runs beside its test and maps one of its buffers. Pipes carry their signals. */
#ifndef TEST_DEVICE_PARTNER_H
#define TEST_DEVICE_PARTNER_H

#include "support.h"

#include <sys/types.h>

typedef struct {
    pid_t process;
    int from;
    int to;
} partner_t;

/* For the test. */
partner_t partner_start(const char *role, const char *argument, CUdeviceptr buffer);
void partner_finish(partner_t partner);

/* For the role: its test, and the handle of that one's buffer. */
partner_t partner_join(CUipcMemHandle *handle);
CUdeviceptr open_handle(CUipcMemHandle handle);

void partner_signal(partner_t partner);
void partner_await(partner_t partner);

/* Checks device memory as a kernel sees it. */
void expect_kernel_reads(CUfunction copy, CUdeviceptr buffer, size_t bytes, unsigned char value);

#endif
