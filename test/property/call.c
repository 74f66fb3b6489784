#include "call.h"

#include "functions.h"
#include "user_operator.h"

void call_prepare(call_t *call)
{
    const draw_t *draw = &call->draw;
    call->role = role_in(draw);
    call->comm = communicator_get(draw->comm);
    call->request = MPI_REQUEST_NULL;
    random_t own = branch(branch(draw->random, FOR_FLOAT_MODES), (uint64_t)world_rank);
    call->float_mode = one_in(&own, 3) ? 0 : (unsigned)below(&own, FLOAT_MODES);
    operand_create(&call->input, draw, &call->role.input, false);
    operand_create(&call->output, draw, &call->role.before, true);
    call->typed = call->role.input.is_significant ? &call->input : &call->output;

    const datatype_t *type = &call->typed->types[0];
    call->op = is_users(draw->op) ? user_operator_create(draw, type) : operators[draw->op].handle;
    for (int rank = 0; rank < call->role.share_count; rank++) {
        call->shares[rank] = call->role.shares[rank] / type->length;
    }
}

void call_fill(call_t *call, int round)
{
    operand_expect(&call->input, &call->role.input, round);
    operand_expect(&call->output, &call->role.before, round);
    buffer_upload(&call->input.buffer);
    buffer_upload(&call->output.buffer);
}

static void free_handles(call_t *call)
{
    operand_release_types(&call->input);
    operand_release_types(&call->output);
    if (is_users(call->draw.op) && call->op != MPI_OP_NULL) {
        MPI_Op_free(&call->op);
    }
}

void call_issue(call_t *call)
{
    IN_FLOAT_MODE(call, call_function(call));
    if (call->draw.frees_handles) {
        free_handles(call);
    }
    if (call->draw.frees_comm) {
        MPI_Comm_free(&call->comm);
    }
}

void call_check(call_t *call, int round)
{
    const unsigned long long seed = call->draw.seed;
    operand_expect(&call->output, &call->role.after, round);
    if (row_of(&call->draw)->reduces) {
        operand_accept_undefined(&call->output, call->role.defined_length);
    }
    set_context("seed %llu, round %d, output", seed, round);
    buffer_check(&call->output.buffer);
    set_context("seed %llu, round %d, input", seed, round);
    buffer_check(&call->input.buffer);
    set_context("seed %llu", seed);
}

void call_free(call_t *call)
{
    if (call->draw.form == PERSISTENT) {
        MPI_Request_free(&call->request);
    }
    free_handles(call);
    if (is_fresh(call->draw.comm) && call->comm != MPI_COMM_NULL) {
        MPI_Comm_free(&call->comm);
    }
    operand_free(&call->input);
    operand_free(&call->output);
}
