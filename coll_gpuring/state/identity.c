#include "state/identity.h"

#include <search.h>

#include "support/array.h"

enum {
    MOST_GENERATIONS = 1 << 16
};

/* How many communicators have had these members and this context id, which Open MPI reuses. */
typedef struct {
    uint64_t hash, latest;
} generation_t;

static int compare_generations(const void *a, const void *b)
{
    return COMPARE(((const generation_t *)a)->hash, ((const generation_t *)b)->hash);
}

static generation_t *generation_of(generations_t *generations, uint64_t hash)
{
    const generation_t key = {hash, 0};
    generation_t **found = tfind(&key, &generations->tree, compare_generations);
    if (found != NULL || generations->count == MOST_GENERATIONS) {
        return found != NULL ? *found : NULL;
    }
    generation_t *generation = malloc(sizeof *generation);
    if (generation == NULL || tsearch(memcpy(generation, &key, sizeof key), &generations->tree,
                                      compare_generations) == NULL) {
        free(generation);
        return NULL;
    }
    generations->count++;
    return generation;
}

uint64_t identity_assign(generations_t *generations, ompi_communicator_t *comm)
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
    generation_t *generation = generation_of(generations, hash);
    return generation != NULL ? hash + ++generation->latest : 0;
}

void generations_release(generations_t *generations)
{
    tdestroy(generations->tree, free);
    *generations = (generations_t){0};
}
