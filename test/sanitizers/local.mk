EXTRA_DIST += %D%/leaks.supp %D%/options.sh %D%/planted.sh %D%/races.supp

check_LTLIBRARIES += %D%/preload.la %D%/planted.la
%C%_preload_la_SOURCES = %D%/foreign_strings.c %D%/keep_loaded.c
%C%_preload_la_LDFLAGS = $(TEST_MODULE)
%C%_preload_la_LIBADD = -ldl

# The component's own objects, linked once more.
%C%_planted_la_LIBADD = $(component_la_OBJECTS) $(component_la_LIBADD)
EXTRA_%C%_planted_la_DEPENDENCIES = component.la
%C%_planted_la_LDFLAGS = $(component_la_LDFLAGS) $(TEST_MODULE) \
    -Wl,--wrap=operation_progress,--wrap=operation_start
