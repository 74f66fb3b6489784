#include "errors/failure.h"

#include <assert.h>

#include "errors/notices.h"
#include "errors/quarantine.h"
#include "state/lock.h"
#include "wireup/linger.h"

/* Of the errors that break a communicator, that of the earliest call counts. */
static bool record_if_new(module_t *module, const error_record_t *error)
{
    failure_t *failure = &module->failure;
    if (error->sequence == 0) {
        if (error->number <= failure->lone.number) {
            return false;
        }
        failure->lone = *error;
        return true;
    }
    if (is_doomed_by(failure->breaking.sequence, error->sequence, false)) {
        return false;
    }
    failure->breaking = *error;
    if (failure->state == COMM_IN_STEP) {
        failure->state = COMM_BROKEN_BY_PEER;
    }
    if (module->team != NULL) {
        team_give_up(module->team, error->sequence);
        linger_begin();
    }
    return true;
}

/*
 * Each rank passes an error on once, to the ranks that are a power of two away. That takes p log p
 * messages even if all ranks fail at once, and finds a way round ranks that are outside MPI.
 */
void failure_spread(module_t *module, const error_record_t *error)
{
    assert(engine_is_held());
    if (!record_if_new(module, error)) {
        return;
    }
    quarantine_add(module);
    const int size = ompi_comm_size(module->comm);
    for (int distance = 1; distance < size; distance++) {
        const int rank = (ompi_comm_rank(module->comm) + distance) % size;
        if ((powerof2(distance) || powerof2(size - distance)) && rank != error->rank) {
            notice_send(module, rank, (notice_t){.kind = NOTICE_ERROR, .error = *error});
        }
    }
}

void failure_raise(module_t *module, uint64_t number, bool breaks)
{
    error_record_t error = *last_error();
    const bool was_raised = error.number != 0 || error.sequence != 0;
    engine_lock();
    if (breaks) {
        module->failure.state = COMM_BROKEN_HERE;
    }
    if (!was_raised && (number != 0 || breaks)) {
        error.number = number;
        error.sequence = breaks ? sequence_of_call(module, number) : 0;
        error.rank = ompi_comm_rank(module->comm);
        failure_spread(module, &error);
        *last_error() = error;
    }
    engine_unlock();
}

bool fail_as_told(const error_record_t *told)
{
    error_set("rank %d failed: %s", told->rank, told->cause);
    last_error()->number = told->number;
    last_error()->sequence = told->sequence;
    return false;
}

bool fail_as_broken(const module_t *module)
{
    assert(module_is_broken(module));
    if (module->failure.state == COMM_BROKEN_HERE) {
        return FAIL("an earlier call failed on this communicator, which cannot be used any more");
    }
    engine_lock();
    (void)fail_as_told(&module->failure.breaking);
    engine_unlock();
    return false;
}
