/* The settings, their defaults and their parser. Free of Open MPI, so that tools can share them. */
#ifndef GPURING_SETTINGS_H
#define GPURING_SETTINGS_H

#include "algorithms/selection.h"

typedef enum {
    ROUTE_AUTO,
    ROUTE_DEVICE,
    ROUTE_ALL
} route_setting_t;
typedef enum {
    REPORT_NONE,
    REPORT_FIRST_RANK,
    REPORT_EVERY_RANK
} report_setting_t;

typedef struct {
    bool enable;
    int priority;
    phrase_t exclude;
    int route;  /* route_setting_t */
    int report; /* report_setting_t */
    size_t small_bytes;
    rules_t rules;
    uint64_t pod; /* a hash of the label, or 0 for none */
    tuning_t tuning;
} settings_t;

typedef struct {
    const char *name; /* after "coll_gpuring_" */
    const char *default_text;
    bool (*parse)(char *text, void *value);
    size_t offset; /* of the value in settings_t */
    const char *help;
} setting_t;

#define SETTING_VARIABLE_PREFIX "OMPI_MCA_coll_gpuring_"

enum {
    SETTING_COUNT = 23
};

extern const setting_t setting_table[SETTING_COUNT];

const setting_t *setting_named(const char *name);
phrase_t setting_names(void);

/* Blank text means the default. On failure, the fault quotes the setting and says what is valid. */
bool setting_apply(const setting_t *setting, const char *text, settings_t *settings);

bool settings_reset(settings_t *settings);

#endif
