#include "arguments.h"

#include "common/options.h"
#include "nccl.h"
#include "support/array.h"
#include "support/error.h"
#include "support/text.h"
#include "version.h"

static const char usage[] =
    "Usage: mpirun [--mca coll gpuring] gpuring-bench [OPTION...]\n"
    "\n"
    "Measures MPI's collectives under whichever component the job selects, and checks\n"
    "their results. Sizes and bandwidths are defined as in nccl-tests.\n"
    "\n"
    "  --collectives LIST  names separated by commas, or all (default: allreduce,\n"
    "                      allgather,reduce_scatter,bcast,reduce); barrier has one row\n"
    "  --min SIZE          the first size (default: 8)\n"
    "  --max SIZE          the last one (default: 64m)\n"
    "  --factor NUMBER     from one size to the next (default: 4)\n"
    "  --memory KIND       host (the default), device or managed\n"
    "  --method KIND       mpi (the default); staged, for copies through pinned memory\n"
    "                      around calls on host buffers; or nccl\n"
    "  --seconds TIME      to spend on each size (default: 0.1)\n"
    "  --cold              time the first 15 calls of each size, without a warm-up\n"
    "  --csv               print CSV instead of a table\n"
    "  --overlap           measure how much of each nonblocking call hides behind a\n"
    "                      sleep of its own length, and on a GPU behind kernels\n"
    "  --graph             time a round among 20 in a CUDA graph, which gpuring_enqueue\n"
    "                      or, with --method nccl, NCCL has filled\n"
    "  --kernel            compare MPI_Reduce_local with a copy, on rank 0\n"
    "  --blocks            time a launch with its wait, and gpuring's kernel on --max\n"
    "                      bytes by its number of thread blocks, on rank 0\n"
    "  --tune FILE         fit gpuring's cost model and the size up to which calls are\n"
    "                      short, measure its algorithms against the model's choice, and\n"
    "                      write an MCA parameter file\n"
    "  --force             let --tune overwrite that file\n"
    "  --nics COUNT        NICs per node, for --tune (default: 1)\n"
    "  --help, --version\n"
    "\n"
    "Example: mpirun --mca coll gpuring gpuring-bench --memory device --max 1g\n";

typedef enum {
    COLLECTIVES,
    MIN,
    MAX,
    FACTOR,
    MEMORY,
    METHOD,
    SECONDS,
    NICS,
    COLD,
    CSV,
    OVERLAP,
    GRAPH,
    KERNEL,
    BLOCKS,
    TUNE,
    FORCE,
    SHOW_HELP,
    SHOW_VERSION,
    OPTION_COUNT,
} option_t;

static const struct option options[OPTION_COUNT + 1] = {
    {"collectives", required_argument, NULL, COLLECTIVES},
    {"min", required_argument, NULL, MIN},
    {"max", required_argument, NULL, MAX},
    {"factor", required_argument, NULL, FACTOR},
    {"memory", required_argument, NULL, MEMORY},
    {"method", required_argument, NULL, METHOD},
    {"seconds", required_argument, NULL, SECONDS},
    {"nics", required_argument, NULL, NICS},
    {"cold", no_argument, NULL, COLD},
    {"csv", no_argument, NULL, CSV},
    {"overlap", no_argument, NULL, OVERLAP},
    {"graph", no_argument, NULL, GRAPH},
    {"kernel", no_argument, NULL, KERNEL},
    {"blocks", no_argument, NULL, BLOCKS},
    {"tune", required_argument, NULL, TUNE},
    {"force", no_argument, NULL, FORCE},
    {"help", no_argument, NULL, SHOW_HELP},
    {"version", no_argument, NULL, SHOW_VERSION},
};

const char *const memory_names[] = {"host", "device", "managed", NULL};
const char *const method_names[] = {"mpi", "staged", "nccl", NULL};

static bool refuse_subject(const char *name)
{
    string_t names = {"all"};
    for (const subject_t *subject = subjects; subject->name != NULL; subject++) {
        string_list(&names, subject->name);
    }
    return FAIL("\"%.64s\" is not one of: %s", name, names.text);
}

static bool add_subject(arguments_t *arguments, const subject_t *subject)
{
    if (arguments->subject_count == MOST_SUBJECTS) {
        return FAIL("give at most %d names", MOST_SUBJECTS);
    }
    if (arguments->overlap && subject->grain != 0) {
        return FAIL("%s has no nonblocking form, which --overlap needs", subject->name);
    }
    if (arguments->graph && (subject->grain != 0 || subject->has_no_data)) {
        return FAIL("%s cannot be part of a graph", subject->name);
    }
    arguments->subjects[arguments->subject_count++] = subject;
    return true;
}

static bool parse_subjects(char *text, arguments_t *arguments)
{
    const bool all = strcmp(text, "all") == 0;
    bool ok = true;
    for (const subject_t *subject = subjects; all && subject->name != NULL; subject++) {
        const bool is_left_out = subject->grain != 0 ||
                                 (arguments->graph && subject->has_no_data) ||
                                 (arguments->method == BY_NCCL && !nccl_serves(subject));
        ok &= is_left_out || add_subject(arguments, subject);
    }
    for (const char *name; !all && ok && (name = strsep(&text, ",")) != NULL;) {
        const subject_t *subject = subject_named(name);
        ok = subject == NULL ? refuse_subject(name)
             : arguments->method == BY_NCCL && !nccl_serves(subject)
                 ? FAIL("NCCL has no %s", name)
                 : add_subject(arguments, subject);
    }
    return ok;
}

/* MPI counts elements in an int. */
static bool parse_size(const char *text, size_t *bytes)
{
    return parse_bytes_within(text, sizeof(float), (size_t)4 << 30, bytes);
}

static bool interpret(option_t option, char *text, arguments_t *arguments)
{
    switch (option) {
    case COLLECTIVES:
        return parse_subjects(text, arguments);
    case MIN:
        return parse_size(text, &arguments->least_bytes) &&
               (arguments->least_bytes <= arguments->most_bytes || FAIL("it exceeds --max"));
    case MAX:
        return parse_size(text, &arguments->most_bytes);
    case FACTOR:
        return parse_integer(text, 2, 1024, &arguments->factor);
    case MEMORY:
        return parse_word(text, memory_names, &arguments->memory);
    case METHOD:
        return parse_word(text, method_names, &arguments->method) &&
               (arguments->method == BY_MPI || arguments->memory != IN_HOST ||
                FAIL("it needs --memory device or managed"));
    case SECONDS:
        return parse_positive(text, &arguments->budget);
    default:
        return parse_integer(text, 1, 64, &arguments->nics);
    }
}

bool parse_arguments(int count, char **words, arguments_t *arguments)
{
    const char *given[OPTION_COUNT] = {"allreduce,allgather,reduce_scatter,bcast,reduce",
                                       "8",
                                       "64m",
                                       "4",
                                       "host",
                                       "mpi",
                                       "0.1",
                                       "1"};
    if (!read_options(count, words, options, given, NULL, NULL)) {
        return false;
    }
    *arguments = (arguments_t){.answer = given[SHOW_HELP] != NULL ? usage
                                         : given[SHOW_VERSION] != NULL
                                             ? "gpuring-bench (gpuring) " GPURING_VERSION "\n"
                                             : NULL,
                               .csv = given[CSV] != NULL,
                               .overlap = given[OVERLAP] != NULL,
                               .graph = given[GRAPH] != NULL,
                               .kernel = given[KERNEL] != NULL,
                               .blocks = given[BLOCKS] != NULL,
                               .overwrites = given[FORCE] != NULL,
                               .tuning_file = given[TUNE]};

    /* Each is checked against those before it. */
    const option_t order[] = {MAX, MIN, FACTOR, MEMORY, METHOD, COLLECTIVES, SECONDS, NICS};
    for (const option_t *option = order; option < order + LENGTH(order); option++) {
        char *text = text_normalise(given[*option]);
        const bool ok = text != NULL && interpret(*option, text, arguments);
        free(text);
        if (!ok) {
            return FAIL("--%s \"%.64s\": %s", options[*option].name, given[*option], error_cause());
        }
    }
    if (given[COLD] != NULL) {
        arguments->budget = 0;
    }
    if (arguments->blocks && arguments->memory != IN_DEVICE) {
        return FAIL("--blocks needs --memory device");
    }
    if (arguments->graph && (arguments->memory == IN_HOST || arguments->method == BY_STAGING)) {
        return FAIL("--graph needs --memory device or managed, and --method mpi or nccl");
    }
    const int modes = arguments->overlap + arguments->kernel + arguments->blocks +
                      (given[TUNE] != NULL) + (arguments->method != BY_MPI || arguments->graph);
    return expect_no_more_arguments(count, words) &&
           (modes <= 1 || FAIL("--overlap, --kernel, --blocks, --tune and --method or --graph "
                               "exclude one another"));
}
