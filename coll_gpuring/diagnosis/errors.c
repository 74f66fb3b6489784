#include "diagnosis/errors.h"

#include <inttypes.h>

#include "comm/context.h"
#include "support/error.h"

phrase_t describe_call(const char *name, uint64_t number)
{
    return number == 0 ? phrase_of("%s", name) : phrase_of("%s, call %" PRIu64, name, number);
}

void show_call(const char *topic, ompi_communicator_t *comm, const char *name, uint64_t number)
{
    help_show(HELP_ABOUT_CALL, topic, describe_call(name, number).text, comm->c_name,
              ompi_comm_rank(comm), own_node_name(), error_cause());
}

/* If that fails, the code is the class itself. */
static int error_code_with(const char *text)
{
    engine_lock();
    int *place = &gpuring.error_codes[gpuring.errors_reported++ % LENGTH(gpuring.error_codes)];
    if (*place == 0) {
        *place = error_code_create();
    }
    const int code = *place;
    const bool has_text = code != 0 && error_code_set_text(code, text);
    engine_unlock();
    return has_text ? code : MPI_ERR_OTHER;
}

int report_error(ompi_communicator_t *comm, const char *name, uint64_t number)
{
    show_call(HELP_CALL_FAILED, comm, name, number);
    phrase_t text = phrase_of("gpuring %s on %s: %s", describe_call(name, number).text,
                              comm->c_name, error_cause());
    text.text[MPI_MAX_ERROR_STRING - 1] = '\0';
    return error_code_with(text.text);
}

void stop_for_call(ompi_communicator_t *comm, const char *name, uint64_t number)
{
    show_call(HELP_CALL_STUCK, comm, name, number);
    stop_job();
}
