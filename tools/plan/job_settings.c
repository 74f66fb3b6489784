#include "job_settings.h"

#include <errno.h>
#include <opal/constants.h>
#include <opal/mca/base/mca_base_var.h>
#include <opal/runtime/opal.h>
#include <opal_config.h>

#include "ompi/parameters.h"
#include "support/error.h"

/* As mpirun --tune does. Open MPI would look for a relative path in its own folder first. */
static bool name_tuning_file(const char *file)
{
    char *path = realpath(file, NULL);
    const bool is_named =
        (path != NULL && setenv("OMPI_MCA_mca_base_envar_file_prefix", path, true) == 0) ||
        FAIL("--tune \"%s\": %s", file, strerror(errno));
    const bool is_one = !is_named || strchr(path, ',') == NULL ||
                        FAIL("--tune \"%s\": Open MPI would cut this path at its comma", path);
    free(path);
    return is_named && is_one;
}

bool read_job_settings(const char *tuning_file, settings_t *settings)
{
    if (tuning_file != NULL && !name_tuning_file(tuning_file)) {
        return false;
    }
    if (opal_init_util(&(int){0}, &(char **){NULL}) != OPAL_SUCCESS) {
        return FAIL("Open MPI could not read its parameters");
    }
    bool ok = parameters_register(NULL);
    parameters_warn_of_mistakes();
    for (int i = 0; ok && i < SETTING_COUNT; i++) {
        ok = parameter_apply(&setting_table[i], settings);
    }
    (void)opal_finalize_util(); /* the settings stand */
    return ok;
}
