/* How a benchmark's size relates to the payload, by which gpuring's settings route a call. */
#ifndef GPURING_BENCH_PAYLOAD_H
#define GPURING_BENCH_PAYLOAD_H

#include <string.h>

#include "algorithms/select/rules.h"
#include "subjects.h"

/* No size steers an irregular call, and the payload of an allgatherv is not an allgather's. */
static inline bool is_routed_by_payload(const subject_t *subject, collective_t *collective)
{
    if (!parse_collective(subject->name, collective)) {
        return false;
    }
    return *collective != ALLTOALLV && strcmp(subject->name, "allgatherv") != 0;
}

static inline size_t payloads_in_vector(collective_t collective, int ranks)
{
    const bool by_block = collective_has_blocks(collective) && !collective_reduces(collective);
    return by_block ? (size_t)ranks : 1;
}

#endif
