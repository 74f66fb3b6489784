#include "comm/hints.h"

#include <ctype.h>
#include <errno.h>

#include "comm/context.h"
#include "comm/state.h"
#include "support/error.h"

enum {
    LAST_SPECIAL_STREAM = 2, /* cudaStreamPerThread */
    LEAST_ADDRESS = 4096     /* the driver would crash on a smaller one, such as a stream's index */
};

/* Takes normalised text: a pointer as C prints it, or a number as Python does. */
static bool parse_stream(const char *text, program_stream_t *stream)
{
    *stream = PROGRAM_DEFAULT_STREAM;
    if (text[0] == '\0' || strcmp(text, "(nil)") == 0) {
        return true;
    }
    char *end;
    errno = 0;
    *stream = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 &&
           (*stream <= LAST_SPECIAL_STREAM || *stream >= LEAST_ADDRESS);
}

static void set_stream(hints_t *hints, const char *value)
{
    char *text = text_normalise(value);
    const bool is_valid = text != NULL && parse_stream(text, &hints->stream);
    snprintf(hints->bad_stream, sizeof hints->bad_stream, "%s", is_valid ? "" : value);
    free(text);
}

/* Returns what MPI_Comm_get_info is to show. */
static info_text_t on_stream(opal_infosubscriber_t *comm, info_text_t key, info_text_t value)
{
    (void)key;
    const bool is_given = value[0] != '\0';
    engine_lock();
    module_t *module = LIST_FIRST(&gpuring.modules);
    while (module != NULL && &module->comm->super != comm) {
        module = LIST_NEXT(module, link);
    }
    if (module != NULL) {
        set_stream(&module->hints, value);
    }
    engine_unlock();
    return is_given ? value : NULL;
}

bool hints_subscribe(ompi_communicator_t *comm)
{
    return info_subscribe(comm, "gpuring_stream", on_stream);
}

bool hints_stream(const hints_t *hints, program_stream_t *stream)
{
    *stream = hints->stream;
    return hints->bad_stream[0] == '\0' ||
           FAIL("the info key gpuring_stream is \"%s\", but must be a CUDA stream's handle, as "
                "\"%%p\" prints it or in decimal",
                hints->bad_stream);
}
