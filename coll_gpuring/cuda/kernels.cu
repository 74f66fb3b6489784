/* The n-ary combine kernel, instantiated for each reduction as combine_<operator>_<type>. */
#include "batch.h"
#include "operators.h"

namespace
{

/* N elements that move in one load or store. */
template <typename T, int N> struct alignas(N * sizeof(T)) Pack {
    T element[N];
};

/* Telling the compiler the address space gives ld.global and st.global instead of generic ones. */
template <typename P> __device__ __forceinline__ P *global(uint64_t address)
{
    return static_cast<P *>(__cvta_global_to_generic(address));
}

struct Operands {
    const uint64_t *destination;
    const uint64_t *source;
    int destinations;
    int sources;
};

/* Folds Unroll packs, `stride` bytes apart. A source's loads are all issued before any is used. */
template <typename T, T Operator(T, T), int N, int Unroll>
__device__ __forceinline__ void fold(const Operands &row, uint64_t offset, uint64_t stride)
{
    using P = Pack<T, N>;
    P result[Unroll];
#pragma unroll
    for (int u = 0; u < Unroll; u++) {
        result[u] = *global<const P>(row.source[0] + offset + u * stride);
    }
#pragma unroll 1
    for (int s = 1; s < row.sources; s++) {
        P operand[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; u++) {
            operand[u] = *global<const P>(row.source[s] + offset + u * stride);
        }
#pragma unroll
        for (int u = 0; u < Unroll; u++) {
#pragma unroll
            for (int e = 0; e < N; e++) {
                result[u].element[e] = Operator(result[u].element[e], operand[u].element[e]);
            }
        }
    }
#pragma unroll 1
    for (int d = 0; d < row.destinations; d++) {
#pragma unroll
        for (int u = 0; u < Unroll; u++) {
            *global<P>(row.destination[d] + offset + u * stride) = result[u];
        }
    }
}

/* Shares the bytes [begin, end) of a row among the threads of the grid's x dimension. */
template <typename T, T Operator(T, T), int N, int Unroll>
__device__ __forceinline__ void fold_range(const Operands &row, uint64_t begin, uint64_t end)
{
    const uint64_t stride = uint64_t{gridDim.x} * blockDim.x * sizeof(Pack<T, N>);
    uint64_t offset =
        begin + (uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) * sizeof(Pack<T, N>);
    if constexpr (Unroll > 1) {
#pragma unroll 1
        for (; offset + (Unroll - 1) * stride < end; offset += Unroll * stride) {
            fold<T, Operator, N, Unroll>(row, offset, stride);
        }
    }
#pragma unroll 1
    for (; offset < end; offset += stride) {
        fold<T, Operator, N, 1>(row, offset, stride);
    }
}

/* Vector loads serve the middle of a row, provided that all its addresses are aligned alike. */
template <typename T, T Operator(T, T)>
__device__ __forceinline__ void combine(const batch_t &batch)
{
    const batch_row_t &described = batch.rows[blockIdx.y];
    const uint64_t *address = &batch.addresses[described.first_address];
    const Operands row{address, address + described.destinations, described.destinations,
                       described.sources};

    uint64_t differences = 0;
#pragma unroll 1
    for (int i = 1; i < row.destinations + row.sources; i++) {
        differences |= address[i] ^ address[0];
    }
    const uint64_t bytes = described.bytes;
    const uint64_t to_boundary = -address[0] % KERNEL_VECTOR_BYTES;
    const bool vectors = differences % KERNEL_VECTOR_BYTES == 0 && to_boundary < bytes;
    const uint64_t head = vectors ? to_boundary : bytes;
    const uint64_t tail = bytes - (bytes - head) % KERNEL_VECTOR_BYTES;

    fold_range<T, Operator, 1, KERNEL_UNROLL>(row, 0, head);
    fold_range<T, Operator, KERNEL_VECTOR_BYTES / sizeof(T), KERNEL_UNROLL>(row, head, tail);
    fold_range<T, Operator, 1, 1>(row, tail, bytes);
}

} // namespace

/* Without a stated block count, ptxas spills registers to fit more blocks on a multiprocessor. */
#define DEFINE_KERNEL(name, T)                                      \
    extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2) \
        combine_##name##_##T(const __grid_constant__ batch_t batch) \
    {                                                               \
        combine<T, name##_##T>(batch);                              \
    }

FOR_EACH_REDUCTION(DEFINE_KERNEL)
