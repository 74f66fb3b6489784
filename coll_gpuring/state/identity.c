#include "state/identity.h"

#include <search.h>

#include "support/array.h"

enum {
    MOST_LINEAGES = 1 << 16
};

/* How many communicators have had these members and this context id, which Open MPI reuses. */
typedef struct {
    uint64_t hash, generation;
} lineage_t;

static int compare_lineages(const void *a, const void *b)
{
    return COMPARE(((const lineage_t *)a)->hash, ((const lineage_t *)b)->hash);
}

static lineage_t *lineage_of(lineages_t *lineages, uint64_t hash)
{
    const lineage_t key = {hash, 0};
    lineage_t **found = tfind(&key, &lineages->tree, compare_lineages);
    if (found != NULL || lineages->count == MOST_LINEAGES) {
        return found != NULL ? *found : NULL;
    }
    lineage_t *lineage = malloc(sizeof *lineage);
    if (lineage == NULL ||
        tsearch(memcpy(lineage, &key, sizeof key), &lineages->tree, compare_lineages) == NULL) {
        free(lineage);
        return NULL;
    }
    lineages->count++;
    return lineage;
}

uint64_t identity_assign(lineages_t *lineages, ompi_communicator_t *comm)
{
    if (OMPI_COMM_IS_INTER(comm) || !context_id_is_shared(comm)) {
        return 0;
    }
    /* As the seed, the id would cancel against the first rank. */
    const uint32_t id = context_id_of(comm);
    uint64_t hash = hash_bytes(0, &id, sizeof id);
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        const int world_rank = world_rank_of(comm, rank);
        if (world_rank < 0) {
            return 0;
        }
        hash = hash_bytes(hash, &world_rank, sizeof world_rank);
    }
    lineage_t *lineage = lineage_of(lineages, hash);
    return lineage != NULL ? hash + ++lineage->generation : 0;
}

void lineages_release(lineages_t *lineages)
{
    tdestroy(lineages->tree, free);
    *lineages = (lineages_t){0};
}
