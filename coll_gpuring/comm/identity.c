#include "comm/identity.h"

#include <search.h>

#include "support/array.h"

enum {
    MOST_LINEAGES = 1 << 16
};

/* How many communicators have had these members and this context id, which Open MPI reuses. */
typedef struct {
    uint64_t hash, generation;
} lineage_t;

static void *lineage_tree;
static int lineage_count;

static int compare_lineages(const void *a, const void *b)
{
    return COMPARE(((const lineage_t *)a)->hash, ((const lineage_t *)b)->hash);
}

static lineage_t *lineage_of(uint64_t hash)
{
    const lineage_t key = {hash, 0};
    lineage_t **found = tfind(&key, &lineage_tree, compare_lineages);
    if (found != NULL || lineage_count == MOST_LINEAGES) {
        return found != NULL ? *found : NULL;
    }
    lineage_t *lineage = malloc(sizeof *lineage);
    if (lineage == NULL ||
        tsearch(memcpy(lineage, &key, sizeof key), &lineage_tree, compare_lineages) == NULL) {
        free(lineage);
        return NULL;
    }
    lineage_count++;
    return lineage;
}

uint64_t identity_assign(ompi_communicator_t *comm)
{
    uint64_t hash = context_id_of(comm);
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        const uint64_t process = process_name_of(comm, rank);
        hash = hash_bytes(hash, &process, sizeof process);
    }
    lineage_t *lineage = lineage_of(hash);
    return lineage != NULL ? hash + ++lineage->generation : 0;
}

void identities_forget(void)
{
    tdestroy(lineage_tree, free);
    lineage_tree = NULL;
    lineage_count = 0;
}
