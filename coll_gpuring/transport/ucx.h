/*
 * UCX, loaded only when a call needs it, which in most programs none does. The component reaches it
 * through a table, so that it has no symbol of UCX's to resolve, however it is linked.
 */
#ifndef GPURING_TRANSPORT_UCX_H
#define GPURING_TRANSPORT_UCX_H

#include <stdbool.h>

/* These headers are written for GNU C. */
#define asm __asm__
#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <ucs/config/global_opts.h>
#include <ucs/debug/log_def.h>
#undef asm

/* clang-format off */
#define FOR_EACH_UCX_SYMBOL(X) \
    X(ucm_global_opts) X(ucm_orig_mmap) X(ucm_orig_munmap) X(ucm_set_external_event) \
    X(ucm_test_external_events) X(ucm_unset_external_event) X(ucm_vm_munmap) \
    X(ucp_am_data_release) X(ucp_am_recv_data_nbx) X(ucp_am_send_nbx) X(ucp_cleanup) \
    X(ucp_config_modify) X(ucp_config_read) X(ucp_config_release) X(ucp_context_print_info) \
    X(ucp_context_query) X(ucp_ep_close_nbx) X(ucp_ep_create) X(ucp_get_version) \
    X(ucp_get_version_string) X(ucp_init_version) X(ucp_mem_map) X(ucp_mem_query) \
    X(ucp_mem_unmap) X(ucp_request_free) X(ucp_rkey_buffer_release) X(ucp_rkey_pack) \
    X(ucp_worker_create) X(ucp_worker_destroy) X(ucp_worker_progress) X(ucp_worker_query) \
    X(ucp_worker_release_address) X(ucp_worker_set_am_recv_handler) X(ucs_log_pop_handler) \
    X(ucs_log_push_handler) X(ucs_status_string)
/* clang-format on */

typedef struct {
#define DECLARE_UCX_SYMBOL(name) __typeof__(name) *(name);
    FOR_EACH_UCX_SYMBOL(DECLARE_UCX_SYMBOL)
#undef DECLARE_UCX_SYMBOL
    /* Their header is not for C11. Older releases ignore the filter. */
    void (*ucs_config_parser_print_all_opts)(FILE *stream, const char *prefix,
                                             ucs_config_print_flags_t flags, void *tables,
                                             const char *filter);
    void *ucs_config_global_list;
    const char *missing;

    void *library;
    char **environment; /* that it was loaded under */
} ucx_t;

/* The process has one, as it has one libucp. */
extern __attribute__((visibility("hidden"))) ucx_t ucx;

/* Leaves the process's signal handlers and memory hooks alone. UCX then stays loaded. */
bool ucx_load(void);

/* At the end, and after the worker has stopped. */
void ucx_forget(void);

/* Whether anyone has loaded one of UCX's libraries. It needs no ucx_load. */
bool ucx_is_in_process(const char *library);

unsigned ucx_minor_version(void);

static inline bool ucx_is_at_least(unsigned minor_version)
{
    return ucx_minor_version() >= minor_version;
}

/* Between these two, UCX prints no errors. */
void ucx_hush(void);
void ucx_unhush(void);

/* False, with the function and the cause as the error, unless the status is UCS_OK. */
bool ucx_check(ucs_status_t status, const char *function);

#define UCX(function, ...) ucx_check(ucx.function(__VA_ARGS__), #function)

#endif
