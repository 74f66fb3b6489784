#define UCX_TABLE_ONLY
#include "transport/ucx.h"

#include "support/error.h"
#include "support/symbols.h"
#include "transport/process_state.h"

ucx_t ucx;

bool ucx_is_in_process(const char *library)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    return handle != NULL && dlclose(handle) == 0;
}

/*
 * UCX's constructors would take five signals, and overwrite Open MPI's patches of munmap and its
 * kin without chaining to them. Only the environment can stop that. A user may ask for the signals.
 */
static void *open_library(void)
{
    static char *const forced[] = {"UCX_MEM_MMAP_HOOK_MODE=none", NULL};
    static char *const defaults[] = {"UCX_ERROR_SIGNALS=", "UCX_DEBUG_SIGNO=0", NULL};
    process_state_t state;
    if (!process_state_set_aside(&state, forced, defaults)) {
        return NULL;
    }
    ucx.environment = state.own_environment;
    void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL);
    if (library == NULL) {
        error_set("UCX could not be loaded: %s", dlerror());
    }
    return process_state_restore(&state) ? library : NULL;
}

bool ucx_load(void)
{
    if (ucx.library == NULL) {
        ucx.is_shared = ucx_is_in_process("libucp.so.0");
        ucx.library = open_library();
        if (ucx.library == NULL) {
            return false;
        }
        /* From the global scope, where a profiler may stand in for them. */
#define LOAD_UCX_SYMBOL(name) LOAD_SYMBOL(RTLD_DEFAULT, ucx, name);
        FOR_EACH_UCX_SYMBOL(LOAD_UCX_SYMBOL)
        LOAD_UCX_SYMBOL(ucs_config_parser_print_all_opts)
        LOAD_UCX_SYMBOL(ucs_config_global_list)
    }
    return ucx.missing == NULL ||
           FAIL("UCX could not be loaded: it lacks %s, and must be 1.13 or later", ucx.missing);
}

void ucx_forget(void)
{
    free(ucx.environment);
    ucx.environment = NULL;
}

bool ucx_is_at_least(unsigned minor_version)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucx.ucp_get_version(&major, &minor, &release);
    return major > 1 || minor >= minor_version;
}

static ucs_log_func_rc_t drop_errors(const char *file, unsigned line, const char *function,
                                     ucs_log_level_t level,
                                     const ucs_log_component_config_t *component,
                                     const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component, (void)format, (void)arguments;
    return level == UCS_LOG_LEVEL_ERROR ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

void ucx_hush(void)
{
    ucx.ucs_log_push_handler(drop_errors);
}

void ucx_unhush(void)
{
    ucx.ucs_log_pop_handler();
}

bool ucx_check(ucs_status_t status, const char *function)
{
    return status == UCS_OK || FAIL("%s failed: %s", function, ucx.ucs_status_string(status));
}
