#include "errors/inbox.h"

#include "errors/failure.h"
#include "errors/roll_call.h"
#include "oob/messages.h"
#include "state/context.h"
#include "support/clock.h"

/* The notices on MPI_COMM_WORLD. */
static struct {
    ompi_request_t *receive; /* NULL unless it is posted */
    notice_t incoming;
    /* The last errors of communicators that this rank has freed, or is still creating. */
    notice_t unclaimed[64];
    unsigned unclaimed_count;
} inbox;

static void read_notice(module_t *module, const notice_t *notice)
{
    if (notice->kind == NOTICE_ERROR) {
        failure_spread(module, &notice->error);
    } else if (notice->kind == NOTICE_QUESTION) {
        roll_call_answer(module, notice);
    } else if (notice->kind == NOTICE_ANSWER) {
        roll_call_take_answer(module, notice);
    } else {
        gpuring.last_warning = clock_coarse_seconds();
    }
}

static void deliver(const notice_t *notice)
{
    module_t *module;
    LIST_FOREACH (module, &gpuring.modules, link) {
        if (module->identity == notice->identity) {
            read_notice(module, notice);
            return;
        }
    }
    if (notice->kind == NOTICE_ERROR) {
        inbox.unclaimed[inbox.unclaimed_count++ % LENGTH(inbox.unclaimed)] = *notice;
    }
}

/* Posts the receive if it is not posted. */
static bool has_received(void)
{
    if (inbox.receive == NULL &&
        MCA_PML_CALL(irecv(&inbox.incoming, sizeof(notice_t), MPI_BYTE, MPI_ANY_SOURCE, TAG_NOTICE,
                           gpuring.world, &inbox.receive)) != OMPI_SUCCESS) {
        inbox.receive = NULL;
    }
    return inbox.receive != NULL && REQUEST_COMPLETE(inbox.receive);
}

void notices_poll(void)
{
    while (gpuring.world != NULL && has_received()) {
        opal_atomic_rmb();
        const notice_t notice = inbox.incoming;
        const int status = inbox.receive->req_status.MPI_ERROR;
        ompi_request_free(&inbox.receive);
        inbox.receive = NULL;
        if (status != MPI_SUCCESS) {
            break;
        }
        deliver(&notice);
    }
}

/* A notice is short enough to arrive whole, so the receive does not wait. */
void notices_poll_own(module_t *module)
{
    int found = 0;
    ompi_status_public_t status;
    notice_t notice;
    if (module->identity != 0 ||
        MCA_PML_CALL(iprobe(MPI_ANY_SOURCE, TAG_NOTICE, module->private_comm, &found, &status)) !=
            OMPI_SUCCESS) {
        return;
    }
    if (found && MCA_PML_CALL(recv(&notice, sizeof notice, MPI_BYTE, status.MPI_SOURCE, TAG_NOTICE,
                                   module->private_comm, MPI_STATUS_IGNORE)) == OMPI_SUCCESS) {
        read_notice(module, &notice);
    }
}

void notices_attach(module_t *module)
{
    /* With fault tolerance, Open MPI reports errors itself, and a wildcard receive would fail. */
    if (module->comm == MPI_COMM_WORLD && !fault_tolerance_is_on()) {
        gpuring.world = module->private_comm;
    }
    const unsigned unclaimed = MIN(inbox.unclaimed_count, LENGTH(inbox.unclaimed));
    for (unsigned i = 0; module->identity != 0 && i < unclaimed; i++) {
        if (inbox.unclaimed[i].identity == module->identity) {
            read_notice(module, &inbox.unclaimed[i]);
        }
    }
}

void notices_detach(module_t *module)
{
    if (module->private_comm != gpuring.world) {
        return;
    }
    gpuring.world = NULL;
    if (inbox.receive != NULL) {
        ompi_request_cancel(inbox.receive);
        ompi_request_free(&inbox.receive);
        inbox.receive = NULL;
    }
}
