#include "transport/transfer.h"

#include <stdlib.h>

#include "support/error.h"

void transfers_init(transfers_t *transfers)
{
    TAILQ_INIT(&transfers->under_way);
    TAILQ_INIT(&transfers->finished);
}

transfer_t *transfer_create(transfers_t *owner)
{
    transfer_t *transfer = malloc(sizeof *transfer);
    if (transfer == NULL) {
        error_set("out of host memory for a transfer");
        return NULL;
    }
    *transfer = (transfer_t){.owner = owner};
    TAILQ_INSERT_TAIL(&owner->under_way, transfer, link);
    return transfer;
}

void transfer_finish(transfer_t *transfer, ucs_status_t status)
{
    if (transfer->owner == NULL) {
        transfer_destroy(transfer);
        return;
    }
    transfer->status = status;
    TAILQ_REMOVE(&transfer->owner->under_way, transfer, link);
    TAILQ_INSERT_TAIL(&transfer->owner->finished, transfer, link);
}

transfer_t *transfers_take_finished(transfers_t *transfers)
{
    transfer_t *transfer = TAILQ_FIRST(&transfers->finished);
    if (transfer != NULL) {
        TAILQ_REMOVE(&transfers->finished, transfer, link);
    }
    return transfer;
}

void transfer_destroy(transfer_t *transfer)
{
    free(transfer);
}

void transfers_disown(transfers_t *transfers)
{
    transfer_t *transfer;
    TAILQ_FOREACH (transfer, &transfers->under_way, link) {
        transfer->owner = NULL;
        worker.has_orphans = true;
    }
    TAILQ_INIT(&transfers->under_way);
}

ucp_request_param_t transfer_request(transfer_t *transfer)
{
    ucp_request_param_t param = watched_request(transfer, transfer->region.on_gpu);
    if (transfer->region.registration != NULL) {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        param.memh = transfer->region.registration;
    }
    return param;
}
