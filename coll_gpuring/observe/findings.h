/* What a tool learns of a call (inquiry.h). */
#ifndef GPURING_OBSERVE_FINDINGS_H
#define GPURING_OBSERVE_FINDINGS_H

#include "support/text.h"

typedef struct call_findings {
    string_t schedule, path; /* as in the trace */
    bool was_refused;        /* the algorithm that a rule asked for */
} call_findings_t;

#endif
