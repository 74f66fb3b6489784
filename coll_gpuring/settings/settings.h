/* The settings, their defaults and their parser. Free of Open MPI, so that tools can share them. */
#ifndef GPURING_SETTINGS_SETTINGS_H
#define GPURING_SETTINGS_SETTINGS_H

#include "algorithms/select/selection.h"

typedef enum {
    ROUTE_AUTO,
    ROUTE_DEVICE,
    ROUTE_ALL,
    ROUTE_NONE
} route_setting_t;
typedef enum {
    TRANSPORT_AUTO,
    TRANSPORT_UCX,
    TRANSPORT_PML
} transport_setting_t;
typedef enum {
    THREAD_OFF,
    THREAD_ON,
    THREAD_AUTO
} thread_setting_t;
typedef enum {
    REPORT_NONE,
    REPORT_FIRST_RANK,
    REPORT_EVERY_RANK
} report_setting_t;

enum {
    SETTING_COUNT = 41
};

/* A hash of each value that all ranks must share. */
typedef struct {
    uint16_t of[SETTING_COUNT];
} fingerprints_t;

typedef struct {
    bool enable;
    int priority;
    string_t exclude;
    string_t trace;      /* a directory, or empty */
    size_t trace_bytes;  /* of a rank's file; 0 for no limit */
    int route;           /* route_setting_t */
    int transport;       /* transport_setting_t */
    int report;          /* report_setting_t */
    int progress_thread; /* thread_setting_t */
    int verbose;         /* verbosity_t, or more */
    size_t small_bytes, shared_bytes;
    rules_t rules;
    uint64_t pod; /* a hash of the label, or 0 for none */
    bool check, reproducible, strict, tcp_as_rdma;
    double watchdog, timeout; /* seconds; 0 for never */
    int max_blocks, spin_us, epochs;
    tuning_t tuning;
    fingerprints_t fingerprints;
} settings_t;

/* What a setting's text may be. */
typedef struct {
    enum {
        SYNTAX_SWITCH,         /* a bool */
        SYNTAX_SWITCH_OR_WORD, /* an int: 0, 1, or 2 for the word */
        SYNTAX_WORDS,          /* an int: the index of one of the words */
        SYNTAX_INTEGER,        /* an int */
        SYNTAX_BYTES,          /* a size_t */
        SYNTAX_NUMBER,         /* a positive double */
        SYNTAX_RULES,
        SYNTAX_LABEL,
        SYNTAX_COMPONENTS,
        SYNTAX_PATH
    } kind;
    size_t least, most;
    const char *words[5]; /* a numeric setting may have one, which stands for 0 */
} syntax_t;

typedef struct {
    const char *name; /* after "coll_gpuring_" */
    int level;        /* Open MPI's info level, from 1 to 9; 0 for one that only tests use */
    const char *default_text;
    syntax_t syntax;
    size_t offset;       /* of the value in settings_t */
    size_t shared_bytes; /* its size, or 0 if ranks may differ in it */
    const char *help;
} setting_t;

extern const setting_t setting_table[SETTING_COUNT];

const setting_t *setting_named(const char *name);
string_t setting_names(void);

/* Blank text means the default. Quotes around it, and a comment after it, do not count. On failure,
 * the error quotes the setting and says what is valid. */
bool setting_apply(const setting_t *setting, const char *text, settings_t *settings);

bool settings_reset(settings_t *settings);

/* The full names of the settings that differ. */
string_t fingerprints_compare(const fingerprints_t *a, const fingerprints_t *b);

#endif
