#include "ompi/output.h"

#include "ompi/ompi.h"
#include "support/error.h"
#include "support/log.h"

static int stream = -1;
static int world_rank;

static void write_line(const char *line)
{
    opal_output(stream, "gpuring %d: %s", world_rank, line);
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
