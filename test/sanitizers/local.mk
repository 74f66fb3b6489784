EXTRA_DIST += %D%/leaks.supp %D%/options.sh %D%/planted.sh %D%/races.supp

check_LTLIBRARIES += %D%/keep_loaded.la %D%/planted.la
%C%_keep_loaded_la_LDFLAGS = $(TEST_MODULE)
%C%_keep_loaded_la_LIBADD = -ldl

# The component's own objects, linked once more.
%C%_planted_la_LIBADD = $(component_la_OBJECTS) $(component_la_LIBADD)
EXTRA_%C%_planted_la_DEPENDENCIES = component.la
%C%_planted_la_LDFLAGS = $(component_la_LDFLAGS) $(TEST_MODULE) \
    -Wl,--wrap=operation_progress,--wrap=operation_start
