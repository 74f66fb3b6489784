#ifndef TEST_DEVICE_CONFORMANCE_H
#define TEST_DEVICE_CONFORMANCE_H

#include <cuda.h>

/* Each runs a group of tests, and returns how many failed. */
int test_memory(void);
int test_pools(void);
int test_mappings(void);
int test_streams(void);
int test_capture(void);
int test_ipc(void);
int test_waiting(void);

/* Holds a stream's later work up. */
void close_gate(CUstream stream);

/* Records an event, which must complete only after the gate opens, and opens it. */
void expect_behind_gate(CUevent event, CUstream stream);

/* Their roles. */
void open_twice(const char *unused);
void echo_words(const char *unused);
void write_rounds(const char *means);

#endif
