#include "observe/record.h"

const char *const memory_names[MEMORY_BITS] = {"host", "device"};
const char *const path_names[PATH_BITS] = {"mapped", "direct", "bounced", "relayed",
                                           "staged", "local",  "shared"};

char *write_flags(char *to, unsigned flags, const char *const *names, int count)
{
    const char *separator = "";
    *to = '\0';
    for (int bit = 0; bit < count; bit++) {
        if ((flags >> bit & 1) != 0) {
            to = stpcpy(stpcpy(to, separator), names[bit]);
            separator = "+";
        }
    }
    return to;
}

/* The same text as schedule_name's, whose printf takes too long for a trace. */
char *write_schedule(char *to, const call_record_t *call)
{
    if (call->is_underlying) {
        to = stpcpy(to, "underlying:");
    }
    to = stpcpy(to, call->algorithm);
    for (int level = 0; level < MAX_LEVELS && call->levels[level] != NULL; level++) {
        to = stpcpy(stpcpy(to, "/"), call->levels[level]);
    }
    return to;
}
