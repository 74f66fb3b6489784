#include "wireup/gpu_census.h"

#include "wireup/locality.h"

static census_t ask_member(const board_part_t *part, uint64_t call)
{
    const uint64_t reached = atomic_load_explicit(&part->call_reached, memory_order_acquire);
    const uint64_t first = atomic_load_explicit(&part->first_gpu_call, memory_order_relaxed);
    if (first != 0) {
        return first <= call ? CENSUS_ALL_HAVE_GPUS : CENSUS_SOME_LACK_GPUS;
    }
    return reached >= call ? CENSUS_SOME_LACK_GPUS : CENSUS_UNDECIDED;
}

/* Calls are planned in any order, but all up to this one have been noted in the module. */
static void publish(board_part_t *own, const module_t *module, uint64_t call)
{
    atomic_store_explicit(&own->first_gpu_call, module->first_gpu_call, memory_order_relaxed);
    if (call > atomic_load_explicit(&own->call_reached, memory_order_relaxed)) {
        atomic_store_explicit(&own->call_reached, call, memory_order_release);
    }
}

static census_t ask_all(const board_t *board, uint64_t call)
{
    census_t census = ask_member(board->own, call);
    for (int i = 0; census != CENSUS_SOME_LACK_GPUS && i < board->member_count; i++) {
        const census_t answer = ask_member(board->members[i].part, call);
        if (answer != CENSUS_ALL_HAVE_GPUS) {
            census = answer;
        }
    }
    return census;
}

bool gpu_census(module_t *module, uint64_t call, census_t *census)
{
    locality_t *locality = locality_of(module);
    if (locality == NULL || !locality_progress(locality)) {
        return false;
    }
    if (!locality_is_known(locality)) {
        *census = CENSUS_UNDECIDED;
    } else if (locality->nodes > 1) {
        *census = CENSUS_SOME_LACK_GPUS; /* without shared memory, nobody finds out */
    } else {
        publish(locality->board->own, module, call);
        *census = ask_all(locality->board, call);
    }
    return true;
}

void gpu_census_mark_awaited(const module_t *module, bool *awaited)
{
    const locality_t *locality = module->locality;
    if (locality == NULL) {
        return;
    }
    if (!locality_is_known(locality)) {
        locality_mark_awaited(locality, awaited);
        return;
    }
    const board_t *board = locality->board;
    const uint64_t call = atomic_load_explicit(&board->own->call_reached, memory_order_relaxed);
    if (ask_all(board, call) != CENSUS_UNDECIDED) {
        return;
    }
    for (int i = 0; i < board->member_count; i++) {
        awaited[locality_rank_of(locality, i)] |=
            ask_member(board->members[i].part, call) == CENSUS_UNDECIDED;
    }
}
