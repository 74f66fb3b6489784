#include "diagnosis/underlying_call.h"

underlying_call_t sole_underlying_call;
_Thread_local underlying_call_t thread_underlying_call;
