/*
 * The kernel that runs a whole short call in one launch (flagged.h). Part of kernels.cu, whose
 * reductions it shares. Its time goes into waiting, not arithmetic, so one kernel has them all.
 */
#include "flagged.h"
#include "reduction.h"

namespace
{

/* A unit's four flagged words. Each is one 64-bit element, which no load or store can tear. */
struct Words {
    ulonglong2 first, second;
};

/*
 * The first halves of a line's units lie side by side, and their second halves follow. So a warp's
 * store fills whole cache lines, which is what NVLink carries best.
 */
__device__ __forceinline__ uint64_t first_half_of(uint64_t operand, uint32_t offset)
{
    return operand + offset + offset / FLAGGED_LINE_BYTES * FLAGGED_LINE_BYTES;
}

__device__ __forceinline__ u64 flag(u32 data, u32 epoch)
{
    return u64{epoch} << 32 | data;
}

__device__ __forceinline__ u32 epoch_of(u64 word)
{
    return static_cast<u32>(word >> 32);
}

/* Volatile accesses bypass the multiprocessor's cache, and are relaxed atomics of system scope. */
__device__ __forceinline__ void load_half_if(bool wanted, ulonglong2 &half, uint64_t address)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0;"
                 " @p ld.volatile.global.v2.u64 {%0, %1}, [%2]; }"
                 : "+l"(half.x), "+l"(half.y)
                 : "l"(address), "r"(u32{wanted})
                 : "memory");
}

__device__ __forceinline__ void store_half(u64 first, u64 second, uint64_t address)
{
    asm volatile("st.volatile.global.v2.u64 [%2], {%0, %1};"
                 :
                 : "l"(first), "l"(second), "l"(address)
                 : "memory");
}

__device__ __forceinline__ bool have_come(const Words &words, u32 epoch)
{
    return ((epoch_of(words.first.x) ^ epoch) | (epoch_of(words.first.y) ^ epoch) |
            (epoch_of(words.second.x) ^ epoch) | (epoch_of(words.second.y) ^ epoch)) == 0;
}

/* Plain data is held like words of epoch 0, which have always come. */
__device__ __forceinline__ Words words_of(uint4 unit, u32 epoch)
{
    return {{flag(unit.x, epoch), flag(unit.y, epoch)}, {flag(unit.z, epoch), flag(unit.w, epoch)}};
}

__device__ __forceinline__ uint4 data_of(const Words &words)
{
    return {static_cast<u32>(words.first.x), static_cast<u32>(words.first.y),
            static_cast<u32>(words.second.x), static_cast<u32>(words.second.y)};
}

/* Moves a unit of plain data, or as much of it as the row has left. */
template <bool Stores, typename Word>
__device__ __forceinline__ void move_as(uint4 &unit, uint64_t address, uint32_t bytes)
{
    using Pieces = Pack<Word, FLAGGED_UNIT_BYTES>;
    Pieces pieces = bit_cast<Pieces>(unit);
#pragma unroll
    for (uint32_t i = 0; i < Pieces::count; i++) {
        if (i * sizeof(Word) < bytes && Stores) {
            global<Word>(address)[i] = pieces.element[i];
        } else if (i * sizeof(Word) < bytes) {
            pieces.element[i] = global<const Word>(address)[i];
        }
    }
    unit = bit_cast<uint4>(pieces);
}

template <bool Stores>
__device__ __forceinline__ uint4 move_plain(uint4 unit, uint64_t address, uint32_t bytes)
{
    const uint64_t alignment = address | bytes;
    if (alignment % sizeof(uint4) == 0 && Stores) {
        store_vector_if(true, unit, address);
    } else if (alignment % sizeof(uint4) == 0) {
        load_vector_if(true, unit, address);
    } else if (alignment % sizeof(u32) == 0) {
        move_as<Stores, u32>(unit, address, bytes);
    } else {
        move_as<Stores, u8>(unit, address, bytes);
    }
    return unit;
}

/* A unit's partial result, which in half precision is twice as wide. The result ends in `low`. */
struct Accumulator {
    uint4 low, high;
};

/*
 * Hides what a unit consists of. The compiler would otherwise carry it through the switch in the
 * pieces of every type at once, and take hours over that.
 */
__device__ __forceinline__ uint4 opaque(uint4 unit)
{
    asm volatile("" : "+r"(unit.x), "+r"(unit.y), "+r"(unit.z), "+r"(unit.w));
    return unit;
}

/* The factor of every source of a weighted reduction, as in fold_factors. */
constexpr f32 equal_factor = 0x1p-7F;
static_assert(FLAGGED_OPERANDS * equal_factor <= 1, "the factors' sum is at most 1");

template <typename Reduction>
__device__ __forceinline__ typename Reduction::Divisor scaled_for(u32 divisor)
{
    if constexpr (Reduction::is_weighted) {
        return static_cast<f32>(divisor) * equal_factor;
    } else {
        return divisor;
    }
}

template <typename Reduction>
__device__ __forceinline__ void accumulate_as(Accumulator &accumulator, uint4 unit, bool is_first,
                                              bool is_last, u32 divisor)
{
    using Elements = Pack<typename Reduction::Element, FLAGGED_UNIT_BYTES>;
    using Partial = typename Reduction::Partial;
    using Partials = Pack<Partial, Elements::count * sizeof(Partial)>;
    constexpr bool is_wide = sizeof(Partials) == sizeof(Accumulator);
    if (is_first && !is_wide) {
        accumulator.low = unit;
        return;
    }
    Elements elements = bit_cast<Elements>(opaque(unit));
    Partials partial = bit_cast<Partials>(
        Accumulator{opaque(accumulator.low), is_wide ? opaque(accumulator.high) : uint4{}});
#pragma unroll
    for (int i = 0; i < Elements::count; i++) {
        partial.element[i] =
            is_wide && is_first
                ? Reduction::start(elements.element[i], equal_factor)
                : Reduction::add(partial.element[i], elements.element[i], equal_factor);
        elements.element[i] =
            Reduction::finish(partial.element[i], scaled_for<Reduction>(is_last ? divisor : 0));
    }
    accumulator.low = opaque(bit_cast<uint4>(elements));
    if constexpr (is_wide) {
        if (!is_last) {
            const Accumulator wide = bit_cast<Accumulator>(partial);
            accumulator = {opaque(wide.low), opaque(wide.high)};
        }
    }
}

__device__ __forceinline__ void accumulate(uint32_t reduction, Accumulator &accumulator, uint4 unit,
                                           bool is_first, bool is_last, u32 divisor)
{
#define ACCUMULATE(name, T, ...)                                                               \
    case REDUCTION_##name##_##T:                                                               \
        accumulate_as<ForVectors<__VA_ARGS__>>(accumulator, unit, is_first, is_last, divisor); \
        break;
#define ACCUMULATE_DIRECT(name, T) ACCUMULATE(name, T, DIRECT_REDUCTION(name, T))
#define ACCUMULATE_HALF(name, T) ACCUMULATE(name, T, HALF_REDUCTION(name, T))
#define ACCUMULATE_DIRECT_AVERAGE(name, T) ACCUMULATE(name, T, DIRECT_AVERAGE(T))
#define ACCUMULATE_HALF_AVERAGE(name, T) ACCUMULATE(name, T, HALF_AVERAGE(T))
    switch (reduction) {
        FOR_EACH_DIRECT_REDUCTION(ACCUMULATE_DIRECT)
        FOR_EACH_HALF_REDUCTION(ACCUMULATE_HALF)
        FOR_EACH_DIRECT_AVERAGE(ACCUMULATE_DIRECT_AVERAGE)
        FOR_EACH_HALF_AVERAGE(ACCUMULATE_HALF_AVERAGE)
    }
}

/* It runs from the first time that a thread has to wait. */
struct Budget {
    uint32_t nanoseconds;
    uint64_t deadline;

    __device__ __forceinline__ bool is_spent()
    {
        if (nanoseconds == 0) {
            return true;
        }
        uint64_t now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        deadline = deadline == 0 ? now + nanoseconds : deadline;
        return now >= deadline;
    }
};

/* A unit's place in each of its row's operands. */
struct Unit {
    uint32_t offset, bytes;
};

__device__ __forceinline__ uint32_t first_unit_of(flagged_row_t row, uint32_t thread,
                                                  uint32_t threads)
{
    return (thread - row.first_thread) & (threads - 1);
}

__device__ __forceinline__ Unit unit_at(flagged_row_t row, uint32_t offset)
{
    return {offset, min(row.bytes - offset, uint32_t{FLAGGED_UNIT_BYTES})};
}

/* Where the operands lie, and their epochs. A round on a stream has others: see round.cuh. */
struct OperandsOfBatch {
    const flagged_batch_t &batch;

    __device__ __forceinline__ uint64_t address(uint32_t operand) const
    {
        return batch.addresses[operand];
    }

    __device__ __forceinline__ u32 epoch(uint32_t operand) const
    {
        return batch.epochs[operand];
    }
};

/* Loads the operands from `first` on, before `end`. False if the budget ends before they come. */
template <typename List>
__device__ __forceinline__ bool await_sources(Words (&words)[KERNEL_MANY_SOURCES],
                                              const List &operands, uint32_t first, uint32_t end,
                                              Unit unit, Budget &budget)
{
    uint64_t address[KERNEL_MANY_SOURCES];
    u32 epoch[KERNEL_MANY_SOURCES];
#pragma unroll
    for (uint32_t s = 0; s < KERNEL_MANY_SOURCES; s++) {
        const bool exists = first + s < end;
        const uint64_t operand = operands.address(exists ? first + s : first);
        epoch[s] = exists ? operands.epoch(first + s) : 0;
        address[s] = first_half_of(operand, unit.offset);
        words[s] = {};
        if (exists && epoch[s] == 0) {
            words[s] = words_of(move_plain<false>({}, operand + unit.offset, unit.bytes), 0);
        }
    }
#pragma unroll 1
    do {
        bool all_have_come = true;
#pragma unroll
        for (uint32_t s = 0; s < KERNEL_MANY_SOURCES; s++) {
            load_half_if(epoch[s] != 0, words[s].first, address[s]);
            load_half_if(epoch[s] != 0, words[s].second, address[s] + FLAGGED_LINE_BYTES);
        }
#pragma unroll
        for (uint32_t s = 0; s < KERNEL_MANY_SOURCES; s++) {
            all_have_come &= have_come(words[s], epoch[s]);
        }
        if (all_have_come) {
            return true;
        }
    } while (!budget.is_spent());
    return false;
}

/* Stores nothing unless all its sources have come. A copy keeps every bit. */
template <typename List>
__device__ __forceinline__ bool combine_unit(const List &operands, uint32_t reduction,
                                             flagged_row_t row, Unit unit, Budget &budget)
{
    const uint32_t first_source = row.first_operand + row.destinations;
    const uint32_t end = first_source + row.sources;
    Accumulator result = {};
    Words words[KERNEL_MANY_SOURCES] = {};
#pragma unroll 1
    for (uint32_t source = first_source; source < end; source++) {
        if ((source - first_source) % KERNEL_MANY_SOURCES == 0 &&
            !await_sources(words, operands, source, end, unit, budget)) {
            return false;
        }
        if (row.sources == 1) {
            result.low = data_of(words[0]);
        } else {
            accumulate(reduction, result, data_of(words[0]), source == first_source,
                       source + 1 == end, row.divisor);
        }
        /* An index that is not constant would move them from registers to memory. */
#pragma unroll
        for (int s = 1; s < KERNEL_MANY_SOURCES; s++) {
            words[s - 1] = words[s];
        }
    }
#pragma unroll 1
    for (uint32_t destination = row.first_operand; destination < first_source; destination++) {
        const uint64_t operand = operands.address(destination);
        if (operands.epoch(destination) == 0) {
            move_plain<true>(result.low, operand + unit.offset, unit.bytes);
        } else {
            const Words flagged = words_of(result.low, operands.epoch(destination));
            const uint64_t address = first_half_of(operand, unit.offset);
            store_half(flagged.first.x, flagged.first.y, address);
            store_half(flagged.second.x, flagged.second.y, address + FLAGGED_LINE_BYTES);
        }
    }
    return true;
}

} // namespace

/* The grid is that of flagged_geometry, and the same in a launch that resumes. */
extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2)
    flagged(const __grid_constant__ flagged_batch_t batch)
{
    const uint32_t threads = gridDim.x * blockDim.x;
    const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    u64 *bookmark = global<u64>(batch.bookmarks) + thread;
    uint32_t index = 0;
    uint32_t units_done = 0; /* of that row, as far as this thread is concerned */
    if (batch.resumes) {
        const u64 word = *bookmark;
        if (epoch_of(word) != batch.epoch) {
            return; /* it finished in an earlier launch */
        }
        *bookmark = 0;
        index = static_cast<u32>(word) >> FLAGGED_UNIT_BITS;
        units_done = static_cast<u32>(word) % (1U << FLAGGED_UNIT_BITS);
    }
    Budget budget{batch.budget_nanoseconds, 0};
#pragma unroll 1
    for (; index < batch.row_count; index++, units_done = 0) {
        const flagged_row_t row = batch.rows[index];
#pragma unroll 1
        for (uint32_t unit = max(first_unit_of(row, thread, threads), units_done);
             unit * FLAGGED_UNIT_BYTES < row.bytes; unit += threads) {
            if (!combine_unit(OperandsOfBatch{batch}, batch.reduction, row,
                              unit_at(row, unit * FLAGGED_UNIT_BYTES), budget)) {
                *bookmark = flag(index << FLAGGED_UNIT_BITS | unit, batch.epoch);
                global<u32>(batch.stalls)[row.step] = 1;
                return;
            }
        }
    }
}
