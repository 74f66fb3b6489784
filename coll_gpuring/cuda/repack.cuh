/* The kernel that packs and unpacks any derived datatype in one launch. Part of kernels.cu. */
#include "typemap.h"

namespace
{

/* The last child that starts no later than the position. */
__device__ __forceinline__ uint32_t child_at(const typemap_loop_t *loops, typemap_loop_t parent,
                                             uint64_t position)
{
    uint32_t found = parent.first_child;
#pragma unroll 1
    for (uint32_t count = parent.children; count > 1; count -= count / 2) {
        found += loops[found + count / 2].offset <= position ? count / 2 : 0;
    }
    return found;
}

/* Where a byte of the data lies, from the first element's address. */
__device__ __forceinline__ uint64_t displacement_of(const repacking_t &task, uint64_t position)
{
    const auto *loops = global<const typemap_loop_t>(task.loops);
    uint64_t displacement = 0;
#pragma unroll 1
    for (uint32_t index = task.root;;) {
        const typemap_loop_t loop = loops[index];
        const uint64_t round = (position - loop.offset) / loop.bytes;
        position -= loop.offset + round * loop.bytes;
        displacement += loop.displacement + round * loop.stride;
        if (loop.children == 0) {
            return displacement + position;
        }
        index = child_at(loops, loop, position);
    }
}

template <typename Word>
__device__ __forceinline__ void move_if_width(uint32_t width, uint64_t to, uint64_t from)
{
    if (width == sizeof(Word)) {
        *global<Word>(to) = *global<const Word>(from);
    }
}

} // namespace

/* Neighbouring threads take neighbouring words of the data, so the packed side is coalesced. */
extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2)
    repack(const __grid_constant__ repacking_t task)
{
    const uint64_t stride = uint64_t{gridDim.x} * blockDim.x * task.width;
#pragma unroll 1
    for (uint64_t position =
             task.first + (uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) * task.width;
         position < task.first + task.bytes; position += stride) {
        const uint64_t displacement = displacement_of(task, position);
        const uint64_t element = task.elements + displacement;
        const uint64_t packed = task.packed + (task.keeps_gaps ? displacement : position);
        const uint64_t to = task.unpacks ? element : packed;
        const uint64_t from = task.unpacks ? packed : element;
        move_if_width<uint8_t>(task.width, to, from);
        move_if_width<uint16_t>(task.width, to, from);
        move_if_width<uint32_t>(task.width, to, from);
        move_if_width<uint64_t>(task.width, to, from);
        move_if_width<uint4>(task.width, to, from);
    }
}
