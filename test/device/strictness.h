#ifndef TEST_DEVICE_STRICTNESS_H
#define TEST_DEVICE_STRICTNESS_H

/* Each runs a group of tests, and returns how many failed. */
int test_memory(void);
int test_settings(void);

/* Their roles. */
void allocate_thrice(const char *unused);
void list_devices(const char *unused);
void misuse(const char *letter);

#endif
