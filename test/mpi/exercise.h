/* A persistent collective on a stream, with new input in every round, checked against results
 * computed here. */
#ifndef TEST_MPI_EXERCISE_H
#define TEST_MPI_EXERCISE_H

#include "gpuring.h"
#include "harness.h"

typedef enum {
    SUM_TO_ALL,
    GATHER_TO_ALL,
    SUM_IN_BLOCKS,
    SUM_IN_SHARES, /* of which the second rank's is empty */
    BROADCAST,
    SUM_TO_ROOT,
    EXCHANGE,
    HALO,          /* in a ring */
    HALO_GATHERED, /* likewise */
    HALO_ONE_WAY,  /* along a line, which leaves the last rank out */
    GATHER_TO_ROOT,
    PREFIX_SUM,
    KIND_COUNT
} kind_t;

enum {
    ROOT = 1,
    MOST_ROUNDS_AHEAD = 8 /* that are queued before the first of them is checked */
};

typedef struct {
    kind_t kind;
    int count; /* of 32-bit elements in a block */
    bool in_place;
    bool has_floats; /* whose sums are not exact; otherwise integers */
    bool is_on_host;
    MPI_Comm comm; /* with the ranks of MPI_COMM_WORLD */

    /* exercise_open fills in the rest. */
    MPI_Comm topology;
    MPI_Request request;
    CUstream stream;
    CUgraphExec graph;
    size_t inputs, outputs;
    buffer_t source, input, output,
        target; /* a graph copies the first to the second, and the third to the last */
    uint32_t *given, *results; /* pinned, for each round that is ahead */
    int queued, checked;
} exercise_t;

extern const char *const kind_names[KIND_COUNT];

MPI_Info enqueue_info(const char *value);
bool may_be_in_place(kind_t kind);

void exercise_open(exercise_t *exercise);

/* From now on a round is a replay. */
void exercise_capture(exercise_t *exercise);

/* It checks earlier rounds first, if too many are ahead. */
void exercise_queue(exercise_t *exercise);

/* Of one of the last rounds, which count from 0. */
uint32_t *exercise_result(const exercise_t *exercise, int round);

/* Waits for the stream, and checks the rounds since the last time. */
void exercise_check(exercise_t *exercise);

/* Likewise, and then makes the blocking call on the last round's input, which must give the same
 * bits. */
void exercise_compare_with_blocking(exercise_t *exercise);

/* Returns the status of MPI_Request_free. */
int exercise_close(exercise_t *exercise);

#endif
