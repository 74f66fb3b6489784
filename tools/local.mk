noinst_LTLIBRARIES += libplan.la
libplan_la_SOURCES = %D%/plan/layout.c %D%/plan/layout.h %D%/plan/simulation.c %D%/plan/simulation.h
libplan_la_LIBADD = libalgorithms.la

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = %D%/common/device.c %D%/common/device.h %D%/common/options.c %D%/common/options.h
libtools_la_LIBADD = -ldl

bin_PROGRAMS = %D%/gpuring-bench %D%/gpuring-plan
%C%_gpuring_bench_SOURCES = %D%/bench/arguments.c %D%/bench/arguments.h %D%/bench/main.c \
    %D%/bench/nccl.c %D%/bench/nccl.h %D%/bench/subjects.c %D%/bench/subjects.h %D%/bench/timing.c \
    %D%/bench/timing.h %D%/bench/trial.c %D%/bench/trial.h %D%/bench/tuning.c %D%/bench/tuning.h
%C%_gpuring_bench_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
%C%_gpuring_bench_LDADD = libtools.la libalgorithms.la $(OMPI_LIBS)

%C%_gpuring_plan_SOURCES = %D%/plan/arguments.c %D%/plan/arguments.h %D%/plan/listing.c \
    %D%/plan/main.c %D%/plan/output.h %D%/plan/table.c %D%/plan/timeline.c
%C%_gpuring_plan_LDADD = libtools.la libplan.la -lm

bin_SCRIPTS = %D%/gpuring-env
EXTRA_DIST += %D%/gpuring-env.in
CLEANFILES += %D%/gpuring-env

%D%/gpuring-env: %D%/gpuring-env.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    sed -e "s|@bin_to_home[@]|$$(realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')|" \
	        -e 's|@version[@]|$(VERSION)|' $< >$@ && chmod +x $@

# gpuring-env puts links to UCX on LD_LIBRARY_PATH, and not UCX's own folder, which may hold another
# libmpi. An rpath would not do: it is ignored once pml/ucx has loaded the system's UCX.
UCX_LINKS = libucm.so.0 libucp.so.0 libucs.so.0 libuct.so.0 ucx

install-data-hook:
	rm -f "$(DESTDIR)$(pkglibdir)/component.la" "$(DESTDIR)$(pkglibdir)/mca_coll_gpuring.la"
	test -z "$(UCX_LIBDIR)" || { \
	    $(MKDIR_P) "$(DESTDIR)$(pkglibdir)/ucx" && for name in $(UCX_LINKS); do \
	        ln -sfn "$(UCX_LIBDIR)/$$name" "$(DESTDIR)$(pkglibdir)/ucx/$$name" || exit; \
	    done; }

uninstall-hook:
	rm -f "$(DESTDIR)$(pkglibdir)/component.so" "$(DESTDIR)$(pkglibdir)/mca_coll_gpuring.so"
	for name in $(UCX_LINKS); do rm -f "$(DESTDIR)$(pkglibdir)/ucx/$$name"; done
