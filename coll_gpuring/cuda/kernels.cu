/* The n-ary combine kernel, instantiated for each reduction as combine_<operator>_<type>. */
#include "batch.h"
#include "operators.h"

#include <type_traits>

namespace
{

/* What a thread moves and folds as one: a vector, or a single element. */
template <typename T, int Bytes> struct Pack {
    static constexpr int count = Bytes / sizeof(T);
    T element[count];
};

/* The word that an element is sure to be aligned to. A complex number or a pair takes two. */
template <typename T>
using WordOf = std::conditional_t<alignof(T) <= 2, std::conditional_t<alignof(T) == 1, u8, u16>,
                                  std::conditional_t<alignof(T) == 4, u32, u64>>;

/* Telling the compiler the address space gives ld.global and st.global instead of generic ones. */
template <typename P> __device__ __forceinline__ P *global(uint64_t address)
{
    return static_cast<P *>(__cvta_global_to_generic(address));
}

template <typename To, typename From> __device__ __forceinline__ To bit_cast(const From &from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/*
 * Vectors move in PTX. The compiler would put a branch around each guarded load, which keeps loads
 * apart, and would split a store to share code with the narrow ones.
 */
#define IF_WANTED(instruction) "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p " instruction "; }"

__device__ __forceinline__ void load_vector_if(bool wanted, uint4 &vector, uint64_t address)
{
    asm volatile(IF_WANTED("ld.global.v4.u32 {%0, %1, %2, %3}, [%4]")
                 : "+r"(vector.x), "+r"(vector.y), "+r"(vector.z), "+r"(vector.w)
                 : "l"(address), "r"(u32{wanted})
                 : "memory");
}

__device__ __forceinline__ void store_vector_if(bool wanted, uint4 vector, uint64_t address)
{
    asm volatile(IF_WANTED("st.global.v4.u32 [%4], {%0, %1, %2, %3}")
                 :
                 : "r"(vector.x), "r"(vector.y), "r"(vector.z), "r"(vector.w), "l"(address),
                   "r"(u32{wanted})
                 : "memory");
}

/*
 * How a reduction accumulates: in the elements' own type, or in a wider one. Only an average looks
 * at the divisor, and only a weighted one at its sources' factors.
 */
template <typename T, T Operator(T, T)> struct Direct {
    using Element = T;
    using Partial = T;
    using Divisor = u32;
    static constexpr bool is_weighted = false;
    static __device__ T start(T first, f32)
    {
        return first;
    }
    static __device__ T add(T partial, T next, f32)
    {
        return Operator(partial, next);
    }
    static __device__ T finish(T partial, u32)
    {
        return partial;
    }
};

template <typename T, f32 Operator(f32, f32), f32 Widen(T), T Round(f32)> struct Widened {
    using Element = T;
    using Partial = f32;
    using Divisor = u32;
    static constexpr bool is_weighted = false;
    static __device__ f32 start(T first, f32)
    {
        return Widen(first);
    }
    static __device__ f32 add(f32 partial, T next, f32)
    {
        return Operator(partial, Widen(next));
    }
    static __device__ T finish(f32 partial, u32)
    {
        return Round(partial);
    }
};

/* A sum that is divided, if there is a divisor. */
template <typename T, T Sum(T, T), T Divide(T, T)> struct Average : Direct<T, Sum> {
    static __device__ T finish(T partial, u32 divisor)
    {
        return divisor > 0 ? Divide(partial, static_cast<T>(divisor)) : partial;
    }
};

/* See fold_factors. */
template <typename T, f32 Widen(T), T Round(f32)> struct WeightedMean {
    using Element = T;
    using Partial = f32;
    using Divisor = f32;
    static constexpr bool is_weighted = true;
    static __device__ f32 start(T first, f32 factor)
    {
        return Widen(first) * factor;
    }
    static __device__ f32 add(f32 partial, T next, f32 factor)
    {
        return partial + Widen(next) * factor;
    }
    static __device__ T finish(f32 partial, f32 divisor)
    {
        return Round(divide_f32(partial, divisor));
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

/* Bitwise operators need not take a word apart. The copying kernels are among them. */
#define FOLD_WHOLE_WORDS(name, T)                                                    \
    template <> struct ForVectors<Direct<T, name##_##T>> : Direct<u32, name##_u32> { \
    };
#define FOLD_BITS_AS_WORDS(T) \
    FOLD_WHOLE_WORDS(band, T) FOLD_WHOLE_WORDS(bor, T) FOLD_WHOLE_WORDS(bxor, T)
FOLD_BITS_AS_WORDS(u8)
FOLD_BITS_AS_WORDS(u16)

struct Operands {
    const uint64_t *destination;
    const uint64_t *source;
    int destinations;
    int sources;
    u32 divisor;
    const f32 *factors; /* from the first destination's on; only for a weighted reduction */

    template <typename Reduction> __device__ __forceinline__ f32 factor_for(int source) const
    {
        return Reduction::is_weighted ? factors[destinations + source] : 1;
    }

    template <typename Reduction>
    __device__ __forceinline__ typename Reduction::Divisor divisor_for() const
    {
        if constexpr (Reduction::is_weighted) {
            return factors[0];
        } else {
            return divisor;
        }
    }
};

/* A thread's packs in each operand: the first is at `offset`, and `count` lie within the row. */
struct Places {
    uint64_t offset;
    uint32_t stride;
    int count;
};

/* Moves packs as plain bits: as vectors where an operand is aligned for that, or else in words. */
template <typename Word, int Bytes, int Unroll> struct Mover {
    static constexpr bool has_vectors = Bytes == KERNEL_VECTOR_BYTES;
    using Words = Pack<Word, Bytes>;
    using Bits = std::conditional_t<has_vectors, uint4, Words>;

    /* All threads of a row get the same answer for an operand. */
    static __device__ __forceinline__ bool is_vector(uint64_t address)
    {
        return has_vectors && address % KERNEL_VECTOR_BYTES == 0;
    }

    /* Loads the sources from `first` on. No branch or use comes between the loads of vectors. */
    template <int Together>
    static __device__ __forceinline__ void load(Bits (&packs)[Together][Unroll],
                                                const Operands &row, int first, Places places)
    {
        uint64_t address[Together];
        int vectors[Together];
#pragma unroll
        for (int s = 0; s < Together; s++) {
            const bool exists = first + s < row.sources;
            address[s] = row.source[exists ? first + s : first] + places.offset;
            vectors[s] = exists && is_vector(address[s]) ? places.count : 0;
            if (exists && !is_vector(address[s])) {
#pragma unroll
                for (int u = 0; u < Unroll; u++) {
                    if (u < places.count) {
                        const Words words = *global<const Words>(address[s] + u * places.stride);
                        packs[s][u] = bit_cast<Bits>(words);
                    }
                }
            }
        }
        if constexpr (has_vectors) {
#pragma unroll
            for (int s = 0; s < Together; s++) {
#pragma unroll
                for (int u = 0; u < Unroll; u++) {
                    load_vector_if(u < vectors[s], packs[s][u], address[s] + u * places.stride);
                }
            }
        }
    }

    static __device__ __forceinline__ void store(const Bits (&packs)[Unroll], const Operands &row,
                                                 Places places)
    {
#pragma unroll 1
        for (int d = 0; d < row.destinations; d++) {
            const uint64_t address = row.destination[d] + places.offset;
            if (!is_vector(address)) {
#pragma unroll
                for (int u = 0; u < Unroll; u++) {
                    if (u < places.count) {
                        *global<Words>(address + u * places.stride) = bit_cast<Words>(packs[u]);
                    }
                }
            } else if constexpr (has_vectors) {
#pragma unroll
                for (int u = 0; u < Unroll; u++) {
                    store_vector_if(u < places.count, packs[u], address + u * places.stride);
                }
            }
        }
    }
};

/*
 * One round of a thread: Unroll packs of each source, from Together sources at a time, of the
 * row's MostSources or fewer. A copy converts nothing, so it keeps every bit.
 */
template <typename Reduction, typename Word, int Bytes, int Unroll, int Together, int MostSources>
__device__ __forceinline__ void fold(const Operands &row, Places places)
{
    using Move = Mover<Word, Bytes, Unroll>;
    using Elements = Pack<typename Reduction::Element, Bytes>;
    constexpr int count = Unroll * Elements::count;
    typename Move::Bits packs[Together][Unroll] = {};
    typename Reduction::Partial partial[count] = {};
    const auto element = [&](int s, int i) {
        return bit_cast<Elements>(packs[s][i / Elements::count]).element[i % Elements::count];
    };

    int first = 0;
#pragma unroll 1
    do {
        Move::load(packs, row, first, places);
        if (row.sources == 1) {
            break;
        }
#pragma unroll
        for (int s = 0; s < Together; s++) {
            /* A row that can have just two sources has both by now. */
            const bool exists = MostSources == 2 || first + s < row.sources;
            if (s == 0 && first == 0) {
#pragma unroll
                for (int i = 0; i < count; i++) {
                    partial[i] = Reduction::start(element(s, i), row.factor_for<Reduction>(0));
                }
            } else if (exists) {
#pragma unroll
                for (int i = 0; i < count; i++) {
                    partial[i] = Reduction::add(partial[i], element(s, i),
                                                row.factor_for<Reduction>(first + s));
                }
            }
        }
        first += Together;
    } while (MostSources > Together && first < row.sources);

    if (row.sources > 1) {
#pragma unroll
        for (int u = 0; u < Unroll; u++) {
            Elements result;
#pragma unroll
            for (int i = 0; i < Elements::count; i++) {
                result.element[i] = Reduction::finish(partial[u * Elements::count + i],
                                                      row.divisor_for<Reduction>());
            }
            packs[0][u] = bit_cast<typename Move::Bits>(result);
        }
    }
    Move::store(packs[0], row, places);
}

/* This block's place among those of its row. */
struct Share {
    uint32_t block, blocks;
};

/* Folds the vectors in the bytes [begin, end) of a row. Every round is guarded. */
template <typename Reduction, typename Word, int Together, int MostSources>
__device__ __forceinline__ void fold_vectors(const Operands &row, Share share, uint64_t begin,
                                             uint64_t end)
{
    constexpr int unroll = KERNEL_LOADS / Together;
    const uint32_t stride = blockDim.x * KERNEL_VECTOR_BYTES;
    const uint64_t round = unroll * stride;
#pragma unroll 1
    for (uint64_t offset = begin + share.block * round + threadIdx.x * KERNEL_VECTOR_BYTES;
         offset < end; offset += share.blocks * round) {
        Places places{offset, stride, 1};
#pragma unroll
        for (int u = 1; u < unroll; u++) {
            places.count += offset + u * stride < end;
        }
        fold<Reduction, Word, KERNEL_VECTOR_BYTES, unroll, Together, MostSources>(row, places);
    }
}

/* The first row that ends after the block. */
__device__ __forceinline__ uint32_t row_of(const batch_t &batch, uint32_t rows, uint32_t block)
{
    uint32_t found = 0;
#pragma unroll 1
    for (uint32_t count = rows; count > 1; count -= count / 2) {
        found += batch.rows[found + count / 2 - 1].end_block <= block ? count / 2 : 0;
    }
    return found;
}

/* The grid is that of batch_share_blocks. */
template <typename Reduction>
__device__ __forceinline__ void combine(const batch_t &batch, const f32 *factors = nullptr)
{
    using T = typename Reduction::Element;
    using Word = WordOf<T>;
    const uint32_t block = blockIdx.x * gridDim.y + blockIdx.y;
    const uint32_t index = row_of(batch, gridDim.x, block);
    const batch_row_t &described = batch.rows[index];
    if (block >= described.end_block ||
        (batch.guard != 0 && *global<const u32>(batch.guard) != 0)) {
        return;
    }
    const uint32_t first_block = index > 0 ? batch.rows[index - 1].end_block : 0;
    const Share share{block - first_block, described.end_block - first_block};
    const uint64_t *address = &batch.addresses[described.first_address];
    const Operands row{address,
                       address + described.destinations,
                       described.destinations,
                       described.sources,
                       (batch.divided_rows >> index & 1) != 0 ? batch.divisor : 0,
                       Reduction::is_weighted ? &factors[described.first_address] : nullptr};

    /* Vectors start at the first destination's boundary, unless that would split an element. */
    const uint64_t bytes = described.bytes;
    const uint64_t to_boundary = -address[0] % KERNEL_VECTOR_BYTES;
    const uint64_t head = to_boundary % sizeof(T) == 0 ? min(to_boundary, bytes) : 0;
    const uint64_t tail = bytes - (bytes - head) % KERNEL_VECTOR_BYTES;

    if constexpr (sizeof(T) < KERNEL_VECTOR_BYTES) {
        static_assert(2 * KERNEL_VECTOR_BYTES <= WARP_THREADS, "a warp does the head and the tail");
        const uint64_t position = threadIdx.x * sizeof(T);
        const uint64_t offset = position < head ? position : tail + (position - head);
        if (share.block == 0 && offset < bytes) {
            fold<Reduction, Word, sizeof(T), 1, KERNEL_MANY_SOURCES, BATCH_ROW_SOURCES>(
                row, {offset, 0, 1});
        }
    }
    using Lanes = ForVectors<Reduction>;
    if (row.sources <= KERNEL_FEW_SOURCES) {
        fold_vectors<Lanes, Word, KERNEL_FEW_SOURCES, KERNEL_FEW_SOURCES>(row, share, head, tail);
    } else {
        fold_vectors<Lanes, Word, KERNEL_MANY_SOURCES, BATCH_ROW_SOURCES>(row, share, head, tail);
    }
}

} // namespace

/* Without a stated block count, ptxas spills registers to fit more blocks on a multiprocessor. */
#define KERNEL(name, T, Argument)                                   \
    extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2) \
        combine_##name##_##T(const __grid_constant__ Argument argument)
#define DEFINE_KERNEL(name, T, ...)     \
    KERNEL(name, T, batch_t)            \
    {                                   \
        combine<__VA_ARGS__>(argument); \
    }
#define DIRECT_REDUCTION(name, T) Direct<T, name##_##T>
#define HALF_REDUCTION(name, T) Widened<T, name##_f32, f32_from_##T, T##_from_f32>
#define DIRECT_AVERAGE(T) Average<T, sum_##T, divide_##T>
#define HALF_AVERAGE(T) WeightedMean<T, f32_from_##T, T##_from_f32>
#define DEFINE_DIRECT_AVERAGE_KERNEL(name, T) DEFINE_KERNEL(name, T, DIRECT_AVERAGE(T))
#define DEFINE_HALF_AVERAGE_KERNEL(name, T)                         \
    KERNEL(name, T, weighted_batch_t)                               \
    {                                                               \
        combine<HALF_AVERAGE(T)>(argument.batch, argument.factors); \
    }
#define DEFINE_DIRECT_KERNEL(name, T) DEFINE_KERNEL(name, T, DIRECT_REDUCTION(name, T))
#define DEFINE_HALF_KERNEL(name, T) DEFINE_KERNEL(name, T, HALF_REDUCTION(name, T))

FOR_EACH_DIRECT_REDUCTION(DEFINE_DIRECT_KERNEL)
FOR_EACH_HALF_REDUCTION(DEFINE_HALF_KERNEL)
FOR_EACH_DIRECT_AVERAGE(DEFINE_DIRECT_AVERAGE_KERNEL)
FOR_EACH_HALF_AVERAGE(DEFINE_HALF_AVERAGE_KERNEL)

#include "flagged.cuh"
#include "repack.cuh"
#include "round.cuh"
