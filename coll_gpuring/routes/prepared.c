#include "routes/prepared.h"

#include "routes/short/steps.h"
#include "settings/current.h"
#include "support/recycling.h"

bool address_is_on_host(const void *address)
{
    location_t location;
    return gpu_locate(address, &location) && location.gpu == NULL;
}

static bool is_plain(const argument_t *argument)
{
    return argument->parts == 0 ||
           (argument->counts == 0 && ompi_datatype_is_predefined(argument->type));
}

/* The other routes take what they need anew for each call, and so does coll_gpuring_check. */
static bool may_be_kept(const call_t *call, const routing_t *routing)
{
    const bool can_start_again = routing->route == &route_short
                                     ? call->form != FORM_PERSISTENT
                                     : routing->fallback != NULL && call->form == FORM_BLOCKING;
    if (!can_start_again || settings.check || call->number == 0 || call_gpu(call) != NULL ||
        call_is_irregular(call)) {
        return false;
    }
    if (routing->route == &route_short && short_is_tentative(call)) {
        return false;
    }
    return is_plain(&call->send) && is_plain(&call->receive) &&
           (call->op == NULL || ompi_op_is_intrinsic(call->op));
}

prepared_t *prepared_create(const call_t *call, const parameters_t *parameters,
                            const routing_t *routing)
{
    prepared_t *prepared = recycling_take(sizeof *prepared);
    if (prepared == NULL) {
        return NULL;
    }
    prepared->parameters = *parameters;
    prepared->may_be_kept = may_be_kept(call, routing);
    prepared->rules_version = call->module->rules_version;
    prepared->call = *call;
    const bool outlives_caller = prepared->may_be_kept || call->form != FORM_BLOCKING;
    if (outlives_caller && !call_copy_shares(&prepared->call)) {
        recycling_give_back(prepared, sizeof *prepared);
        return NULL;
    }
    return prepared;
}

int prepared_finish(prepared_t *prepared)
{
    prepared->may_be_kept &= prepared->operation.status == MPI_SUCCESS &&
                             !routing_is_scheduled(&prepared->operation.routing);
    return prepared->may_be_kept ? MPI_SUCCESS : operation_release(&prepared->operation);
}

static void discard(prepared_t *prepared)
{
    if (prepared->may_be_kept) {
        (void)operation_release(&prepared->operation); /* it holds nothing whose return can fail */
    }
    call_drop_shares(&prepared->call);
    recycling_give_back(prepared, sizeof *prepared);
}

/* Once all places are taken, each is given up in turn. */
void prepared_give_back(prepared_t *prepared)
{
    kept_calls_t *kept = &prepared->call.module->kept;
    prepared_t *unwanted = prepared;
    if (prepared->may_be_kept) {
        lock_if_threaded(&kept->lock);
        if (kept->count < LENGTH(kept->calls)) {
            unwanted = NULL;
            kept->calls[kept->count++] = prepared;
        } else {
            prepared_t **place = &kept->calls[kept->replaced++ % LENGTH(kept->calls)];
            unwanted = *place;
            *place = kept->calls[kept->count - 1];
            kept->calls[kept->count - 1] = prepared;
        }
        unlock_if_threaded(&kept->lock);
    }
    if (unwanted != NULL) {
        discard(unwanted);
    }
}

void prepared_discard_all(module_t *module)
{
    while (module->kept.count > 0) {
        discard(module->kept.calls[--module->kept.count]);
    }
}
