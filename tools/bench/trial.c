#include "trial.h"

#include <errno.h>
#include <math.h>
#include <time.h>

#include "common/component.h"
#include "nccl.h"
#include "origin.h"
#include "replay.h"
#include "support/array.h"
#include "support/error.h"
#include "workload.h"

enum {
    MOST_WORKLOAD_BYTES = 8 << 20, /* which fills the largest GPU with blocks */
    WORKLOAD_VECTORS = 4,
    MOST_WORKLOAD_LAUNCHES = 1000
};

typedef struct {
    const trial_t *trial;
    call_t call;
    call_t staged; /* the same on host buffers, which also serve to fill and check the others */
    size_t input_length, output_length;
    double sleep_seconds;
    workload_t *workload; /* that the program runs meanwhile instead, or NULL */
    replay_t replay;
} run_t;

static memory_t host_memory(const trial_t *trial)
{
    return trial->method == BY_STAGING ? IN_PINNED : IN_HOST;
}

static bool list_blocks(call_t *call)
{
    const size_t ranks = (size_t)MAX(call->ranks, 2);
    call->wide_displacements = allocate(ranks, sizeof(MPI_Aint));
    call->counts = allocate(3 * ranks, sizeof(int));
    call->types = allocate(ranks, sizeof(MPI_Datatype));
    if (call->counts == NULL || call->types == NULL || call->wide_displacements == NULL) {
        return false;
    }
    call->displacements = call->counts + ranks;
    call->byte_displacements = call->displacements + ranks;
    for (size_t rank = 0; rank < ranks; rank++) {
        const size_t first = rank * (size_t)call->count;
        call->counts[rank] = call->count;
        call->displacements[rank] = (int)first;
        call->byte_displacements[rank] = (int)(first * sizeof(float));
        call->wide_displacements[rank] = (MPI_Aint)(first * sizeof(float));
        call->types[rank] = MPI_FLOAT;
    }
    return true;
}

static bool allocate_buffers(const run_t *run, call_t *call, memory_t memory)
{
    /* Open MPI wants an output from the first rank of an exscan, and may write to it. */
    const size_t output = MAX(run->output_length, (size_t)call->count);
    return memory_allocate(memory, run->input_length * sizeof(float), &call->input) &&
           memory_allocate(memory, output * sizeof(float), &call->output);
}

static bool free_buffers(const call_t *call, memory_t memory)
{
    return memory_free(memory, call->input) && memory_free(memory, call->output);
}

static bool fill(const run_t *run)
{
    float *input = run->staged.input;
    float *output = run->staged.output;
    for (size_t i = 0; i < run->input_length; i++) {
        input[i] = input_value(run->call.rank, i);
    }
    const bool holds_input = run->trial->subject->in_place && run->input_length > 0;
    for (size_t i = 0; i < run->output_length; i++) {
        output[i] = holds_input ? input[i] : -1;
    }
    return memory_copy(run->call.input, input, run->input_length * sizeof(float)) &&
           memory_copy(run->call.output, output, run->output_length * sizeof(float));
}

static bool check(const run_t *run)
{
    const subject_t *subject = run->trial->subject;
    float *output = run->staged.output;
    if (!memory_copy(output, run->call.output, run->output_length * sizeof(float))) {
        return false;
    }
    for (size_t i = 0; i < run->output_length; i++) {
        if (output[i] != subject->expected(&run->call, i)) {
            return FAIL("the result is wrong: element %zu is %g, not %g", i, output[i],
                        subject->expected(&run->call, i));
        }
    }
    return true;
}

static bool stage_by_hand(const run_t *run)
{
    const subject_t *subject = run->trial->subject;
    const call_t *call = &run->call;
    const call_t *staged = &run->staged;
    const size_t results = subject->in_place && run->input_length > 0 ? 0 : run->output_length;
    return memory_copy(subject->in_place ? staged->output : staged->input,
                       subject->in_place ? call->output : call->input,
                       run->input_length * sizeof(float)) &&
           subject->run(staged) == MPI_SUCCESS &&
           memory_copy(call->output, staged->output, results * sizeof(float));
}

static bool start_compute_and_wait(const run_t *run)
{
    MPI_Request request;
    call_t call = run->call;
    call.request = &request;
    if (run->trial->subject->run(&call) != MPI_SUCCESS) {
        return false;
    }
    if (run->workload != NULL) {
        return workload_start(run->workload) &&
               MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && workload_await();
    }
    const long nanoseconds = (long)(run->sleep_seconds * 1e9);
    struct timespec left = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    while (nanoseconds > 0 && nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
    return MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

/* MPI's errors end the job by themselves. */
static bool step(void *context)
{
    const run_t *run = context;
    if (run->trial->replays) {
        return graph_run(&run->replay.graph);
    }
    switch (run->trial->method) {
    case BY_STAGING:
        return stage_by_hand(run);
    case BY_NCCL:
        return nccl_run(run->trial->subject, &run->call);
    default:
        return run->trial->overlaps ? start_compute_and_wait(run)
                                    : run->trial->subject->run(&run->call) == MPI_SUCCESS;
    }
}

/* The kernels take about as long as the call. */
static bool time_beside_kernels(run_t *run, result_t *result)
{
    const trial_t *trial = run->trial;
    workload_t workload;
    bool ok = workload_create(&workload, MIN(MAX(result->bytes, 1), MOST_WORKLOAD_BYTES),
                              WORKLOAD_VECTORS, KERNEL_ANY_BLOCKS) &&
              time_step(trial->comm, trial->budget, workload_run, &workload, &result->kernels);
    if (ok) {
        const double fitting = round(result->timing.seconds / result->kernels.seconds);
        workload.launches = (int)MIN(MAX(fitting, 1), MOST_WORKLOAD_LAUNCHES);
        run->workload = &workload;
        ok = time_step(trial->comm, trial->budget, workload_run, &workload, &result->kernels) &&
             time_step(trial->comm, trial->budget, step, run, &result->with_kernels);
        run->workload = NULL;
    }
    return ok && workload_release(&workload);
}

static bool time_call(run_t *run, result_t *result)
{
    const trial_t *trial = run->trial;
    if (!time_step(trial->comm, trial->budget, step, run, &result->timing)) {
        return false;
    }
    if (trial->replays) {
        result->timing.seconds /= REPLAY_ROUNDS;
    }
    if (!trial->overlaps) {
        return true;
    }
    run->sleep_seconds = result->timing.seconds;
    if (!time_step(trial->comm, trial->budget, step, run, &result->with_sleep)) {
        return false;
    }
    return trial->memory == IN_HOST || time_beside_kernels(run, result);
}

/* Only for this call, since being followed adds to a short one's time. */
static bool step_and_follow(run_t *run, result_t *result)
{
    const trial_t *trial = run->trial;
    const char *function = trial->subject->function;
    result->component =
        trial->method == BY_NCCL
            ? "nccl"
            : component_serving(run->call.comm, function != NULL ? function : trial->subject->name,
                                trial->overlaps);
    const inquiries_t *component = find_component();
    if (component != NULL) {
        component->follow_calls(run->call.comm, &result->findings);
    }
    const bool ok = step(run);
    if (component != NULL) {
        component->follow_calls(run->call.comm, NULL);
    }
    return ok;
}

/* The checked call comes last, on fresh buffers, so that it is as warm as the timed ones. */
static bool measure(run_t *run, result_t *result)
{
    const trial_t *trial = run->trial;
    run->input_length = input_length(trial->subject, &run->call);
    run->output_length = output_length(trial->subject, &run->call);
    if (!allocate_buffers(run, &run->call, trial->memory)) {
        return false;
    }
    run->staged = run->call;
    const bool on_host = trial->memory == IN_HOST;
    if ((!on_host && !allocate_buffers(run, &run->staged, host_memory(trial))) || !fill(run)) {
        return false;
    }
    if (trial->replays &&
        !replay_create(&run->replay, trial->subject, &run->call, trial->method == BY_NCCL)) {
        return false;
    }
    if (!time_call(run, result) || !fill(run) || !step_and_follow(run, result) || !check(run)) {
        return false;
    }
    if (trial->replays && !replay_destroy(&run->replay)) {
        return false;
    }
    return free_buffers(&run->call, trial->memory) &&
           (on_host || free_buffers(&run->staged, host_memory(trial)));
}

bool trial_run(const trial_t *trial, result_t *result)
{
    const subject_t *subject = trial->subject;
    run_t run = {trial, .call.comm = trial->comm};
    MPI_Comm_rank(trial->comm, &run.call.rank);
    MPI_Comm_size(trial->comm, &run.call.ranks);
    const int ranks = run.call.ranks;
    const size_t grain = sizeof(float) * (size_t)MAX(blocks_in(subject->input, ranks),
                                                     blocks_in(subject->output, ranks));
    run.call.count = (int)(trial->bytes / grain);
    run.call.count -= run.call.count % MAX(subject->grain, 1);
    *result = (result_t){.bytes = (size_t)run.call.count * grain};
    if (result->bytes == 0 && !subject->has_no_data) {
        return true;
    }
    if (result->bytes > (size_t)2 << 30 && strcmp(subject->name, "alltoallw") == 0) {
        return FAIL("its displacements are bytes in an int, so it ends at 2 GiB");
    }
    if (subject->output == TWO_BLOCKS) {
        MPI_Cart_create(trial->comm, 1, &ranks, (int[]){true}, false, &run.call.comm);
    }
    const bool ok = list_blocks(&run.call) && measure(&run, result);
    if (ok && run.call.comm != trial->comm) {
        MPI_Comm_free(&run.call.comm);
    }
    free(run.call.wide_displacements);
    free(run.call.counts);
    free(run.call.types);

    result->algorithm_bandwidth = (double)result->bytes / result->timing.seconds * 1e-9;
    result->bus_bandwidth = result->algorithm_bandwidth *
                            (subject->passes == 0 ? 1 : subject->passes * (ranks - 1.0) / ranks);
    return ok;
}
