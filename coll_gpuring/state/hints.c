#include "state/hints.h"

#include <ctype.h>
#include <errno.h>

#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"

static const char stream_key[] = "gpuring_stream";
static const char algorithm_key[] = "gpuring_algorithm";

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
           program_stream_is_plausible(*stream);
}

static void set_stream(hints_t *hints, const char *value)
{
    hints->stream = PROGRAM_DEFAULT_STREAM;
    hints->bad_stream[0] = '\0';
    if (value[0] == '\0') {
        return;
    }
    char *text = text_normalise(value);
    if (text == NULL || !parse_stream(text, &hints->stream)) {
        snprintf(hints->bad_stream, sizeof hints->bad_stream, "%s", value);
    }
    free(text);
}

typedef struct hinted_rules {
    struct hinted_rules *next;
    bool are_valid;
    string_t text, complaint;
    rules_t rules;
} hinted_rules_t;

static hinted_rules_t *parse_rules(const char *value)
{
    hinted_rules_t *parsed = allocate(1, sizeof *parsed);
    char *text = text_normalise(value);
    if (parsed != NULL) {
        parsed->text = string_of("%s", value);
        parsed->are_valid = text != NULL && rules_parse(text, &parsed->rules);
        parsed->complaint = string_of("%s", parsed->are_valid ? "" : error_cause());
    }
    free(text);
    return parsed;
}

static void set_rules(hints_t *hints, const char *value)
{
    hints->rules = hints->all_rules;
    hints->has_lost_rules = false;
    while (hints->rules != NULL && strcmp(hints->rules->text.text, value) != 0) {
        hints->rules = hints->rules->next;
    }
    if (hints->rules != NULL || value[0] == '\0') {
        return;
    }
    hints->rules = parse_rules(value);
    hints->has_lost_rules = hints->rules == NULL;
    if (hints->rules != NULL) {
        hints->rules->next = hints->all_rules;
        hints->all_rules = hints->rules;
    }
}

/* Returns what MPI_Comm_get_info is to show. */
static info_text_t on_key(opal_infosubscriber_t *comm, info_text_t key, info_text_t value)
{
    engine_lock();
    module_t *module =
        module_of((ompi_communicator_t *)comm); /* which begins with its subscriber */
    if (module != NULL && strcmp(key, stream_key) == 0) {
        set_stream(&module->hints, value);
    } else if (module != NULL) {
        set_rules(&module->hints, value);
        module->rules_version++;
    }
    engine_unlock();
    return value[0] != '\0' ? value : NULL;
}

bool hints_subscribe(ompi_communicator_t *comm)
{
    return info_subscribe(comm, stream_key, on_key) && info_subscribe(comm, algorithm_key, on_key);
}

const rules_t *hints_rules(const hints_t *hints)
{
    if (hints->has_lost_rules) {
        error_set("out of host memory for the info key %s", algorithm_key);
        return NULL;
    }
    if (hints->rules != NULL && !hints->rules->are_valid) {
        error_set("the info key %s is \"%s\": %s", algorithm_key, hints->rules->text.text,
                  hints->rules->complaint.text);
        return NULL;
    }
    return hints->rules != NULL ? &hints->rules->rules : &settings.rules;
}

void hints_release(hints_t *hints)
{
    for (hinted_rules_t *next; hints->all_rules != NULL; hints->all_rules = next) {
        next = hints->all_rules->next;
        free(hints->all_rules);
    }
    hints->rules = NULL;
}

bool hints_stream(const hints_t *hints, program_stream_t *stream)
{
    *stream = hints->stream;
    if (hints->bad_stream[0] != '\0') {
        return FAIL("the info key gpuring_stream is \"%s\", but must be a CUDA stream's handle, as "
                    "\"%%p\" prints it or in decimal",
                    hints->bad_stream);
    }
    return true;
}
