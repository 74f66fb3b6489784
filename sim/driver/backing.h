/*
 * The bytes behind device memory: extents of one sparse, anonymous file per process. Another
 * process maps an extent by opening that file through /proc.
 */
#ifndef SIM_DRIVER_BACKING_H
#define SIM_DRIVER_BACKING_H

#include "driver/entries.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    PAGE_BYTES = 4096,
};

/* Names an extent to any process of the host. */
typedef struct {
    uint64_t token; /* also in the page before the bytes, until their owner frees them */
    uint64_t offset;
    uint64_t size;
    int32_t process;
    int32_t descriptor;
} extent_t;

CUresult backing_configure(void);

/* These two return the mapped bytes, or NULL. */
char *backing_create(uint64_t size, extent_t *extent);
char *backing_open(const extent_t *extent);

/* Shows the first bytes of one of this process's extents at a second place, over what is there. */
CUresult backing_alias(const extent_t *extent, char *place, size_t size);

/* Forbids all further use of this process's bytes. Returns whether no other has them mapped. */
bool backing_revoke(char *bytes);

/* Unmaps the bytes, and frees them if they are this process's. */
void backing_close(const extent_t *extent, char *bytes);

bool backing_is_own(const extent_t *extent);
bool backing_is_live(const extent_t *extent, const char *bytes);

#endif
