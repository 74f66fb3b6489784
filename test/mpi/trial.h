/* One call of a scheduled collective on 32-bit integers, checked against a result computed here. */
#ifndef TEST_MPI_TRIAL_H
#define TEST_MPI_TRIAL_H

#include "harness.h"

#ifdef WITH_CUDA
#define MEMORY DEVICE
#else
#define MEMORY HOST
#endif

typedef enum {
    ALLREDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    BCAST,
    REDUCE,
    ALLGATHERV,
    GATHER,
    SCATTER,
    ALLTOALL,
    ALLTOALLV,
    FUNCTION_COUNT,
} function_t;

typedef enum {
    BLOCKING,
    NONBLOCKING,
    PERSISTENT,
    FORM_COUNT
} form_t;

typedef struct {
    function_t function;
    MPI_Comm comm;
    int count; /* as MPI takes it; where the counts are ragged, the largest */
    int root;
    bool in_place;
    form_t form;
    memory_t input, output;
    size_t input_offset, output_offset; /* bytes */
    /* Optional: called on all ranks just before the call starts, and just after it has ended. */
    void (*before)(void), (*after)(void);
} trial_t;

extern const char *const function_names[FUNCTION_COUNT];

static inline bool has_root(function_t function)
{
    return function == BCAST || function == REDUCE || function == GATHER || function == SCATTER;
}

/* All the steps below; a persistent call runs twice. */
void run_trial(trial_t trial);

typedef struct run run_t;

/* Allocates the buffers, and initialises a persistent call. */
run_t *trial_prepare(trial_t trial);

/* Fills the buffers, with other values every time, and starts the call. */
void trial_start(run_t *run);

/* Waits for the call, and checks both buffers. */
void trial_finish(run_t *run);

void trial_free(run_t *run);

/* Runs the work on several threads, each with a pointer to a communicator of its own. */
void run_on_threads(void *(*work)(void *comm));

/* Through the communicator's info key. */
void set_algorithm(MPI_Comm comm, const char *rules);

/* Checks that a call has failed, with an error that has this text. */
void expect_error(int status, const char *text);

#endif
