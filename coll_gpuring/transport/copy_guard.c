#include "transport/copy_guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "transport/ucx.h"

/* UCX recovers from the errors of its other CUDA code, or returns them. */
static bool is_part_of_a_copy(const char *source_file)
{
    return strstr(source_file, "cuda_copy_ep.c") != NULL ||
           strstr(source_file, "cuda_ctx.c") != NULL;
}

/* The handler may run on the progress thread, which must not call Open MPI. */
static ucs_log_func_rc_t exit_if_copy_failed(const char *file, unsigned line, const char *function,
                                             ucs_log_level_t level,
                                             const ucs_log_component_config_t *component,
                                             const char *format, va_list arguments)
{
    (void)line, (void)function, (void)component;
    if (level != UCS_LOG_LEVEL_ERROR || !is_part_of_a_copy(file)) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }
    char cause[512];
    vsnprintf(cause, sizeof cause, format, arguments);
    fprintf(stderr, "gpuring stops the job: UCX could not copy GPU data, and would go on: %s\n",
            cause);
    _Exit(EXIT_FAILURE);
}

void copy_guard_raise(void)
{
    ucx.ucs_log_push_handler(exit_if_copy_failed);
}

void copy_guard_lower(void)
{
    ucx.ucs_log_pop_handler();
}
