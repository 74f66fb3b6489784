#include "observe/trace.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <opal/util/os_dirpath.h>
#include <sys/resource.h>
#include <unistd.h>

#include "observe/tally.h"
#include "ompi/help.h"
#include "settings/current.h"
#include "support/clock.h"
#include "support/json.h"

enum {
    FORMAT_VERSION = 2,
    BUFFER_BYTES = 128 << 10,
    /* Of one call's events, or of the file's first ones. */
    MOST_EVENT_BYTES = 2048 + JSON_ESCAPE_BYTES * sizeof(string_t),
    LONGEST_REASON = 128,
    /* What a file keeps free for the tally. */
    TALLY_BYTES = TALLY_ROWS * (512 + LONGEST_REASON),
    MOST_FILES_OF_A_RANK = 100000,
    /* A viewer cannot draw calls that overlap in one lane. */
    LANES = 64,
    MOST_RECORDS = 256
};

/* Many records are turned into text at once, while that code is in the cache. */
typedef struct {
    call_record_t call;
    char communicator[MPI_MAX_OBJECT_NAME];
} record_t;

typedef struct trace {
    int file;
    char path[sizeof(string_t) + 64];
    double start;
    size_t bytes_written;
    record_t records[MOST_RECORDS];
    int record_count;
    double lane_ends[LANES];
    tally_t left_out;
    char *end; /* of what the buffer holds */
    char buffer[BUFFER_BYTES];
} trace_t;

trace_t *_Atomic current_trace;

#define TEXT(to, literal) ((char *)mempcpy(to, literal, sizeof(literal) - 1))

static void destroy(trace_t *trace)
{
    current_trace = NULL;
    free(trace);
}

static void give_up(trace_t *trace, const char *path, int error)
{
    help_show(HELP_TRACE_LOST, own_world_rank(), path, strerror(error));
    if (trace != NULL && trace->file >= 0) {
        (void)close(trace->file);
    }
    destroy(trace);
}

/* Returns an errno. A write beyond `ulimit -f` would raise a signal that ends the job. */
static int write_buffer(trace_t *trace)
{
    trace->bytes_written += (size_t)(trace->end - trace->buffer);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && trace->bytes_written > limit.rlim_cur) {
        return EFBIG;
    }
    for (const char *next = trace->buffer; next < trace->end;) {
        const ssize_t written =
            TEMP_FAILURE_RETRY(write(trace->file, next, (size_t)(trace->end - next)));
        if (written <= 0) {
            return written < 0 ? errno : ENOSPC;
        }
        next += written;
    }
    trace->end = trace->buffer;
    return 0;
}

static bool flush(trace_t *trace)
{
    const int error = write_buffer(trace);
    if (error != 0) {
        give_up(trace, trace->path, error);
    }
    return error == 0;
}

/*
 * Alike on the ranks of a job. Open MPI's own id repeats wherever process ids do, as in containers,
 * so this adds the namespace, and the random key that some launchers give each job.
 */
static uint32_t job_hash(void)
{
    uint64_t hash = own_job();
    const char *const names[] = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"};
    for (int i = 0; i < LENGTH(names); i++) {
        const char *value = getenv(names[i]);
        hash = value != NULL ? hash_bytes(hash, value, strlen(value)) : hash;
    }
    return (uint32_t)hash;
}

static void add_header(trace_t *trace)
{
    const int rank = own_world_rank();
    char *to = trace->end;
    to += sprintf(to,
                  "[\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":\"rank "
                  "%d\",\"gpuring_trace\":%d,\"job\":%u,\"ranks\":%d,\"host\":",
                  rank, rank, FORMAT_VERSION, job_hash(), (int)ompi_proc_world_size());
    to = json_string(to, string_of("%s", own_node_name()).text);
    to = json_number(TEXT(to, ",\"began_us\":"), (uint64_t)(seconds_on(CLOCK_REALTIME) * 1e6));
    trace->end = TEXT(to, "}}");
}

/* Under the first name that is free, so that no other job's file is lost. Returns an errno. */
static int create_file(trace_t *trace, const char *directory)
{
    for (int number = 1; number <= MOST_FILES_OF_A_RANK; number++) {
        const string_t suffix = number > 1 ? string_of(".%d", number) : (string_t){""};
        snprintf(trace->path, sizeof trace->path, "%s/rank-%d%.8s.json", directory,
                 own_world_rank(), suffix.text);
        trace->file = open(trace->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (trace->file >= 0) {
            return 0;
        }
        if (errno != EEXIST) {
            return errno;
        }
    }
    return EEXIST;
}

void trace_open(void)
{
    const char *directory = settings.trace.text;
    if (directory[0] == '\0') {
        return;
    }
    trace_t *trace = calloc(1, sizeof *trace);
    if (trace == NULL) {
        give_up(NULL, directory, ENOMEM);
        return;
    }
    if (access(directory, F_OK) != 0) {
        (void)opal_os_dirpath_create(directory,
                                     S_IRWXU | S_IRGRP | S_IXGRP); /* open tells why not */
    }
    const int error = create_file(trace, directory);
    if (error != 0) {
        give_up(trace, trace->path, error);
        return;
    }
    trace->start = clock_seconds();
    trace->end = trace->buffer;
    add_header(trace);
    current_trace = trace;
    (void)flush(trace);
}

static int take_lane(trace_t *trace, double start, double end)
{
    int lane = 0;
    while (lane < LANES - 1 && trace->lane_ends[lane] > start) {
        lane++;
    }
    trace->lane_ends[lane] = end;
    return lane;
}

/* Leaves the event's object open, for more members. */
static char *begin_event(char *to, const char *name, int lane, double start, double seconds)
{
    to = stpcpy(TEXT(to, ",\n{\"name\":\""), name);
    to = json_number(TEXT(to, "\",\"ph\":\"X\",\"pid\":"), (uint64_t)own_world_rank());
    to = json_number(TEXT(to, ",\"tid\":"), (uint64_t)lane);
    to = json_microseconds(TEXT(to, ",\"ts\":"), start);
    return json_microseconds(TEXT(to, ",\"dur\":"), seconds);
}

/* Leaves the event's `args` open. */
static char *begin_instant(char *to, const char *name, double time)
{
    to = stpcpy(TEXT(to, ",\n{\"name\":\""), name);
    to = json_number(TEXT(to, "\",\"ph\":\"i\",\"tid\":0,\"pid\":"), (uint64_t)own_world_rank());
    return TEXT(json_microseconds(TEXT(to, ",\"ts\":"), time), ",\"args\":{");
}

static char *add_call(char *to, const call_record_t *call)
{
    to = json_string(TEXT(to, "\"communicator\":"), call->communicator);
    to = json_number(TEXT(to, ",\"id\":\""), call->identity);
    to = json_number(TEXT(to, "\",\"ranks\":"), (uint64_t)call->ranks);
    to = json_number(TEXT(to, ",\"call\":"), call->number);
    return call->root >= 0 ? json_number(TEXT(to, ",\"root\":"), (uint64_t)call->root) : to;
}

static char *add_outcome(char *to, const call_record_t *call)
{
    to = json_number(TEXT(to, ",\"bytes\":"), call->bytes);
    to = write_schedule(TEXT(to, ",\"schedule\":\""), call);
    to = write_flags(TEXT(to, "\",\"path\":\""), call->paths, path_names, PATH_BITS);
    to = write_flags(TEXT(to, "\",\"memory\":\""), call->memories, memory_names, MEMORY_BITS);
    to = TEXT(to, "\"");
    if (record_why_slow(call) != NULL) {
        to = json_string(TEXT(to, ",\"why_slow\":"),
                         string_of("%.*s", LONGEST_REASON, record_why_slow(call)).text);
    }
    if (call->model_seconds > 0) {
        to = json_microseconds(TEXT(to, ",\"model_us\":"), call->model_seconds);
    }
    return to;
}

static char *add_waits(char *to, const call_record_t *call)
{
    to = json_microseconds(TEXT(to, ",\"wait_us\":"), call->wait_seconds);
    to = TEXT(to, ",\"awaited\":[");
    for (int i = 0; i < call->awaited.count; i++) {
        to = json_number(i > 0 ? TEXT(to, ",") : to, (uint64_t)call->awaited.ranks[i]);
    }
    return TEXT(to, "]");
}

static void add_events(trace_t *trace, const call_record_t *call)
{
    assert(trace->end + MOST_EVENT_BYTES <= trace->buffer + BUFFER_BYTES);
    const double start = call->start;
    const double seconds = call->seconds;
    const double wait = call->wait_seconds;
    const int lane = take_lane(trace, start, start + seconds);

    char *to = begin_event(trace->end, call->function, lane, start, seconds);
    to = add_outcome(add_call(TEXT(to, ",\"args\":{"), call), call);
    if (wait > 0) {
        to = TEXT(add_waits(to, call), "}}");
        to = TEXT(begin_event(to, "wait for peers", lane, start, wait), "}");
        /* Less a little, or rounding would let it stick out of the call. */
        to = begin_event(to, "transfer", lane, start + wait, seconds - wait - 2e-9);
        trace->end = TEXT(to, "}");
    } else {
        trace->end = TEXT(to, "}}");
    }
}

/* These three lose the trace if they fail. */
static bool make_room_for_event(trace_t *trace)
{
    return trace->end + MOST_EVENT_BYTES <= trace->buffer + BUFFER_BYTES || flush(trace);
}

static bool write_records(trace_t *trace)
{
    for (int i = 0; i < trace->record_count; i++) {
        const size_t bytes = trace->bytes_written + (size_t)(trace->end - trace->buffer);
        if (settings.trace_bytes > 0 &&
            bytes + MOST_EVENT_BYTES + TALLY_BYTES > settings.trace_bytes) {
            tally_add(&trace->left_out, &trace->records[i].call);
            continue;
        }
        add_events(trace, &trace->records[i].call);
        if (!make_room_for_event(trace)) {
            return false;
        }
    }
    trace->record_count = 0;
    return true;
}

static bool write_ending(trace_t *trace)
{
    const double now = clock_seconds();
    for (const tally_row_t *row = trace->left_out.rows; row < trace->left_out.rows + TALLY_ROWS;
         row++) {
        if (row->calls == 0) {
            continue;
        }
        char *to = begin_instant(trace->end, "left_out", now);
        to = json_string(TEXT(to, "\"function\":"), row->sum.function);
        to = json_number(TEXT(to, ",\"calls\":"), row->calls);
        to = json_microseconds(TEXT(to, ",\"us\":"), row->sum.seconds);
        to = json_microseconds(TEXT(to, ",\"wait_us\":"), row->sum.wait_seconds);
        trace->end = TEXT(add_outcome(to, &row->sum), "}}");
        if (!make_room_for_event(trace)) {
            return false;
        }
    }
    char *to = TEXT(begin_instant(trace->end, "end", now), "\"wall_us\":");
    trace->end = TEXT(json_microseconds(to, now - trace->start), "}}\n]\n");
    return flush(trace);
}

void trace_add(const call_record_t *call)
{
    trace_t *trace = current_trace;
    record_t *record = &trace->records[trace->record_count++];
    record->call = *call;
    record->call.communicator = record->communicator;
    const size_t length = strnlen(call->communicator, sizeof record->communicator - 1);
    *(char *)mempcpy(record->communicator, call->communicator, length) = '\0';
    if (trace->record_count == MOST_RECORDS) {
        (void)write_records(trace);
    }
}

void trace_close(void)
{
    trace_t *trace = current_trace;
    if (trace == NULL || !write_records(trace) || !write_ending(trace)) {
        return;
    }
    if (close(trace->file) != 0) {
        help_show(HELP_TRACE_LOST, own_world_rank(), trace->path, strerror(errno));
    }
    destroy(trace);
}
