/* The kernels of a round on the program's stream (round.h). Part of kernels.cu. */
#include "round.h"

namespace
{

/* An output of a round that was ended. As a floating-point number of any width, it is a NaN. */
constexpr u32 spoilt_bits = ~0U;

/* One thread's view of its round. */
struct Round {
    const gate_t &gate;
    uint32_t thread;
    u32 number;
    bool has_ended;

    __device__ __forceinline__ Round(const gate_t &gate, uint32_t thread)
        : gate(gate), thread(thread), number(global<u32>(gate.rounds)[thread]),
          has_ended(*global<volatile u32>(gate.has_ended) != 0)
    {
        if (gate.index == 0 && thread == 0) {
            global<volatile round_status_t>(gate.status)->next_round = number + 1;
        }
    }

    /* When the budget is spent. It renews the budget. */
    __device__ __forceinline__ void consult_host(Budget &budget)
    {
        volatile round_status_t *status = global<volatile round_status_t>(gate.status);
        status->wait = ROUND_WAIT(number, gate.index);
        has_ended = status->must_end != 0;
        if (has_ended) {
            *global<volatile u32>(gate.has_ended) = 1;
        }
        budget.deadline = 0;
    }

    __device__ __forceinline__ u64 word_of(round_signal_t signal) const
    {
        return (u64{number} << 32) + signal.position;
    }

    /* The release covers the stream's earlier launches too, since they have ended. */
    __device__ __forceinline__ void post_own_signal() const
    {
        if (thread < gate.posts && !has_ended) {
            const round_signal_t signal = gate.signals[thread];
            asm volatile("st.release.sys.global.u64 [%0], %1;"
                         :
                         : "l"(signal.address), "l"(word_of(signal))
                         : "memory");
        }
    }

    __device__ __forceinline__ void await(round_signal_t signal)
    {
        Budget budget{ROUND_PATIENCE_NANOSECONDS, 0};
#pragma unroll 1
        while (!has_ended) {
            u64 word;
            asm volatile("ld.acquire.sys.global.u64 %0, [%1];"
                         : "=l"(word)
                         : "l"(signal.address)
                         : "memory");
            if (static_cast<int64_t>(word - word_of(signal)) >= 0) {
                return;
            }
            if (budget.is_spent()) {
                consult_host(budget);
            }
        }
    }

    __device__ __forceinline__ void finish() const
    {
        global<u32>(gate.rounds)[thread] = number + 1;
    }
};

struct OperandsOfRound {
    const flagged_round_t &launch;
    u32 round;

    __device__ __forceinline__ uint64_t address(uint32_t operand) const
    {
        return launch.batch.addresses[operand] + round % 2 * launch.odd_shifts[operand];
    }

    __device__ __forceinline__ u32 epoch(uint32_t operand) const
    {
        return launch.batch.epochs[operand] != 0 ? round | 1U << 31 : 0;
    }
};

__device__ __forceinline__ void spoil_unit(const flagged_batch_t &batch, flagged_row_t row,
                                           Unit unit)
{
#pragma unroll 1
    for (uint32_t i = row.first_operand; i < row.first_operand + row.destinations; i++) {
        if (batch.epochs[i] == 0) {
            move_plain<true>({spoilt_bits, spoilt_bits, spoilt_bits, spoilt_bits},
                             batch.addresses[i] + unit.offset, unit.bytes);
        }
    }
}

} // namespace

extern "C" __global__ void __launch_bounds__(WARP_THREADS, 1)
    lone_gate(const __grid_constant__ lone_gate_t launch)
{
    const gate_t &gate = launch.gate;
    Round round(gate, threadIdx.x);
    round.post_own_signal();
    if (threadIdx.x - gate.posts < gate.waits) {
        round.await(gate.signals[threadIdx.x]);
    }
#pragma unroll 1
    for (uint32_t i = 0; round.has_ended && i < launch.output_count; i++) {
#pragma unroll 1
        for (uint64_t byte = threadIdx.x; byte < launch.outputs[i].bytes; byte += WARP_THREADS) {
            global<u8>(launch.outputs[i].address)[byte] = static_cast<u8>(spoilt_bits);
        }
    }
    if (launch.is_last) {
        round.finish();
    }
}

/* The grid is that of flagged_geometry. Any thread may write to any peer, so all wait at the gate.
 */
extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2)
    flagged_round(const __grid_constant__ flagged_round_t launch)
{
    const gate_t &gate = launch.gate;
    const flagged_batch_t &batch = launch.batch;
    const uint32_t threads = gridDim.x * blockDim.x;
    Round round(gate, blockIdx.x * blockDim.x + threadIdx.x);
    round.post_own_signal();
#pragma unroll 1
    for (uint32_t i = gate.posts; i < gate.posts + gate.waits; i++) {
        round.await(gate.signals[i]);
    }
    const OperandsOfRound operands{launch, round.number};
    Budget budget{ROUND_PATIENCE_NANOSECONDS, 0};
#pragma unroll 1
    for (uint32_t index = 0; index < batch.row_count; index++) {
        const flagged_row_t row = batch.rows[index];
#pragma unroll 1
        for (uint32_t offset = first_unit_of(row, round.thread, threads) * FLAGGED_UNIT_BYTES;
             offset < row.bytes; offset += threads * FLAGGED_UNIT_BYTES) {
            const Unit unit = unit_at(row, offset);
#pragma unroll 1
            while (!round.has_ended &&
                   !combine_unit(operands, batch.reduction, row, unit, budget)) {
                round.consult_host(budget);
            }
            if (round.has_ended) {
                spoil_unit(batch, row, unit);
            }
        }
    }
    round.finish();
}
