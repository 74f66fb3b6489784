#include "transport/ucx.h"

#include <assert.h>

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
 * kin without chaining to them. Only the environment can stop that, and keep UCX's log off the
 * program's standard output. A user may ask for the signals, or for another log.
 */
static void *open_library(bool is_global)
{
    static char *const forced[] = {"UCX_MEM_MMAP_HOOK_MODE=none", NULL};
    static char *const defaults[] = {"UCX_ERROR_SIGNALS=", "UCX_DEBUG_SIGNO=0",
                                     "UCX_LOG_FILE=stderr", NULL};
    process_state_t state;
    if (!process_state_set_aside(&state, forced, defaults)) {
        return NULL;
    }
    ucx.environment = state.own_environment;
    void *library = dlopen("libucp.so.0", RTLD_NOW | (is_global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (library == NULL) {
        error_set("UCX could not be loaded: %s", dlerror());
    }
    return process_state_restore(&state) ? library : NULL;
}

/*
 * In the global scope, UCX's symbols would displace those of a library that brings its own UCX. So
 * it goes there only if some are there already, such as those of a profiler that stands in for it.
 */
static bool has_global_symbols(void)
{
    bool has_any = false;
#define FIND_UCX_SYMBOL(name) has_any |= dlsym(RTLD_DEFAULT, #name) != NULL;
    FOR_EACH_UCX_SYMBOL(FIND_UCX_SYMBOL)
    return has_any;
}

bool ucx_load(void)
{
    if (ucx.library == NULL) {
        const bool is_global = has_global_symbols();
        ucx.library = open_library(is_global);
        if (ucx.library == NULL) {
            return false;
        }
#define LOAD_UCX_SYMBOL(name) LOAD_SYMBOL(is_global ? RTLD_DEFAULT : ucx.library, ucx, name);
        FOR_EACH_UCX_SYMBOL(LOAD_UCX_SYMBOL)
        LOAD_UCX_SYMBOL(ucs_config_parser_print_all_opts)
        LOAD_UCX_SYMBOL(ucs_config_global_list)
    }
    if (ucx.missing != NULL) {
        return FAIL("UCX could not be loaded: it lacks %s, and must be 1.13 or later", ucx.missing);
    }
    return true;
}

void ucx_forget(void)
{
    free(ucx.environment);
    ucx.environment = NULL;
}

unsigned ucx_minor_version(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucx.ucp_get_version(&major, &minor, &release);
    assert(major == 1); /* as the name libucp.so.0 says */
    return minor;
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
    if (status != UCS_OK) {
        return FAIL("%s failed: %s", function, ucx.ucs_status_string(status));
    }
    return true;
}
