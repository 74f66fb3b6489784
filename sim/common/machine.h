/* The simulated machine, on which the driver and NVML agree. A board is a physical device. */
#ifndef SIM_COMMON_MACHINE_H
#define SIM_COMMON_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

#define BOARD_NAME "gpuring software device"
#define BOARD_MEMORY_BYTES (UINT64_C(32) << 30)

enum {
    MAX_BOARDS = 16,
    MAX_NVLINKS = 18,
    PCI_DOMAIN = 0x51, /* unlikely to name a real device in sysfs */
    PCI_FIRST_BUS = 0x10,
    UUID_BYTES = 16,
    UUID_TEXT_BYTES = sizeof "GPU-01234567-0123-0123-0123-0123456789ab",
};

typedef struct {
    int boards;
    unsigned nvlinks;
    uint64_t seed;
    bool loses_peer_stores; /* through IPC mappings */
    uint64_t host;          /* a hash of the host's name */
} machine_t;

extern machine_t machine;

/* Fills `machine` from the environment, or says what is wrong with it. */
bool machine_configure(void);

void board_uuid(int board, unsigned char uuid[UUID_BYTES]);
void board_uuid_text(int board, char text[UUID_TEXT_BYTES]);

#endif
