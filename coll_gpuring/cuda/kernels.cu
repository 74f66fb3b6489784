/* The n-ary combine kernel, instantiated for each reduction as combine_<operator>_<type>. */
#include "batch.h"
#include "operators.h"

#include <type_traits>

namespace
{

/* Elements that move together. */
template <typename T, int Count, int Alignment> struct alignas(Alignment) Pack {
    static constexpr int count = Count;
    T element[Count];
};

/* A complex number or a pair need not lie on a multiple of its size. */
template <typename T> using Single = Pack<T, 1, alignof(T)>;
template <typename T> using Vector = Pack<T, KERNEL_VECTOR_BYTES / sizeof(T), KERNEL_VECTOR_BYTES>;

/* Telling the compiler the address space gives ld.global and st.global instead of generic ones. */
template <typename P> __device__ __forceinline__ P *global(uint64_t address)
{
    return static_cast<P *>(__cvta_global_to_generic(address));
}

/* Vectors move as plain words, or the compiler would split them between unlike fields. */
template <typename P> using Moved = std::conditional_t<alignof(P) == alignof(uint4), uint4, P>;

template <typename To, typename From> __device__ __forceinline__ To bit_cast(const From &from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* All loads are issued before any is used. */
template <typename P, int Unroll>
__device__ __forceinline__ void load(P (&packs)[Unroll], uint64_t address, uint64_t stride)
{
#pragma unroll
    for (int u = 0; u < Unroll; u++) {
        packs[u] = bit_cast<P>(Moved<P>{*global<const Moved<P>>(address + u * stride)});
    }
}

template <typename P, int Unroll>
__device__ __forceinline__ void store(const P (&packs)[Unroll], uint64_t address, uint64_t stride)
{
#pragma unroll
    for (int u = 0; u < Unroll; u++) {
        *global<Moved<P>>(address + u * stride) = bit_cast<Moved<P>>(packs[u]);
    }
}

/* How a reduction accumulates: in the elements' own type, or in a wider one. */
template <typename T, T Operator(T, T)> struct Direct {
    using Element = T;
    using Partial = T;
    static __device__ T start(T first)
    {
        return first;
    }
    static __device__ T add(T partial, T next)
    {
        return Operator(partial, next);
    }
    static __device__ T finish(T partial)
    {
        return partial;
    }
};

template <typename T, f32 Operator(f32, f32), f32 Widen(T), T Round(f32)> struct Widened {
    using Element = T;
    using Partial = f32;
    static __device__ f32 start(T first)
    {
        return Widen(first);
    }
    static __device__ f32 add(f32 partial, T next)
    {
        return Operator(partial, Widen(next));
    }
    static __device__ T finish(f32 partial)
    {
        return Round(partial);
    }
};

/* 1 in each byte that is not 0. */
__device__ __forceinline__ u32 truth_of_bytes(u32 word)
{
    constexpr u32 low_bits = 0x7f7f7f7f;
    return ((((word & low_bits) + low_bits) | word) & ~low_bits) >> 7;
}

template <u32 Bitwise(u32, u32)> __device__ __forceinline__ u32 logic_of_bytes(u32 a, u32 b)
{
    return Bitwise(truth_of_bytes(a), truth_of_bytes(b));
}

/*
 * The form of a reduction that serves vectors. Logic on single bytes would take a predicate each,
 * and ptxas, short of predicates, would then keep only one load in flight.
 */
template <typename Reduction> struct ForVectors : Reduction {
};
template <> struct ForVectors<Direct<u8, land_u8>> : Direct<u32, logic_of_bytes<band_u32>> {
};
template <> struct ForVectors<Direct<u8, lor_u8>> : Direct<u32, logic_of_bytes<bor_u32>> {
};
template <> struct ForVectors<Direct<u8, lxor_u8>> : Direct<u32, logic_of_bytes<bxor_u32>> {
};

struct Operands {
    const uint64_t *destination;
    const uint64_t *source;
    int destinations;
    int sources;
};

/* Folds the further sources into the packs, which hold the first. */
template <typename Reduction, typename P, int Unroll>
__device__ __forceinline__ void reduce(P (&packs)[Unroll], const Operands &row, uint64_t offset,
                                       uint64_t stride)
{
    constexpr int count = Unroll * P::count;
    const auto element = [&](int i) -> auto &
    {
        return packs[i / P::count].element[i % P::count];
    };
    typename Reduction::Partial partial[count];
#pragma unroll
    for (int i = 0; i < count; i++) {
        partial[i] = Reduction::start(element(i));
    }
#pragma unroll 1
    for (int s = 1; s < row.sources; s++) {
        load(packs, row.source[s] + offset, stride);
#pragma unroll
        for (int i = 0; i < count; i++) {
            partial[i] = Reduction::add(partial[i], element(i));
        }
    }
#pragma unroll
    for (int i = 0; i < count; i++) {
        element(i) = Reduction::finish(partial[i]);
    }
}

/* Folds Unroll packs, `stride` bytes apart. A copy converts nothing, so it keeps every bit. */
template <typename Reduction, typename P, int Unroll>
__device__ __forceinline__ void fold(const Operands &row, uint64_t offset, uint64_t stride)
{
    P packs[Unroll];
    load(packs, row.source[0] + offset, stride);
    if (row.sources > 1) {
        reduce<Reduction>(packs, row, offset, stride);
    }
#pragma unroll 1
    for (int d = 0; d < row.destinations; d++) {
        store(packs, row.destination[d] + offset, stride);
    }
}

/* Shares the bytes [begin, end) of a row among the threads of the grid's x dimension. */
template <typename Reduction, typename P, int Unroll>
__device__ __forceinline__ void fold_range(const Operands &row, uint64_t begin, uint64_t end)
{
    const uint64_t stride = uint64_t{gridDim.x} * blockDim.x * sizeof(P);
    uint64_t offset = begin + (uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) * sizeof(P);
    if constexpr (Unroll > 1) {
#pragma unroll 1
        for (; offset + (Unroll - 1) * stride < end; offset += Unroll * stride) {
            fold<Reduction, P, Unroll>(row, offset, stride);
        }
    }
#pragma unroll 1
    for (; offset < end; offset += stride) {
        fold<Reduction, P, 1>(row, offset, stride);
    }
}

/*
 * Vector loads serve the middle of a row, provided that all its addresses are aligned alike and
 * that no element straddles two vectors.
 */
template <typename Reduction> __device__ __forceinline__ void combine(const batch_t &batch)
{
    using T = typename Reduction::Element;
    using Lane = typename ForVectors<Reduction>::Element;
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
    const bool vectors = differences % KERNEL_VECTOR_BYTES == 0 && to_boundary % sizeof(T) == 0 &&
                         to_boundary < bytes;
    const uint64_t head = vectors ? to_boundary : bytes;
    const uint64_t tail = bytes - (bytes - head) % KERNEL_VECTOR_BYTES;

    fold_range<Reduction, Single<T>, KERNEL_UNROLL>(row, 0, head);
    fold_range<ForVectors<Reduction>, Vector<Lane>, KERNEL_UNROLL>(row, head, tail);
    if constexpr (Vector<T>::count > 1) {
        fold_range<Reduction, Single<T>, 1>(row, tail, bytes);
    }
}

} // namespace

/* Without a stated block count, ptxas spills registers to fit more blocks on a multiprocessor. */
#define DEFINE_KERNEL(name, T, ...)                                 \
    extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2) \
        combine_##name##_##T(const __grid_constant__ batch_t batch) \
    {                                                               \
        combine<__VA_ARGS__>(batch);                                \
    }
#define DEFINE_DIRECT_KERNEL(name, T) DEFINE_KERNEL(name, T, Direct<T, name##_##T>)
#define DEFINE_HALF_KERNEL(name, T) \
    DEFINE_KERNEL(name, T, Widened<T, name##_f32, f32_from_##T, T##_from_f32>)

FOR_EACH_DIRECT_REDUCTION(DEFINE_DIRECT_KERNEL)
FOR_EACH_HALF_REDUCTION(DEFINE_HALF_KERNEL)

#include "repack.cuh"
