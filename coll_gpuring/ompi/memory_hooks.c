#include "ompi/memory_hooks.h"

#include "ompi/ompi.h"

#include <opal/mca/memory/base/base.h>
#include <opal/memoryhooks/memory.h>
#include <sys/mman.h>

#include "ompi/selection.h"
#include "support/log.h"
#include "transport/ucx.h"

static bool are_installed(void)
{
    const int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;
    return (opal_mem_hooks_support_level() & needed) == needed;
}

void memory_hooks_open(memory_hooks_t *hooks)
{
    /* Someone may rely on the patches of libfabric, or of a UCX that is here already. */
    if (are_installed() || (!pml_is("cm") && !ucx_is_in_process("libucm.so.0"))) {
        hooks->are_open = mca_base_framework_open(&opal_memory_base_framework, 0) == OPAL_SUCCESS;
    }
}

static void on_release(void *address, size_t bytes, void *unused, bool from_allocator)
{
    (void)unused, (void)from_allocator;
    ucx.ucm_vm_munmap(address, bytes);
}

/*
 * A UCX without patches looks up libc's mmap at its first use, which may be under its cache's lock.
 * The lookup calls malloc, which may unmap memory, and that event would wait for the same lock.
 */
static bool make_ucx_look_up_mmap(void)
{
    void *page = ucx.ucm_orig_mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return page != MAP_FAILED && ucx.ucm_orig_munmap(page, 1) == 0;
}

/*
 * UCX believes a promise of events, also the one that pml/ucx leaves behind when it is not
 * selected. Without the promise it tests its own patches, and makes a cache only if they work.
 */
static void stop_feeding(memory_hooks_t *hooks)
{
    ucx.ucm_unset_external_event(UCM_EVENT_VM_UNMAPPED);
    (void)opal_mem_hooks_unregister_release(on_release); /* it is there */
    hooks->feed_ucx = false;
}

void memory_hooks_feed_ucx(memory_hooks_t *hooks)
{
    if (hooks->feed_ucx) {
        return;
    }
    hooks->feed_ucx = ucx.ucm_global_opts->enable_events && are_installed() &&
                      make_ucx_look_up_mmap() &&
                      opal_mem_hooks_register_release(on_release, NULL) == OPAL_SUCCESS;
    if (hooks->feed_ucx) {
        ucx.ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
        if (ucx.ucm_test_external_events(UCM_EVENT_VM_UNMAPPED) != UCS_OK) {
            stop_feeding(hooks);
        }
    }
    if (!hooks->feed_ucx) {
        LOG(VERBOSE_START, "Open MPI's memory hooks do not reach UCX, which caches registrations "
                           "only if it has hooks of its own");
    }
}

void memory_hooks_close(memory_hooks_t *hooks)
{
    if (hooks->feed_ucx) {
        stop_feeding(hooks);
    }
    if (hooks->are_open) {
        (void)mca_base_framework_close(&opal_memory_base_framework); /* nothing is left to do */
    }
    hooks->are_open = false;
}
