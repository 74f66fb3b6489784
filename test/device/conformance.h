#ifndef TEST_DEVICE_CONFORMANCE_H
#define TEST_DEVICE_CONFORMANCE_H

/* Each runs a group of tests, and returns how many failed. */
int test_memory(void);
int test_pools(void);
int test_mappings(void);
int test_streams(void);
int test_ipc(void);

/* Their roles. */
void open_twice(const char *unused);
void write_rounds(const char *means);

#endif
