#include "algorithms/collective.h"

const char *const collective_names[COLLECTIVE_COUNT + 1] = {
    [ALLGATHER] = "allgather", [ALLREDUCE] = "allreduce",           [BCAST] = "bcast",
    [REDUCE] = "reduce",       [REDUCE_SCATTER] = "reduce_scatter",
};
