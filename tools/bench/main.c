/* gpuring-bench: an ordinary MPI program, which links nothing of gpuring's component. */
#include <stdio.h>
#include <unistd.h>

#include "common/options.h"
#include "nccl.h"
#include "support/array.h"
#include "support/error.h"
#include "support/text.h"
#include "tuning.h"
#include "workload.h"

static int rank, ranks;

static string_t describe_run(const arguments_t *arguments, const device_t *device)
{
    string_t remark = {""};
    string_add(&remark, "# %d ranks, %s memory%s%s, by %s%s\n", ranks,
               memory_names[arguments->memory], device->name[0] != '\0' ? " on " : "", device->name,
               method_names[arguments->method], arguments->graph ? ", replayed in a graph" : "");
    if (device->is_software) {
        string_add(&remark, "# This is the software device. These are not GPU times.\n");
    }
    return remark;
}

/* mpirun gives its ranks a terminal in any case, so what counts is where its own output goes. */
static bool is_watched(void)
{
    string_t link = {""};
    string_add(&link, "/proc/%d/fd/%d", getppid(), STDERR_FILENO);
    char target[16] = "";
    return isatty(STDOUT_FILENO) && readlink(link.text, target, sizeof target - 1) > 0 &&
           (strstr(target, "/dev/pts/") != NULL || strstr(target, "/dev/tty") != NULL);
}

/* On a line of its own, which the next row overwrites. */
static void show_progress(const char *name, size_t bytes)
{
    if (rank == 0 && is_watched()) {
        fprintf(stderr, "\r%-20s %-10s\r", name, bytes > 0 ? format_bytes((double)bytes).text : "");
    }
}

static bool measure(const arguments_t *arguments, const subject_t *subject, MPI_Comm comm,
                    size_t bytes, result_t *result)
{
    const trial_t trial = {subject,
                           comm,
                           bytes,
                           arguments->memory,
                           arguments->method,
                           arguments->budget,
                           arguments->overlap,
                           arguments->graph};
    show_progress(subject->name, bytes);
    const bool ok = trial_run(&trial, result);
    show_progress("", 0);
    return ok || FAIL("%s of %zu bytes: %s", subject->name, result->bytes, error_cause());
}

static const char *or_dash(const char *text)
{
    return text[0] != '\0' ? text : "-";
}

static bool has_kernel_columns(const arguments_t *arguments)
{
    return arguments->overlap && arguments->memory != IN_HOST;
}

/* What ran. */
static void print_origin(const arguments_t *arguments, const char *component, const char *schedule,
                         const char *path)
{
    if (arguments->csv) {
        printf(",%s,%s,%s", component, or_dash(schedule), or_dash(path));
    } else {
        printf("  %-9s  %-24s  %-*s", component, or_dash(schedule),
               has_kernel_columns(arguments) ? 14 : 0, or_dash(path));
    }
}

static void print_heading(const arguments_t *arguments)
{
    printf(arguments->csv ? "%s,%s,%s,%s,%s,%s" : "%-20s %12s %12s %10s %10s %8s", "collective",
           "bytes", "microseconds", arguments->overlap ? "with_sleep" : "algbw_GB/s",
           arguments->overlap ? "hidden_%" : "busbw_GB/s", "repeats");
    print_origin(arguments, "component", "schedule", "path");
    if (has_kernel_columns(arguments)) {
        printf(arguments->csv ? ",%s,%s,%s" : " %10s %12s %15s", "kernels", "with_kernels",
               "kernel_hidden_%");
    }
    printf("\n");
}

/* If the shorter of the two were wholly hidden, both together would take as long as the longer. */
static void print_kernel_overlap(const arguments_t *arguments, const result_t *result)
{
    const double call = result->timing.seconds;
    const double kernels = result->kernels.seconds;
    const double together = result->with_kernels.seconds;
    const double hidden = (call + kernels - together) / MIN(call, kernels);
    printf(arguments->csv ? ",%.3f,%.3f,%.1f" : " %10.0f %12.0f %15.1f", kernels * 1e6,
           together * 1e6, 100 * MIN(MAX(hidden, 0), 1));
}

/* If nothing were hidden, the call with its sleep would take twice as long as by itself. */
static void print_overlap(const arguments_t *arguments, const char *name, const result_t *result)
{
    const double alone = result->timing.seconds;
    const double with_sleep = result->with_sleep.seconds;
    printf(arguments->csv ? "%s,%zu,%.3f,%.3f,%.1f,%d" : "%-20s %12zu %12.2f %10.0f %10.1f %8d",
           name, result->bytes, alone * 1e6, with_sleep * 1e6, 100 * MAX(2 - with_sleep / alone, 0),
           result->with_sleep.repeats);
}

static void print_speed(const arguments_t *arguments, const char *name, const result_t *result)
{
    printf(arguments->csv ? "%s,%zu,%.3f,%.4g,%.4g,%d" : "%-20s %12zu %12.2f %10.3f %10.3f %8d",
           name, result->bytes, result->timing.seconds * 1e6, result->algorithm_bandwidth,
           result->bus_bandwidth, result->timing.repeats);
}

static bool add_row(const arguments_t *arguments, const subject_t *subject, size_t bytes)
{
    result_t result;
    if (!measure(arguments, subject, MPI_COMM_WORLD, bytes, &result)) {
        return false;
    }
    if (rank > 0 || result.timing.repeats == 0) {
        return true;
    }
    if (arguments->overlap) {
        print_overlap(arguments, subject->name, &result);
    } else {
        print_speed(arguments, subject->name, &result);
    }
    print_origin(arguments, result.component, result.findings.schedule.text,
                 result.findings.path.text);
    if (has_kernel_columns(arguments)) {
        print_kernel_overlap(arguments, &result);
    }
    printf("\n");
    return true;
}

static bool sweep(const arguments_t *arguments, const subject_t *subject)
{
    if (subject->has_no_data) {
        return add_row(arguments, subject, 0);
    }
    for (size_t bytes = arguments->least_bytes; bytes <= arguments->most_bytes;
         bytes *= (size_t)arguments->factor) {
        if (!add_row(arguments, subject, bytes)) {
            return false;
        }
    }
    return true;
}

static bool sweep_all(const arguments_t *arguments)
{
    if (rank == 0) {
        print_heading(arguments);
    }
    bool ok = arguments->method != BY_NCCL || nccl_start(MPI_COMM_WORLD);
    for (int i = 0; ok && i < arguments->subject_count; i++) {
        ok = sweep(arguments, arguments->subjects[i]);
    }
    return ok && nccl_stop();
}

/* In bytes through memory: a copy reads and writes, and the kernel reads twice. */
static bool compare_kernel(const arguments_t *arguments)
{
    printf(arguments->csv ? "%s,%s,%s,%s\n" : "%12s %12s %12s %8s\n", "bytes", "kernel_GB/s",
           "copy_GB/s", "ratio");
    for (size_t bytes = arguments->least_bytes; bytes <= arguments->most_bytes;
         bytes *= (size_t)arguments->factor) {
        result_t kernel;
        result_t copy;
        if (!measure(arguments, &subject_kernel, MPI_COMM_SELF, bytes, &kernel) ||
            !measure(arguments, &subject_copy, MPI_COMM_SELF, bytes, &copy)) {
            return false;
        }
        const double folded = 3 * kernel.algorithm_bandwidth;
        const double copied = 2 * copy.algorithm_bandwidth;
        printf(arguments->csv ? "%zu,%.4g,%.4g,%.3f\n" : "%12zu %12.3f %12.3f %8.3f\n",
               kernel.bytes, folded, copied, folded / copied);
    }
    return true;
}

static bool time_sum(const arguments_t *arguments, size_t bytes, unsigned most_blocks)
{
    workload_t workload;
    timing_t timing;
    if (!workload_create(&workload, bytes, 2, most_blocks) ||
        !time_step(MPI_COMM_SELF, arguments->budget, workload_run, &workload, &timing)) {
        return false;
    }
    printf(arguments->csv ? "%zu,%u,%.3f,%.4g\n" : "%12zu %8u %12.2f %12.3f\n", bytes,
           workload.geometry.height, timing.seconds * 1e6, (double)bytes / timing.seconds * 1e-9);
    return workload_release(&workload);
}

/* The first row is a launch with its wait. The last has all the blocks that the kernel wants. */
static bool sweep_blocks(const arguments_t *arguments)
{
    printf(arguments->csv ? "%s,%s,%s,%s\n" : "%12s %8s %12s %12s\n", "bytes", "blocks",
           "microseconds", "reduce_GB/s");
    bool ok = time_sum(arguments, sizeof(float), 1);
    const uint64_t wanted =
        batch_row_blocks(&(batch_row_t){.bytes = arguments->most_bytes, .sources = 2});
    for (unsigned most = 1; ok && most < 2 * wanted; most *= 2) {
        ok = time_sum(arguments, arguments->most_bytes, most);
    }
    return ok;
}

static bool run(const arguments_t *arguments, MPI_Comm node)
{
    int seat;
    MPI_Comm_rank(node, &seat);
    device_t device = {0};
    if (arguments->memory != IN_HOST && !device_open(seat, &device)) {
        return false;
    }
    const string_t remark = describe_run(arguments, &device);
    if (arguments->tuning_file != NULL) {
        return tune(arguments, node, remark.text);
    }
    if (rank == 0) {
        fputs(remark.text, arguments->csv ? stderr : stdout);
    }
    if (arguments->kernel) {
        return rank > 0 || compare_kernel(arguments);
    }
    if (arguments->blocks) {
        return rank > 0 || sweep_blocks(arguments);
    }
    return sweep_all(arguments);
}

int main(int argc, char **argv)
{
    arguments_t arguments;
    const bool understood = parse_arguments(argc, argv, &arguments);
    if (understood && arguments.answer != NULL) {
        fputs(arguments.answer, stdout);
        return EXIT_SUCCESS;
    }
    /* The model is of the schedules, which short calls would not take. */
    if (understood && arguments.tuning_file != NULL &&
        setenv("OMPI_MCA_coll_gpuring_route", "all", true) != 0) {
        perror("gpuring-bench");
        return EXIT_FAILURE;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!understood && rank == 0) {
        fprintf(stderr, "gpuring-bench: %s\nSee gpuring-bench --help\n", error_cause());
    }
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    setlinebuf(stdout);
    const bool is_refused = understood && arguments.tuning_file != NULL && !may_tune(&arguments);
    if (is_refused && rank == 0) {
        fprintf(stderr, "gpuring-bench: %s\n", error_cause());
    }
    if (understood && !is_refused && !run(&arguments, node)) {
        fprintf(stderr, "gpuring-bench: rank %d: %s\n", rank, error_cause());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_Comm_free(&node);
    MPI_Finalize();
    if (is_refused) {
        return EXIT_FAILURE;
    }
    return understood ? EXIT_SUCCESS : EXIT_USAGE;
}
