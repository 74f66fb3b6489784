#include "algorithms/plan/collective.h"

const char *const collective_names[COLLECTIVE_COUNT + 1] = {
    [ALLGATHER] = "allgather", [ALLREDUCE] = "allreduce",
    [ALLTOALL] = "alltoall",   [ALLTOALLV] = "alltoallv",
    [BCAST] = "bcast",         [GATHER] = "gather",
    [REDUCE] = "reduce",       [REDUCE_SCATTER] = "reduce_scatter",
    [EXSCAN] = "exscan",       [SCAN] = "scan",
    [SCATTER] = "scatter",
};
