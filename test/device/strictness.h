#ifndef TEST_DEVICE_STRICTNESS_H
#define TEST_DEVICE_STRICTNESS_H

/* Returns how many tests failed. */
int test_settings(void);

/* Its roles. */
void allocate_thrice(const char *unused);
void list_devices(const char *unused);

#endif
