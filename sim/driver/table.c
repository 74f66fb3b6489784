#include "driver/table.h"

#include "common/support.h"

#include <stdlib.h>
#include <string.h>

/* The index of the first item that ends after an address. */
static size_t position_of(const table_t *table, CUdeviceptr address)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (allocation_end(table->items[middle]) <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

allocation_t *table_add(table_t *table, const allocation_t *model)
{
    const size_t position = position_of(table, model->address);
    allocation_t **items = realloc(table->items, (table->count + 1) * sizeof(allocation_t *));
    REQUIRE(items != NULL, NULL);
    table->items = items;
    allocation_t *item = malloc(sizeof *item);
    REQUIRE(item != NULL, NULL);
    *item = *model;
    memmove(&items[position + 1], &items[position],
            (table->count++ - position) * sizeof(allocation_t *));
    items[position] = item;
    return item;
}

void table_remove(table_t *table, allocation_t *item)
{
    const size_t position = position_of(table, item->address);
    memmove(&table->items[position], &table->items[position + 1],
            (--table->count - position) * sizeof(allocation_t *));
    free(item);
}

allocation_t *table_find(const table_t *table, CUdeviceptr address)
{
    const size_t position = position_of(table, address);
    const bool found = position < table->count && table->items[position]->address <= address;
    return found ? table->items[position] : NULL;
}

bool table_overlaps(const table_t *table, CUdeviceptr address, size_t size)
{
    const size_t position = position_of(table, address);
    return position < table->count && table->items[position]->address < address + size;
}

static CUdeviceptr aligned_above(CUdeviceptr address, size_t alignment)
{
    return (address / alignment + 1) * alignment;
}

CUdeviceptr table_fit(const table_t *table, CUdeviceptr floor, size_t size, size_t alignment)
{
    CUdeviceptr address = aligned_above(floor, alignment);
    for (size_t i = position_of(table, floor);
         i < table->count && table->items[i]->address <= address + size; i++) {
        address = aligned_above(allocation_end(table->items[i]), alignment);
    }
    return address;
}
