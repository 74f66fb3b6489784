#ifndef TEST_DEVICE_CONFORMANCE_H
#define TEST_DEVICE_CONFORMANCE_H

/* Each runs a group of tests, and returns how many failed. */
int test_memory(void);
int test_pools(void);
int test_mappings(void);
int test_streams(void);

#endif
