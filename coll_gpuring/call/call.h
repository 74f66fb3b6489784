/* One collective call, described in the same way whichever MPI function made it. */
#ifndef GPURING_CALL_CALL_H
#define GPURING_CALL_CALL_H

#include "algorithms/plan/collective.h"
#include "call/argument.h"
#include "call/functions.h"

#define NO_SCHEDULE COLLECTIVE_COUNT

typedef enum {
    FORM_BLOCKING,
    FORM_NONBLOCKING,
    FORM_PERSISTENT,
    FORM_COUNT
} form_t;

typedef enum {
    NO_FUNCTION,
#define NAME_ID(name, ...) ID_##name,
    FOR_EACH_FUNCTION(NAME_ID)
#undef NAME_ID
} function_id_t;

typedef struct call call_t;
typedef struct module module_t; /* state/module.h */

typedef struct {
    const char *names[FORM_COUNT]; /* in lower case, without "MPI_" */
    function_id_t id;
    collective_t collective;
    void (*describe)(call_t *call);
    /* Passes the call to the underlying component. Returns an Open MPI status. */
    int (*call_underlying)(const call_t *call, ompi_request_t **request);
} function_t;

struct call {
    const function_t *function;
    form_t form;
    ompi_communicator_t *comm;
    module_t *module;
    ompi_info_t *info;

    argument_t send, receive;
    int root;                /* 0 where there is none */
    ompi_op_t *op;           /* NULL where there is none; the operands' datatype is receive.type */
    counts_t shares;         /* the counts of a reduce_scatter */
    size_t *retained_shares; /* a copy of them, or NULL */
    int retained_share_count;

    /* The function's `describe` fills in these, and the arguments' second halves. */
    bool in_place; /* one argument is not significant, and the other stands for both */
    /* Alike on all ranks of an intracommunicator unless the call is irregular. */
    size_t vector_bytes;
    size_t payload_bytes; /* what the settings' sizes refer to */

    /* From 1, alike on all ranks. 0 if it is one that not all ranks see, or not in order. */
    uint64_t number;
    gpu_t *stream_gpu; /* see call_stream_gpu; NULL where that is the call's own */
    uint64_t ordinal;  /* for its messages; see number_call */
};

static inline const char *call_name(const call_t *call)
{
    return call->function->names[call->form];
}

/* MPI_Reduce_local, which has no communicator of its own. */
static inline bool call_is_local(const call_t *call)
{
    return call->function->id == NO_FUNCTION;
}

/* See blocks.h. */
static inline bool call_is_irregular(const call_t *call)
{
    return call->function->collective == ALLTOALLV;
}

/* The GPU that the call's arithmetic runs on, or NULL. */
static inline gpu_t *call_gpu(const call_t *call)
{
    return call->receive.location.gpu != NULL ? call->receive.location.gpu
                                              : call->send.location.gpu;
}

/* The GPU that the info key gpuring_stream is for. */
static inline gpu_t *call_stream_gpu(const call_t *call)
{
    return call->stream_gpu != NULL ? call->stream_gpu : call_gpu(call);
}

/* Lets it outlive the caller's array of shares. The communicator may be gone before they are. */
bool call_copy_shares(call_t *call);
void call_drop_shares(call_t *call);

/* Lets the call outlive its operator, datatypes and arrays. Release it even if this fails. */
bool call_retain(call_t *call);
void call_release(call_t *call);

/* These five are for a call on an intracommunicator. */

/* Whether that argument has only this rank's block, as in an allgather and a scatter. */
bool call_sends_one_block(const call_t *call);
bool call_receives_one_block(const call_t *call);

/* Of an argument that has a block for each rank, or of a selection. */
size_t call_block_bytes(const call_t *call, const argument_t *argument, int rank);

/* Room for up to `most_bytes` may be more than a block needs. Tiles are cut alike at both ends. */
static inline bool block_fits(size_t bytes, size_t room, size_t most_bytes)
{
    return bytes == room || (bytes > 0 && bytes < room && room <= most_bytes);
}

/* Whether the rank sends itself what it expects. MPI demands it, and Open MPI does not check. */
bool call_check_own_block(const call_t *call);

/* The same check, but it allows spare room as block_fits does. */
bool call_check_own_room(const call_t *call, size_t most_bytes);

#endif
