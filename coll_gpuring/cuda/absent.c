/*
 * Stands in for this folder in a build without the CUDA toolkit. It refuses device memory, so no
 * GPU ever exists and the other functions are never reached.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "cuda/capture.h"
#include "cuda/ipc.h"
#include "cuda/links.h"
#include "cuda/round_status.h"
#include "cuda/stream.h"
#include "support/error.h"

/* From the driver's ABI. */
enum {
    ATTRIBUTE_MEMORY_TYPE = 2,
    MEMORY_TYPE_DEVICE = 2
};
static int (*pointer_attribute)(void *value, int attribute, unsigned long long pointer);

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library != NULL) {
        pointer_attribute = (__typeof__(pointer_attribute))dlsym(library, "cuPointerGetAttribute");
    }
}

static bool refuse(void)
{
    return FAIL("a buffer is on a GPU, but gpuring was built without CUDA; "
                "rebuild it with --with-cuda=DIR");
}

bool gpu_locate(const void *pointer, location_t *location)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    *location = (location_t){.gpu = NULL, .exportable = true};
    unsigned type = 0;
    return pointer_attribute == NULL ||
           pointer_attribute(&type, ATTRIBUTE_MEMORY_TYPE, (uintptr_t)pointer) != 0 ||
           type != MEMORY_TYPE_DEVICE || refuse();
}

bool gpu_enter(gpu_t *gpu)
{
    return gpu == NULL || refuse();
}

bool gpu_leave(gpu_t *gpu)
{
    return gpu == NULL || refuse();
}

bool gpu_find_links(gpu_t *gpu, gpu_links_t *links)
{
    *links = (gpu_links_t){0};
    return gpu == NULL || refuse();
}

bool gpu_driver_is_installed(void)
{
    return false;
}

bool capture_relax(void)
{
    return true;
}

bool capture_restore(void)
{
    return true;
}

void gpu_visit_begin(void)
{
}

bool gpu_visit_end(void)
{
    return true;
}

void gpu_forget_all(void)
{
}

bool program_stream_ask(program_stream_t stream, stream_state_t *state)
{
    *state = STREAM_IS_IDLE;
    if (stream != PROGRAM_DEFAULT_STREAM) {
        return FAIL("gpuring was built without CUDA, and knows no streams");
    }
    return true;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
/* clang-format off */
void ipc_export(void *allocation, ipc_handle_t *handle) {}
char *ipc_import(const ipc_handle_t *handle) { return NULL; }
void ipc_close(gpu_t *gpu, char *address) {}
uint64_t gpu_identity(const gpu_t *gpu) { return 0; }
bool gpu_is_alive(const gpu_t *gpu) { return false; }
bool gpu_has_mps(const gpu_t *gpu) { return false; }
bool gpu_unload_all(void) { return true; }
bool gpu_has_predecessor(const gpu_t *gpu) { return false; }
bool gpu_allocate(memory_source_t source, size_t bytes, void **memory) { return refuse(); }
bool gpu_free(memory_source_t source, void *memory) { return refuse(); }
stream_t *stream_acquire(gpu_t *gpu) { refuse(); return NULL; }
void stream_release(stream_t *stream) {}
bool stream_fold(stream_t *stream, reduction_t reduction, const fold_t *fold) { return refuse(); }
bool stream_flush(stream_t *stream) { return refuse(); }
bool stream_copy(stream_t *stream, void *to, const void *from, size_t bytes) { return refuse(); }
bool stream_copy_remote(stream_t *stream, void *to, const void *from, size_t bytes) { return refuse(); }
bool stream_repack(stream_t *stream, const repacking_t *task) { return refuse(); }
bool stream_launch_flagged(stream_t *stream, const flagged_batch_t *batch, unsigned threads) { return refuse(); }
bool stream_clear(stream_t *stream, void *memory, size_t bytes) { return refuse(); }
bool stream_finish(stream_t *stream) { return refuse(); }
bool stream_submit(stream_t *stream) { return refuse(); }
bool stream_follow_program(stream_t *stream, program_stream_t leader) { return refuse(); }
bool program_stream_is_on(program_stream_t stream, const gpu_t *gpu, bool *is_on_it) { return refuse(); }
bool stream_can_lead(const stream_t *leader, const gpu_t *gpu) { return false; }
void stream_follow(stream_t *stream, const stream_t *leader) {}
void stream_limit_blocks(stream_t *stream, unsigned most_blocks) {}
unsigned stream_most_blocks(const stream_t *stream) { return 0; }
bool stream_is_idle(const stream_t *stream) { return true; }
bool program_stream_await_default(void) { return refuse(); }
bool stream_poll(stream_t *stream, bool *finished) { return refuse(); }
void stream_drain(stream_t *stream) {}
bool stream_launch_gate(stream_t *stream, const lone_gate_t *gate) { return refuse(); }
bool stream_launch_round(stream_t *stream, const flagged_round_t *round, unsigned threads) { return refuse(); }
bool stream_guard_folds(stream_t *stream, uintptr_t guard) { return refuse(); }
bool stream_begin_recording(stream_t *stream) { return refuse(); }
recording_t *stream_end_recording(stream_t *stream) { return NULL; }
bool recording_queue(const recording_t *recording, program_stream_t stream) { return refuse(); }
int recording_length(const recording_t *recording) { return 0; }
void recording_destroy(recording_t *recording) {}
round_status_t *round_status_create(uint64_t *device_address) { return NULL; }
bool round_status_destroy(gpu_t *gpu, round_status_t *status) { return true; }
bool gpu_synchronise(gpu_t *gpu) { return refuse(); }
bool program_stream_is_captured(program_stream_t stream, bool *is_captured) { return refuse(); }
/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
