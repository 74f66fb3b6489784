#include "driver/reservations.h"

#include "driver/call.h"
#include "driver/table.h"

static table_t reservations;

const allocation_t *reservation_find(CUdeviceptr address)
{
    return table_find(&reservations, address);
}

static bool is_vacant(CUdeviceptr address, size_t size)
{
    return address - reservation_zone() <= ZONE_BYTES - size &&
           !table_overlaps(&reservations, address, size);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(ptr != NULL && size > 0 && size % PAGE_BYTES == 0 && addr % PAGE_BYTES == 0);
    REQUIRE_VALID((alignment & (alignment - 1)) == 0 && flags == 0);
    REQUIRE(size <= ZONE_BYTES && alignment <= ZONE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    alignment = alignment > GRANULE_BYTES ? alignment : GRANULE_BYTES;
    if (addr % alignment != 0 || !is_vacant(addr, size)) {
        addr = table_fit(&reservations, reservation_zone(), size, alignment);
    }
    REQUIRE(is_vacant(addr, size) &&
                table_add(&reservations, &(allocation_t){.address = addr, .size = size}) != NULL,
            CUDA_ERROR_OUT_OF_MEMORY);
    count_call();
    *ptr = addr;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    ENTER(NEEDS_INIT);
    allocation_t *reservation = table_find(&reservations, ptr);
    REQUIRE_VALID(reservation != NULL && reservation->address == ptr && reservation->size == size);
    REQUIRE_VALID(!memory_overlaps(ptr, size));
    table_remove(&reservations, reservation);
    count_call();
    return CUDA_SUCCESS;
}
