/* Address ranges that do not overlap, in order. */
#ifndef SIM_DRIVER_TABLE_H
#define SIM_DRIVER_TABLE_H

#include "driver/memory.h"

typedef struct {
    allocation_t **items;
    size_t count;
} table_t;

/* Adds a copy of `model`, and returns it or NULL. */
allocation_t *table_add(table_t *table, const allocation_t *model);
void table_remove(table_t *table, allocation_t *item);

/* The item that holds an address, or NULL. */
allocation_t *table_find(const table_t *table, CUdeviceptr address);
bool table_overlaps(const table_t *table, CUdeviceptr address, size_t size);

/* The lowest fit above `floor`, so that freed addresses come back at once. It touches no item, so
 * that an overrun hits nothing. */
CUdeviceptr table_fit(const table_t *table, CUdeviceptr floor, size_t size, size_t alignment);

#endif
