#include "diagnosis/underlying_call.h"

forwarding_t sole_forwarding;
_Thread_local forwarding_t thread_forwarding;

int forwarding_end_watched(forwarding_t *own, int status)
{
    watch_reset(&own->watch, own->station);
    own->watch.warned = false;
    own->station = NULL;
    return status;
}
