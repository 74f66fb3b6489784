#include "errors/display.h"

#include <inttypes.h>

#include "state/context.h"
#include "support/error.h"

string_t describe_call(const call_t *call)
{
    if (call->number == 0) {
        return string_of("%s", call_name(call));
    }
    return string_of("%s, call %" PRIu64, call_name(call), call->number);
}

void show_error(const char *topic, ompi_communicator_t *comm, const char *activity)
{
    help_show(HELP_ABOUT_CALL, topic, activity, comm->c_name, ompi_comm_rank(comm), own_node_name(),
              error_cause());
}

/* MPI_ERR_OTHER itself if Open MPI has no code left. */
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

int report_error_in(ompi_communicator_t *comm, const char *activity)
{
    show_error(HELP_CALL_FAILED, comm, activity);
    string_t text = string_of("gpuring %s on %s: %s", activity, comm->c_name, error_cause());
    text.text[MPI_MAX_ERROR_STRING - 1] = '\0';
    return error_code_with(text.text);
}

int report_error(const call_t *call)
{
    return report_error_in(call->comm, describe_call(call).text);
}

void stop_for_call(const call_t *call)
{
    show_error(HELP_CALL_STUCK, call->comm, describe_call(call).text);
    stop_job();
}
