#ifndef TEST_DEVICE_STRICTNESS_H
#define TEST_DEVICE_STRICTNESS_H

/* Each runs a group of tests, and returns how many failed. */
int test_machines(void);
int test_memory(void);
int test_nvml(void);
int test_peers(void);
int test_settings(void);
int test_waiting(void);

/* Their roles. */
void allocate_thrice(const char *unused);
void count_as_importer(const char *visible);
void count_between_devices(const char *unused);
void describe_machine(const char *unused);
void hold_mapping(const char *unused);
void list_devices(const char *unused);
void list_links(const char *unused);
void misuse(const char *letter);
void own_for_importer(const char *visible_to_importer);
void share_queues(const char *unused);
void write_late(const char *way);

#endif
