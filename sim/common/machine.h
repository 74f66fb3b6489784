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
    MAX_WORK_QUEUES = 32,
    PCI_DOMAIN = 0x51, /* unlikely to name a real device in sysfs */
    PCI_FIRST_BUS = 0x10,
    UUID_BYTES = 16,
    UUID_TEXT_BYTES = sizeof "GPU-01234567-0123-0123-0123-0123456789ab",
};

typedef struct {
    int boards;
    unsigned nvlinks;
    bool has_nvlink_pairs; /* the links join boards 0 and 1, 2 and 3, and so on, not a switch */
    int host_bridges;      /* among which the boards are divided in order */
    bool has_mps;
    int work_queues;               /* of a context */
    uint64_t context_milliseconds; /* that it takes to make one */
    uint64_t seed;
    bool loses_peer_stores; /* through IPC mappings */
    uint64_t host;          /* a hash of the host's name */
} machine_t;

extern machine_t machine;

/* Fills `machine` from the environment, or says what is wrong with it. */
bool machine_configure(void);

static inline int board_host_bridge(int board)
{
    return board * machine.host_bridges / machine.boards;
}

/* Those of its links that are active. The last of an odd number of boards has no pair. */
static inline unsigned board_nvlinks(int board)
{
    return machine.has_nvlink_pairs && (board ^ 1) >= machine.boards ? 0 : machine.nvlinks;
}

/* Whether data between two boards goes from one host bridge to another. */
static inline bool boards_are_across_bridges(int a, int b)
{
    const bool are_linked = machine.nvlinks > 0 && (!machine.has_nvlink_pairs || (a ^ 1) == b);
    return !are_linked && board_host_bridge(a) != board_host_bridge(b);
}

void board_uuid(int board, unsigned char uuid[UUID_BYTES]);
void board_uuid_text(int board, char text[UUID_TEXT_BYTES]);

#endif
