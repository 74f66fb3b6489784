#include "ompi/output.h"

#include <unistd.h>

#include "ompi/ompi.h"
#include "support/error.h"
#include "support/log.h"

static int stream = -1;
static int world_rank;
static _Thread_local bool bypasses_open_mpi;

static void write_line(const char *line)
{
    if (bypasses_open_mpi) {
        fprintf(stderr, "[%s:%05d] gpuring %d: %s\n", own_node_name(), (int)getpid(), world_rank,
                line);
    } else {
        opal_output(stream, "gpuring %d: %s", world_rank, line);
    }
}

void output_bypass_open_mpi(void)
{
    bypasses_open_mpi = true;
}

bool output_open(int verbosity)
{
    if (verbosity == 0) {
        return true;
    }
    stream = opal_output_open(NULL);
    if (stream < 0) {
        return FAIL("Open MPI has no output stream left for coll_gpuring_verbose");
    }
    world_rank = own_world_rank();
    log_connect(verbosity, write_line);
    return true;
}

void output_close(void)
{
    if (stream >= 0) {
        log_connect(0, NULL);
        opal_output_close(stream);
        stream = -1;
    }
}
