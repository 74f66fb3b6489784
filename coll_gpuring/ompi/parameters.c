#include "ompi/parameters.h"

#include <opal/util/keyval_parse.h>

#include "ompi/help.h"
#include "ompi/ompi.h"
#include "support/error.h"

/* All settings are registered as text, because Open MPI's own parsers accept "12abc" as 12. */
static char *texts[SETTING_COUNT];
static int indices[SETTING_COUNT];

static bool register_setting(const mca_base_component_t *component, int number)
{
    const setting_t *setting = &setting_table[number];
    const bool lists_algorithms = setting == setting_named("algorithm");
    char *help;
    if (asprintf(&help, "%s%s%s", setting->help, lists_algorithms ? " " : "",
                 lists_algorithms ? algorithm_names(SERVES_ALL).text : "") < 0) {
        return FAIL("out of host memory");
    }
    texts[number] = (char *)setting->default_text;
    const bool is_hidden = setting->level == 0;
    const mca_base_var_flag_t flags = is_hidden ? MCA_BASE_VAR_FLAG_INTERNAL : 0;
    const mca_base_var_info_lvl_t level =
        is_hidden ? OPAL_INFO_LVL_9 : OPAL_INFO_LVL_1 + setting->level - 1;
    if (component != NULL) {
        indices[number] = mca_base_component_var_register(
            component, setting->name, help, MCA_BASE_VAR_TYPE_STRING, NULL, 0, flags, level,
            MCA_BASE_VAR_SCOPE_READONLY, &texts[number]);
    } else {
        indices[number] = mca_base_var_register("ompi", "coll", "gpuring", setting->name, help,
                                                MCA_BASE_VAR_TYPE_STRING, NULL, 0, flags, level,
                                                MCA_BASE_VAR_SCOPE_READONLY, &texts[number]);
    }
    free(help);
    if (indices[number] < 0) {
        return FAIL("Open MPI could not register coll_gpuring_%s", setting->name);
    }
    return true;
}

bool parameters_register(const void *component)
{
    bool ok = true;
    for (int number = 0; ok && number < SETTING_COUNT; number++) {
        ok = register_setting(component, number);
    }
    return ok;
}

const char *parameter_text(const setting_t *setting)
{
    return texts[setting - setting_table];
}

bool parameter_apply(const setting_t *setting, settings_t *settings)
{
    if (setting_apply(setting, parameter_text(setting), settings)) {
        return true;
    }
    const char *file = NULL;
    (void)mca_base_var_get_value(indices[setting - setting_table], NULL, NULL, &file);
    return file != NULL ? FAIL("in %s, %s", file, error_cause()) : false;
}

/* Takes any name that seems meant for gpuring. Open MPI also knows each with "ompi_" before it. */
static void check_name(const char *name, const char *where)
{
    const char prefix[] = "coll_gpuring_";
    const char *full = strncmp(name, "ompi_", strlen("ompi_")) == 0 ? name + strlen("ompi_") : name;
    const bool is_known =
        strncmp(full, prefix, strlen(prefix)) == 0 && setting_named(full + strlen(prefix)) != NULL;
    if (!is_known && strcasestr(name, "gpuring") != NULL) {
        help_show(HELP_UNKNOWN_SETTING, name, where, setting_names().text);
    }
}

/* Some values rightly hold a setting: as an environment variable, in a path or in a comment. */
static void check_value(const char *name, const char *value, const char *where)
{
    const char *inner = strstr(value, "coll_gpuring_");
    if (inner == NULL || strchr(inner, '=') == NULL) {
        return;
    }
    if (strstr(value, "OMPI_MCA_") == NULL && inner < value + strcspn(value, "#/")) {
        help_show(HELP_JOINED_LINES, inner, name, where);
    }
}

/* From Open MPI 5 on, mpirun reads the usual files, and the ranks get their lines as variables. */
static void check_environment(void)
{
    const char prefix[] = "OMPI_MCA_";
    for (char **variable = environ; *variable != NULL; variable++) {
        if (strncmp(*variable, prefix, strlen(prefix)) == 0) {
            const char *entry = *variable + strlen(prefix);
            const size_t length = strcspn(entry, "=");
            const string_t name = string_of("%.*s", (int)length, entry);
            check_name(name.text, "");
            check_value(name.text, entry + length, "");
        }
    }
}

static const char *file_being_read; /* which Open MPI's parser does not pass on */

static void check_line(const char *name, const char *value)
{
    const int line = opal_util_keyval_parse_lineno;
    const string_t where = string_of("\nIt is in line %d of %s.", line, file_being_read);
    check_name(name, where.text);
    check_value(name, value != NULL ? value : "", where.text);
}

static void check_names_in(const char *file)
{
    file_being_read = file;
    (void)opal_util_keyval_parse(file, check_line);
}

/* What keeps Open MPI's parser from reading a file that begins like this, or NULL. */
static const char *flaw_of_encoding(const char *start, size_t bytes)
{
    if (memchr(start, '\0', bytes) != NULL) {
        return "is in UTF-16, or no text at all, so its settings are ignored";
    }
    if (bytes >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0) {
        return "begins with a byte-order mark, which causes the errors of the \"keyval parser\"";
    }
    if (memchr(start, '\r', bytes) != NULL && memchr(start, '\n', bytes) == NULL) {
        return "ends its lines with carriage returns alone, so its settings are misread";
    }
    return NULL;
}

static void check_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return; /* most of them are optional, and Open MPI complains of the others */
    }
    char start[4096];
    const char *flaw = flaw_of_encoding(start, fread(start, 1, sizeof start, file));
    (void)fclose(file);
    if (flaw != NULL) {
        help_show(HELP_BAD_FILE, path, flaw);
    } else {
        check_names_in(path);
    }
}

static void check_files(const char *parameter)
{
    const char **list = NULL;
    const int index = mca_base_var_find("opal", "mca", "base", parameter);
    if (index < 0 || mca_base_var_get_value(index, &list, NULL, NULL) != OPAL_SUCCESS ||
        list == NULL || *list == NULL) {
        return;
    }
    char **paths = opal_argv_split(*list, ',');
    for (char **path = paths; path != NULL && *path != NULL; path++) {
        check_file(*path);
    }
    opal_argv_free(paths);
}

void parameters_warn_of_mistakes(void)
{
    check_environment();
    check_files("envar_file_prefix");
    check_files("param_files");
    check_files("override_param_file");
}
