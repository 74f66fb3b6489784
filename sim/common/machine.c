#include "common/machine.h"

#include "common/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

machine_t machine;

/* Leaves the default in `value` if the variable is unset or empty. */
static bool read_setting(const char *name, uint64_t limit, uint64_t *value)
{
    const char *text = getenv(name);
    if (text == NULL || *text == '\0' || parse_number(text, limit, value)) {
        return true;
    }
    complain("%s is '%s', but must be a number from 0 to %" PRIu64, name, text, limit);
    return false;
}

static bool read_peer_stores(bool *are_lost)
{
    const char *text = getenv("GPURING_SIM_PEER_STORES");
    *are_lost = text != NULL && strcmp(text, "lost") == 0;
    if (text == NULL || *text == '\0' || *are_lost || strcmp(text, "delivered") == 0) {
        return true;
    }
    complain("GPURING_SIM_PEER_STORES is '%s', but must be delivered or lost", text);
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
    uint64_t seed = 0;
    bool loses_peer_stores;
    if (!read_setting("GPURING_SIM_DEVICES", MAX_BOARDS, &boards) ||
        !read_setting("GPURING_SIM_NVLINKS", MAX_NVLINKS, &nvlinks) ||
        !read_setting("GPURING_SIM_SEED", UINT64_MAX, &seed) ||
        !read_peer_stores(&loses_peer_stores)) {
        return false;
    }
    machine =
        (machine_t){(int)boards, (unsigned)nvlinks, seed, loses_peer_stores, hash_host_name()};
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
