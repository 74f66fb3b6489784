#include "observe/counters.h"

#include <opal/mca/base/mca_base_pvar.h>

#include "state/lock.h"

typedef unsigned long long count_of_t; /* as MPI_T has it */

#define QUOTE_NAME(name, ...) #name,
static const char *const function_names[] = {"reduce_local", FOR_EACH_FUNCTION(QUOTE_NAME)};

/* The counters are not in the context, since a tool may read them before and after it exists. */
static struct {
    struct {
        count_of_t calls, bytes;
        double seconds;
    } functions[LENGTH(function_names)];
    count_of_t paths[PATH_BITS];
    count_of_t underlying_calls, overflow_tiles, resumed_launches;
} counters;

atomic_bool counters_are_read;

void counters_add(const call_record_t *call)
{
    const function_id_t id = call->function_id;
    counters.functions[id].calls++;
    counters.functions[id].bytes += call->bytes;
    counters.functions[id].seconds += call->seconds;
    for (int bit = 0; bit < PATH_BITS; bit++) {
        counters.paths[bit] += call->paths >> bit & 1;
    }
    counters.underlying_calls += call->is_underlying;
    counters.overflow_tiles += call->overflow_tiles;
    counters.resumed_launches += call->resumed_launches;
}

static int read_counter(const mca_base_pvar_t *variable, void *value, void *object)
{
    (void)object;
    _Static_assert(sizeof(count_of_t) == sizeof(double), "all variables have one size");
    engine_lock();
    memcpy(value, variable->ctx, sizeof(count_of_t));
    engine_unlock();
    return OMPI_SUCCESS;
}

static int on_event(mca_base_pvar_t *variable, mca_base_pvar_event_t event, void *object,
                    int *count)
{
    (void)variable, (void)object;
    if (event != MCA_BASE_PVAR_HANDLE_BIND) {
        return OMPI_SUCCESS;
    }
    *count = 1;
    counters_are_read = true;
    return OMPI_SUCCESS;
}

static bool add_variable(const mca_base_component_t *component, const char *subject,
                         const char *unit, const char *help, int class, void *counter)
{
    const mca_base_var_type_t type = class == MCA_BASE_PVAR_CLASS_TIMER
                                         ? MCA_BASE_VAR_TYPE_DOUBLE
                                         : MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG;
    return mca_base_component_pvar_register(
               component, string_of("%s_%s", subject, unit).text, help, OPAL_INFO_LVL_4, class,
               type, NULL, MCA_BASE_VAR_BIND_NO_OBJECT,
               MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS, read_counter, NULL,
               on_event, counter) >= 0;
}

bool counters_register(const mca_base_component_t *component)
{
    const int count = MCA_BASE_PVAR_CLASS_COUNTER;
    bool ok = true;
    for (int id = 0; id < LENGTH(function_names); id++) {
        const char *name = function_names[id];
        if (id != ID_barrier) {
            ok &= add_variable(component, name, "calls",
                               string_of("Calls of %s, in all its forms", name).text, count,
                               &counters.functions[id].calls);
            ok &= add_variable(component, name, "bytes", "Their payloads",
                               MCA_BASE_PVAR_CLASS_AGGREGATE, &counters.functions[id].bytes);
            ok &= add_variable(component, name, "seconds", "Their times, from start to completion",
                               MCA_BASE_PVAR_CLASS_TIMER, &counters.functions[id].seconds);
        }
    }
    for (int bit = 0; bit < PATH_BITS; bit++) {
        const string_t help = string_of("Calls with data on the path %s", path_names[bit]);
        ok &= add_variable(component, path_names[bit], "calls", help.text, count,
                           &counters.paths[bit]);
    }
    ok &= add_variable(component, "underlying", "calls",
                       "Calls that went to the underlying components", count,
                       &counters.underlying_calls);
    ok &= add_variable(component, "overflow", "tiles", "Tiles that lay outside the pools", count,
                       &counters.overflow_tiles);
    ok &= add_variable(component, "resumed", "launches",
                       "Launches of one_launch that had to be resumed", count,
                       &counters.resumed_launches);
    return ok;
}
