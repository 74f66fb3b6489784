#include "common/machine.h"

#include "common/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

machine_t machine;

/* Leaves the default in `value` if the variable is unset or empty. */
static bool read_setting(const char *name, uint64_t least, uint64_t most, uint64_t *value)
{
    const char *text = getenv(name);
    if (text == NULL || *text == '\0' || (parse_number(text, most, value) && *value >= least)) {
        return true;
    }
    complain("%s is '%s', but must be a number from %" PRIu64 " to %" PRIu64, name, text, least,
             most);
    return false;
}

static bool read_choice(const char *name, const char *usual, const char *other, bool *is_other)
{
    const char *text = getenv(name);
    *is_other = text != NULL && strcmp(text, other) == 0;
    if (text == NULL || *text == '\0' || *is_other || strcmp(text, usual) == 0) {
        return true;
    }
    complain("%s is '%s', but must be %s or %s", name, text, usual, other);
    return false;
}

static uint64_t hash_host_name(void)
{
    struct utsname system;
    uint64_t hash = 0;
    for (const char *c = uname(&system) == 0 ? system.nodename : ""; *c != '\0'; c++) {
        hash = scramble(hash + (unsigned char)*c);
    }
    return hash;
}

bool machine_configure(void)
{
    uint64_t boards = 4;
    uint64_t nvlinks = 12;
    uint64_t host_bridges = 1;
    uint64_t work_queues = 8;
    machine_t wanted = {.host = hash_host_name()};
    if (!read_setting("GPURING_SIM_DEVICES", 0, MAX_BOARDS, &boards) ||
        !read_setting("GPURING_SIM_NVLINKS", 0, MAX_NVLINKS, &nvlinks) ||
        !read_choice("GPURING_SIM_NVLINK_TO", "switch", "pairs", &wanted.has_nvlink_pairs) ||
        !read_setting("GPURING_SIM_HOST_BRIDGES", 1, MAX_BOARDS, &host_bridges) ||
        !read_choice("GPURING_SIM_MPS", "0", "1", &wanted.has_mps) ||
        !read_setting("CUDA_DEVICE_MAX_CONNECTIONS", 1, MAX_WORK_QUEUES, &work_queues) ||
        !read_setting("GPURING_SIM_CONTEXT_MS", 0, 10000, &wanted.context_milliseconds) ||
        !read_setting("GPURING_SIM_SEED", 0, UINT64_MAX, &wanted.seed) ||
        !read_choice("GPURING_SIM_PEER_STORES", "delivered", "lost", &wanted.loses_peer_stores)) {
        return false;
    }
    machine = wanted;
    machine.boards = (int)boards;
    machine.nvlinks = (unsigned)nvlinks;
    machine.host_bridges = (int)host_bridges;
    machine.work_queues = (int)work_queues;
    return true;
}

void board_uuid(int board, unsigned char uuid[UUID_BYTES])
{
    const uint64_t halves[] = {scramble(machine.host + 1 + (unsigned)board), machine.host};
    memcpy(uuid, halves, UUID_BYTES);
}

void board_uuid_text(int board, char text[UUID_TEXT_BYTES])
{
    unsigned char uuid[UUID_BYTES];
    board_uuid(board, uuid);
    text = stpcpy(text, "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, starts_group ? "-%02x" : "%02x", uuid[i]);
    }
}
