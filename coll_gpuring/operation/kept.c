#include "operation/kept.h"

#include "operation/short/steps.h"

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
bool call_is_keepable(const call_t *call, const routing_t *routing)
{
    if (settings.check || call->number == 0 || call_gpu(call) != NULL || call_is_irregular(call)) {
        return false;
    }
    if (!is_plain(&call->send) || !is_plain(&call->receive) ||
        (call->op != NULL && !ompi_op_is_intrinsic(call->op))) {
        return false;
    }
    if (routing->route == ROUTE_SHORT) {
        return call->form != FORM_PERSISTENT && !short_is_tentative(call);
    }
    return routing->route == ROUTE_UNDERLYING && call->form == FORM_BLOCKING;
}

static void discard(operation_t *operation)
{
    if (operation->is_keepable) {
        operation->is_keepable = false;
        (void)operation_release(operation); /* it holds nothing whose return can fail */
    }
    operation_destroy(operation);
}

/* Once all places are taken, each is given up in turn. */
void kept_give_back(operation_t *operation)
{
    kept_calls_t *kept = &operation->call.module->kept;
    operation_t *unwanted = operation;
    if (operation->is_keepable) {
        lock_if_threaded(&kept->lock);
        if (kept->count < LENGTH(kept->calls)) {
            unwanted = NULL;
            kept->calls[kept->count++] = operation;
        } else {
            operation_t **place = &kept->calls[kept->replaced++ % LENGTH(kept->calls)];
            unwanted = *place;
            *place = kept->calls[kept->count - 1];
            kept->calls[kept->count - 1] = operation;
        }
        unlock_if_threaded(&kept->lock);
    }
    if (unwanted != NULL) {
        discard(unwanted);
    }
}

void kept_discard_all(module_t *module)
{
    while (module->kept.count > 0) {
        discard(module->kept.calls[--module->kept.count]);
    }
}
