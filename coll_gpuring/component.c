/* The MCA component: registers the settings, decides whether gpuring takes part, and tears down. */
#include "coll_gpuring.h"
#include "cuda/ordinary.h"
#include "observe/counters.h"
#include "observe/report.h"
#include "observe/trace.h"
#include "ompi/help.h"
#include "ompi/output.h"
#include "ompi/parameters.h"
#include "ompi/private_comm.h"
#include "ompi/selection.h"
#include "progress/request.h"
#include "progress/thread.h"
#include "progress/watchdog.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "support/float_mode.h"
#include "support/launch.h"
#include "support/log.h"
#include "support/recycling.h"
#include "version.h"
#include "wireup/linger.h"

/* For loader.c. */
__attribute__((visibility("default"))) extern const coll_component_t gpuring_component;
__attribute__((visibility("default"))) const size_t gpuring_component_bytes =
    sizeof(coll_component_t);

static bool named_in_selection, takes_part;

static bool apply(const setting_t *setting)
{
    return parameter_apply(setting, &settings);
}

/* In the default rounding mode, so that all ranks read the same numbers. */
static bool apply_all_settings(void)
{
    const fenv_t programs = float_environment_enter_default();
    bool ok = true;
    for (int i = 0; ok && i < SETTING_COUNT; i++) {
        ok = apply(&setting_table[i]);
    }
    float_environment_restore(programs);
    return ok;
}

static int component_register(void)
{
    if (!parameters_register(&gpuring_component.collm_version) ||
        !counters_register(&gpuring_component.collm_version)) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    /* A malformed list is reported later, with the others: this function also runs in ompi_info. */
    const bool excludes = apply(setting_named("exclude"));
    return load_underlying_components(excludes ? settings.exclude.text : "", &named_in_selection);
}

#define REFUSE(...) (let_first_rank_speak(), help_show(__VA_ARGS__), stop_job())

static void log_version_and_settings(void)
{
    LOG(VERBOSE_START, "version %s, for Open MPI %s", GPURING_VERSION, GPURING_OMPI_VERSION);
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *text = parameter_text(&setting_table[i]);
        if (text != NULL && strcmp(text, setting_table[i].default_text) != 0) {
            LOG(VERBOSE_START, "coll_gpuring_%s=%s", setting_table[i].name, text);
        }
    }
}

static int component_init_query(bool progress_threads, bool mpi_threads)
{
    (void)progress_threads, (void)mpi_threads;
    if (takes_part) {
        return OMPI_SUCCESS; /* Open MPI's walk has met it again, at the end of the list */
    }
    if (!apply(setting_named("enable"))) {
        REFUSE(HELP_BAD_SETTING, error_cause());
    }
    if (!named_in_selection && !settings.enable) {
        return OMPI_ERR_NOT_AVAILABLE;
    }
    if (class_of_another_size() != NULL) {
        REFUSE(HELP_ANOTHER_BUILD, class_of_another_size());
    }
    if (own_world_rank() == 0) {
        parameters_warn_of_mistakes();
    }
    if (!apply_all_settings()) {
        REFUSE(HELP_BAD_SETTING, error_cause());
    }
    if (settings.reproducible && fault_tolerance_is_on()) {
        REFUSE(HELP_BAD_SETTING, "coll_gpuring_reproducible needs gpuring's schedules, which "
                                 "cannot run with fault tolerance");
    }
    if (settings.reproducible && settings.route == ROUTE_NONE) {
        REFUSE(
            HELP_BAD_SETTING,
            "coll_gpuring_reproducible needs gpuring's schedules, and coll_gpuring_route is none");
    }
    if (!private_comms_suit_pml() || !output_open(settings.verbose)) {
        REFUSE(HELP_BAD_SETTING, error_cause());
    }
    log_version_and_settings();
    ordinary_memory_find();
    context_open();
    ranges_open();
    trace_open();
    takes_part = true;
    move_component_last(&gpuring_component.collm_version);
    return opal_progress_register_lp(watchdog_poll);
}

/* Open MPI closes a component that has declined, too. */
static int component_close(void)
{
    if (takes_part) {
        progress_thread_stop();
        report_print();
        trace_close();
        opal_progress_unregister(watchdog_poll);
        requests_stop();
        linger_end();
        const float_mode_t programs = float_mode_enter_default();
        modules_disconnect();
        context_close();
        float_mode_restore(programs);
        recycling_release();
        output_close();
    }
    takes_part = false;
    return OMPI_SUCCESS;
}

const coll_component_t gpuring_component = {
    .collm_version =
        {
            COLL_COMPONENT_VERSION,
            .mca_component_name = "gpuring",
            MCA_BASE_MAKE_VERSION(component, GPURING_MAJOR, GPURING_MINOR, GPURING_PATCH),
            .mca_close_component = component_close,
            .mca_register_component_params = component_register,
        },
    .collm_init_query = component_init_query,
    .collm_comm_query = module_query,
};
