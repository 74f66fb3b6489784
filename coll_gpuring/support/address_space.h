#ifndef GPURING_SUPPORT_ADDRESS_SPACE_H
#define GPURING_SUPPORT_ADDRESS_SPACE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

/*
 * Whether gpuring may take this much for good. Under `ulimit -v`, three times as much must be left
 * for the program and Open MPI.
 */
static inline bool address_space_can_spare(size_t bytes)
{
    void *trial =
        mmap(NULL, 4 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, 4 * bytes) == 0;
}

#endif
