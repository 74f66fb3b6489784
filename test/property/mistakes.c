#include "mistakes.h"

#include <stdio.h>

#include "failure.h"
#include "functions.h"

enum {
    WRONG_ROUND = 1,
    ROUNDS = 5
};

static bool suits(const draw_t *draw)
{
    return (IRREGULAR_COLLECTIVES >> draw->collective & 1) != 0 && row_of(draw)->variety != EQUAL &&
           draw->comm.kind != INTER && draw->comm.kind != SELF && !draw->empty_types &&
           draw->lengths[0] > 0;
}

/* Two blocks of one call between the same ranks are told apart by their order alone. */
static bool has_a_twin(const contents_t *contents, int index)
{
    const group_t *senders = &contents->blocks[index].senders;
    int blocks = 0;
    for (int i = 0; i < contents->count; i++) {
        const group_t *others = &contents->blocks[i].senders;
        blocks += others->size > 0 && others->members[0] == senders->members[0];
    }
    return blocks > 1;
}

/* This rank sends nothing where it should, or has too little room for a block, or none. */
static void make_mistake(call_t *call, random_t *random)
{
    if (one_in(random, 2) && call->role.after.is_significant && call->output.block_count > 0) {
        const int index = below(random, call->output.block_count);
        if (call->output.counts[index] > 1 && one_in(random, 3)) {
            call->output.counts[index]--;
        } else if (!has_a_twin(&call->role.after, index)) {
            call->output.counts[index] = 0;
            call->role.after.blocks[index].senders.size = 0;
        }
    } else if (call->input.block_count > 0) {
        call->input.counts[below(random, call->input.block_count)] = 0;
    }
}

static int run_round(call_t *call, int round)
{
    call_fill(call, round);
    int status = call_function(call);
    if (status == MPI_SUCCESS && call->draw.form == NONBLOCKING) {
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker) */
        status = MPI_Wait(&call->request, MPI_STATUS_IGNORE);
    }
    if (status == MPI_SUCCESS) {
        call_check(call, round);
    }
    return status;
}

static int run_wrong_round(call_t *call, random_t *random)
{
    static call_t correct;
    correct = *call;
    make_mistake(call, random);
    const int status = run_round(call, WRONG_ROUND);
    *call = correct;
    return status;
}

/* A collective would be timed, while the others may still be waiting for their timeout. */
static void wait_for_all(void)
{
    for (int distance = 1; distance < world_size; distance *= 2) {
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank + distance) % world_size, 0, NULL, 0, MPI_BYTE,
                     (world_rank + world_size - distance) % world_size, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
}

void run_with_mistake(uint64_t seed, mixing_t mixing)
{
    static call_t call;
    draw_t *draw = &call.draw;
    *draw = draw_call(seed, mixing);
    if (!suits(draw)) {
        return;
    }
    draw->form = draw->form == BLOCKING ? BLOCKING : NONBLOCKING;
    draw->in_place = false;
    draw->comm.variant += LASTING_VARIANTS;
    set_context("seed %llu", (unsigned long long)seed);
    failure_note_draws(&call, 1);
    call_prepare(&call);
    failure_note_buffers(&call);
    MPI_Comm_set_errhandler(call.comm, MPI_ERRORS_RETURN);

    random_t random = branch(draw->random, FOR_MISTAKES);
    const bool errs = below(&random, world_size) == world_rank;
    int status = MPI_SUCCESS;
    for (int round = 0; round < ROUNDS && status == MPI_SUCCESS; round++) {
        status = errs && round == WRONG_ROUND ? run_wrong_round(&call, &random)
                                              : run_round(&call, round);
    }
    if (status != MPI_SUCCESS) {
        printf("seed %llu has failed\n", (unsigned long long)seed);
        buffer_accept(&call.output.buffer, 0);
    }
    wait_for_all();
    set_context("seed %llu, after the calls", (unsigned long long)seed);
    buffer_check(&call.output.buffer);
    call_free(&call);
    wait_for_all();
}
