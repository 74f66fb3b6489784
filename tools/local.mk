noinst_LTLIBRARIES += libplan.la
libplan_la_SOURCES = %D%/plan/counts.c %D%/plan/counts.h \
    %D%/plan/layout.c %D%/plan/layout.h %D%/plan/simulation.c %D%/plan/simulation.h
libplan_la_LIBADD = liblayout.la libalgorithms.la

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = %D%/common/component.h \
    %D%/common/device.c %D%/common/device.h %D%/common/options.c %D%/common/options.h
libtools_la_LIBADD = -ldl

bin_PROGRAMS = %D%/gpuring-bench %D%/gpuring-doctor %D%/gpuring-plan
%C%_gpuring_doctor_SOURCES = %D%/doctor/checks.c %D%/doctor/checks.h %D%/doctor/main.c \
    %D%/doctor/probe.c %D%/doctor/probe.h \
    %D%/doctor/seats.c %D%/doctor/seats.h %D%/doctor/sysfs.c %D%/doctor/sysfs.h \
    %D%/doctor/traffic.c %D%/doctor/traffic.h %D%/doctor/verdicts.c %D%/doctor/verdicts.h \
    coll_gpuring/transport/nics.c
%C%_gpuring_doctor_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
%C%_gpuring_doctor_LDADD = libtools.la libsupport.la $(OMPI_LIBS)

%C%_gpuring_bench_SOURCES = %D%/bench/arguments.c %D%/bench/arguments.h %D%/bench/main.c \
    %D%/bench/contest.c %D%/bench/contest.h %D%/bench/crossover.c %D%/bench/crossover.h \
    %D%/bench/origin.c %D%/bench/origin.h %D%/bench/payload.h \
    %D%/bench/nccl.c %D%/bench/nccl.h %D%/bench/subjects.c %D%/bench/subjects.h %D%/bench/timing.c \
    %D%/bench/timing.h %D%/bench/trial.c %D%/bench/trial.h %D%/bench/tuning.c %D%/bench/tuning.h \
    %D%/bench/replay.c %D%/bench/replay.h %D%/bench/workload.c %D%/bench/workload.h
%C%_gpuring_bench_CPPFLAGS = $(INSIDE_OMPI_CPPFLAGS)
%C%_gpuring_bench_LDADD = libtools.la libalgorithms.la $(OMPI_LIBS) -lm
if HAVE_CUDA
%C%_gpuring_bench_CPPFLAGS += -DWITH_CUDA
%C%_gpuring_bench_LDADD += libkernels.la
endif

%C%_gpuring_plan_SOURCES = %D%/plan/arguments.c %D%/plan/arguments.h %D%/plan/listing.c \
    %D%/plan/job_settings.c %D%/plan/job_settings.h \
    %D%/plan/main.c %D%/plan/output.h %D%/plan/route.c %D%/plan/route.h %D%/plan/table.c \
    %D%/plan/timeline.c
%C%_gpuring_plan_CPPFLAGS = $(INSIDE_OMPI_CPPFLAGS)
%C%_gpuring_plan_LDADD = libtools.la libparameters.la libplan.la libnode.la $(OMPI_COMPONENT_LIBS) -lm

bin_SCRIPTS = %D%/gpuring-env
EXTRA_DIST += %D%/gpuring-env.in
CLEANFILES += %D%/gpuring-env

%D%/gpuring-env: %D%/gpuring-env.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    sed -e "s|@bin_to_home[@]|$$(realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')|" \
	        -e 's|@version[@]|$(VERSION)|' $< >$@ && chmod +x $@

man1_MANS = %D%/gpuring-bench.1 %D%/gpuring-doctor.1 %D%/gpuring-env.1 %D%/gpuring-plan.1

# One executable file, which finds its modules wherever it is moved.
REPORT_MODULES = %D%/report/__main__.py %D%/report/advice.py %D%/report/analysis.py \
    %D%/report/comparison.py %D%/report/costs.py %D%/report/document.py %D%/report/formats.py \
    %D%/report/lateness.py %D%/report/page.py %D%/report/tables.py %D%/report/traces.py
EXTRA_DIST += $(REPORT_MODULES)
if HAVE_PYTHON
bin_SCRIPTS += %D%/gpuring-report
man1_MANS += %D%/gpuring-report.1
CLEANFILES += %D%/gpuring-report
%D%/gpuring-report: $(REPORT_MODULES) Makefile
	$(AM_V_GEN)rm -rf $@.d && $(MKDIR_P) $@.d && for file in $(filter %.py,$^); do \
	    sed 's|@version[@]|$(VERSION)|' $$file >$@.d/$${file##*/} || exit; done && \
	    $(PYTHON) -m zipapp $@.d -p '/usr/bin/env python3' -o $@ && rm -r $@.d
endif

%D%/gpuring-report.1: purpose = show where the time of a traced job went
%D%/gpuring-bench.1: purpose = measure MPI collectives
%D%/gpuring-doctor.1: purpose = check an installation of gpuring
%D%/gpuring-env.1: purpose = make gpuring available to Open MPI
%D%/gpuring-plan.1: purpose = show what gpuring would do for a call
$(man1_MANS): %.1: % %D%/manual.awk
	$(AM_V_GEN)./$< --help >$@.txt && $(AWK) -v name=$(<F) -v version=$(VERSION) \
	    -v purpose='$(purpose)' -f $(top_srcdir)/%D%/manual.awk $@.txt >$@ && rm $@.txt

modulefiledir = $(datadir)/modulefiles
modulefile_DATA = %D%/modulefiles/gpuring
%D%/modulefiles/gpuring: %D%/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    sed -e 's|@pkglibdir[@]|$(pkglibdir)|' -e 's|@bindir[@]|$(bindir)|' -e 's|@mandir[@]|$(mandir)|' \
	        -e 's|@libdir[@]|$(libdir)|' -e 's|@version[@]|$(VERSION)|' -e 's|@ompi_version[@]|$(OMPI_VERSION)|' $< >$@

EXTRA_DIST += %D%/manual.awk %D%/modulefile.in
CLEANFILES += $(man1_MANS) $(modulefile_DATA)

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
	rm -rf "$(DESTDIR)$(moduledir)/__pycache__"
	for name in $(UCX_LINKS); do rm -f "$(DESTDIR)$(pkglibdir)/ucx/$$name"; done
	for folder in "$(pkglibdir)/ucx" "$(pkglibdir)/sim" "$(moduledir)" "$(pkglibdir)/python" "$(pkglibdir)" "$(docdir)/images" \
	    "$(docdir)/jobs" "$(docdir)"; do rmdir "$(DESTDIR)$$folder" 2>/dev/null || :; done
