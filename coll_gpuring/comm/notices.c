#include "comm/notices.h"

#include <assert.h>

#include "comm/context.h"
#include "comm/leftovers.h"
#include "comm/quarantine.h"
#include "comm/state.h"
#include "support/clock.h"

void notice_send(const module_t *module, int rank, notice_t notice)
{
    assert(engine_is_held());
    ompi_communicator_t *carrier = module->private_comm;
    if (module->identity != 0) {
        carrier = gpuring.notices.world;
        rank = world_rank_of(module->comm, rank);
    }
    notice.identity = module->identity;
    notice.rank = ompi_comm_rank(module->comm);
    if (carrier != NULL) {
        (void)send_and_leave(carrier, TAG_NOTICE, rank, &notice, sizeof notice);
    }
}

void notice_send_to_all(const module_t *module, notice_t notice)
{
    for (int rank = 0; rank < ompi_comm_size(module->comm); rank++) {
        if (rank != ompi_comm_rank(module->comm)) {
            notice_send(module, rank, notice);
        }
    }
}

/* A scheduled call's error ends all later ones, so the first counts. The others stand alone. */
static bool record_if_new(module_t *module, const error_record_t *error)
{
    if (error->sequence == 0) {
        const bool is_new = error->number > module->lone_error.number;
        module->lone_error = is_new ? *error : module->lone_error;
        return is_new;
    }
    if (is_doomed_by(module->scheduled_error.sequence, error->sequence, false)) {
        return false;
    }
    module->scheduled_error = *error;
    module->is_broken = true;
    if (module_team(module) != NULL) {
        team_give_up(module_team(module), error->sequence);
        progress_linger();
    }
    return true;
}

/*
 * Each rank passes an error on once, to the ranks that are a power of two away. That takes p log p
 * messages even if all ranks fail at once, and finds a way round ranks that are outside MPI.
 */
static void spread(module_t *module, const error_record_t *error)
{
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

void error_raise(module_t *module, uint64_t number, uint64_t sequence)
{
    error_record_t error = *last_error();
    if (error.number == 0 && error.sequence == 0 && (number != 0 || sequence != 0)) {
        error.number = number;
        error.sequence = sequence;
        error.rank = ompi_comm_rank(module->comm);
        spread(module, &error);
        *last_error() = error;
    }
}

bool fail_as_told(const error_record_t *told)
{
    error_set("rank %d failed: %s", told->rank, told->cause);
    last_error()->number = told->number;
    last_error()->sequence = told->sequence;
    return false;
}

static void read_notice(module_t *module, const notice_t *notice)
{
    if (notice->kind == NOTICE_ERROR) {
        spread(module, &notice->error);
    } else if (notice->kind == NOTICE_QUESTION) {
        roll_call_answer(module, notice);
    } else if (notice->kind == NOTICE_ANSWER) {
        roll_call_take_answer(module, notice);
    } else {
        gpuring.notices.last_warning = clock_coarse_seconds();
    }
}

static void deliver(notices_t *notices, const notice_t *notice)
{
    module_t *module;
    LIST_FOREACH (module, &gpuring.modules, link) {
        if (module->identity == notice->identity) {
            read_notice(module, notice);
            return;
        }
    }
    if (notice->kind == NOTICE_ERROR) {
        notices->unclaimed[notices->unclaimed_count++ % LENGTH(notices->unclaimed)] = *notice;
    }
}

/* Posts the receive if it is not posted. */
static bool has_received(notices_t *notices)
{
    if (notices->receive == NULL &&
        MCA_PML_CALL(irecv(&notices->incoming, sizeof(notice_t), MPI_BYTE, MPI_ANY_SOURCE,
                           TAG_NOTICE, notices->world, &notices->receive)) != OMPI_SUCCESS) {
        notices->receive = NULL;
    }
    return notices->receive != NULL && REQUEST_COMPLETE(notices->receive);
}

void notices_poll(void)
{
    notices_t *notices = &gpuring.notices;
    while (notices->world != NULL && has_received(notices)) {
        opal_atomic_rmb();
        const notice_t notice = notices->incoming;
        const int status = notices->receive->req_status.MPI_ERROR;
        ompi_request_free(&notices->receive);
        notices->receive = NULL;
        if (status != MPI_SUCCESS) {
            break;
        }
        deliver(notices, &notice);
    }
}

/* A notice is short enough to arrive whole, so the receive does not wait. */
void notices_poll_own(module_t *module)
{
    int found = 0;
    ompi_status_public_t status;
    notice_t notice;
    if (module->identity == 0 &&
        MCA_PML_CALL(iprobe(MPI_ANY_SOURCE, TAG_NOTICE, module->private_comm, &found, &status)) ==
            OMPI_SUCCESS &&
        found &&
        MCA_PML_CALL(recv(&notice, sizeof notice, MPI_BYTE, status.MPI_SOURCE, TAG_NOTICE,
                          module->private_comm, MPI_STATUS_IGNORE)) == OMPI_SUCCESS) {
        read_notice(module, &notice);
    }
}

void notices_attach(module_t *module)
{
    notices_t *notices = &gpuring.notices;
    /* With fault tolerance, Open MPI reports errors itself, and a wildcard receive would fail. */
    if (module->comm == MPI_COMM_WORLD && !fault_tolerance_is_on()) {
        notices->world = module->private_comm;
    }
    const unsigned unclaimed = MIN(notices->unclaimed_count, LENGTH(notices->unclaimed));
    for (unsigned i = 0; module->identity != 0 && i < unclaimed; i++) {
        if (notices->unclaimed[i].identity == module->identity) {
            read_notice(module, &notices->unclaimed[i]);
        }
    }
}

void notices_detach(module_t *module)
{
    notices_t *notices = &gpuring.notices;
    if (module->private_comm != notices->world) {
        return;
    }
    notices->world = NULL;
    if (notices->receive != NULL) {
        ompi_request_cancel(notices->receive);
        ompi_request_free(&notices->receive);
        notices->receive = NULL;
    }
}
