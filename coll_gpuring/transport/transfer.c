#include "transport/transfer.h"

#include "support/error.h"
#include "support/recycling.h"
#include "transport/copy_guard.h"
#include "transport/lease.h"

void transfers_init(transfers_t *transfers)
{
    TAILQ_INIT(&transfers->under_way);
    TAILQ_INIT(&transfers->finished);
}

transfer_t *transfer_create(transfers_t *owner, endpoint_t *endpoint)
{
    transfer_t *transfer = malloc(sizeof *transfer);
    if (transfer == NULL) {
        error_set("out of host memory for a transfer");
        return NULL;
    }
    *transfer = (transfer_t){.owner = owner, .endpoint = endpoint};
    TAILQ_INSERT_TAIL(&owner->under_way, transfer, link);
    return transfer;
}

static void count_for_gpu(transfer_t *transfer, bool counts)
{
    if (counts == transfer->counts_for_gpu) {
        return; /* an abandoned transfer may end after its endpoint */
    }
    transfer->counts_for_gpu = counts;
    worker_t *worker = transfer->endpoint->worker;
    if (counts && worker->gpu_transfers++ == 0) {
        copy_guard_raise();
    }
    if (!counts && --worker->gpu_transfers == 0) {
        copy_guard_lower();
    }
}

void transfer_finish(transfer_t *transfer, ucs_status_t status)
{
    count_for_gpu(transfer, false);
    if (transfer->owner == NULL) {
        lease_t *lease = transfer->lease;
        transfer_destroy(transfer);
        lease_drop_transfer(lease);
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
    free(transfer->buffer);
    free(transfer);
}

bool transfer_take_buffer(transfer_t *transfer)
{
    transfer->buffer = recycling_take(transfer->region.bytes);
    transfer->region = (region_t){transfer->buffer, transfer->region.bytes, .is_ours = true};
    return transfer->buffer != NULL;
}

message_t *transfer_give_buffer(transfer_t *transfer)
{
    message_t *message = allocate(1, sizeof *message);
    if (message != NULL) {
        *message = (message_t){transfer->endpoint->worker, .place = DATA_IN_BUFFER,
                               .bytes = transfer->region.bytes, .payload = transfer->buffer,
                               .buffer = {transfer->buffer, transfer->region.bytes}};
        transfer->buffer = NULL;
    }
    return message;
}

void transfers_abandon(transfers_t *transfers, lease_t *lease)
{
    transfer_t *transfer;
    TAILQ_FOREACH (transfer, &transfers->under_way, link) {
        transfer->owner = NULL;
        count_for_gpu(transfer, false);
        transfer->lease = lease;
        lease_add_transfer(lease, transfer->endpoint->worker);
    }
    TAILQ_INIT(&transfers->under_way);
}

ucp_request_param_t transfer_request(transfer_t *transfer)
{
    count_for_gpu(transfer, transfer->region.on_gpu);
    ucp_request_param_t param = watched_request(transfer, transfer->region.on_gpu);
    if (transfer->region.registration != NULL) {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        param.memh = transfer->region.registration;
    }
    return param;
}
