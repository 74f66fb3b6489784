#include "diagnosis/underlying_call.h"

underlying_call_t sole_underlying_call;
_Thread_local underlying_call_t thread_underlying_call;

int underlying_call_end_watched(underlying_call_t *own, int status)
{
    watch_end(&own->watch, own->module);
    own->module = NULL;
    return status;
}
