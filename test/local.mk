check_PROGRAMS =
check_LTLIBRARIES =

# Every test speaks TAP. Unit tests are programs; the others are scripts that start jobs.
TEST_EXTENSIONS = .sh
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/config/aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export CMOCKA_MESSAGE_OUTPUT=TAP MPIRUN='$(MPIRUN)' \
    TEST_BUILD='$(abs_top_builddir)' TEST_BIN='$(TEST_ROOT)$(bindir)' \
    TEST_INCLUDE='$(TEST_ROOT)$(includedir)' TEST_LIB='$(TEST_ROOT)$(libdir)' \
    TEST_MAN='$(TEST_ROOT)$(mandir)' \
    TEST_UCX='$(UCX_LIBDIR)' TEST_CUDA='$(CUDA_LIBDIR)' TEST_OMPI_VERSION='$(OMPI_VERSION)';

UNIT_TESTS = %D%/unit/schedules %D%/unit/model %D%/unit/topology %D%/unit/settings \
    %D%/unit/tiling %D%/unit/cycles %D%/unit/host_fold %D%/unit/nics %D%/unit/link \
    %D%/unit/board %D%/unit/cells %D%/unit/pool
MPI_TESTS = %D%/mpi/programs.sh %D%/mpi/matrix.sh %D%/mpi/hosts.sh %D%/mpi/usage.sh %D%/mpi/log.sh \
    %D%/mpi/manners.sh %D%/mpi/cuda_manners.sh %D%/mpi/neighbours.sh %D%/property/property.sh \
    %D%/property/soak.sh %D%/mpi/safety.sh %D%/mpi/costs.sh %D%/mpi/languages.sh %D%/half/half.sh \
    %D%/threads.sh %D%/tools.sh %D%/mpi/relay.sh %D%/mpi/one_launch.sh %D%/mpi/overlap.sh \
    %D%/mpi/irregular.sh %D%/mpi/arithmetic.sh %D%/mpi/containment.sh %D%/mpi/point_to_point.sh \
    %D%/mpi/machines.sh %D%/mpi/rounds.sh %D%/mpi/short_calls.sh %D%/mpi/host_programs.sh %D%/trace.sh %D%/tuning.sh
# The longest, unit/schedules, comes first, so that it does not run alone at the end.
TESTS = $(UNIT_TESTS) $(MPI_TESTS) %D%/device/device.sh %D%/device/sass.sh %D%/plan.sh \
    %D%/host_fold.sh %D%/layers.sh %D%/verdicts.sh %D%/sanitizers/planted.sh
EXTRA_DIST += %D%/device/sass.awk %D%/device/sass.sh %D%/confine %D%/layers.sh %D%/verdict.awk \
    %D%/verdicts.sh %D%/host_fold.sh %D%/quick.sh %D%/mpi/real16.f90 \
    %D%/made_up_traces.py %D%/format-1
EXTRA_DIST += %D%/fuzz %D%/mpi/counts.sh %D%/mpi/module.py %D%/mpi/module_streams.py %D%/site %D%/tap.sh %D%/testbed %D%/device/device.sh %D%/plan.sh $(MPI_TESTS)

# The other scripts cover all that quick.sh does, so make check leaves it out.
.PHONY: check-quick
check-quick:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='%D%/quick.sh $(UNIT_TESTS)'

check_PROGRAMS += $(UNIT_TESTS)
check_LTLIBRARIES += libunit.la
libunit_la_SOURCES = %D%/unit/unit.c %D%/unit/unit.h
libunit_la_LIBADD = libplan.la -lcmocka -lm
%C%_unit_schedules_SOURCES = %D%/unit/schedules.c %D%/unit/verifier.c %D%/unit/verifier.h
%C%_unit_schedules_LDADD = libunit.la
%C%_unit_model_LDADD = libunit.la
%C%_unit_topology_LDADD = libunit.la
%C%_unit_settings_LDADD = libunit.la
%C%_unit_tiling_LDADD = libunit.la
%C%_unit_cycles_LDADD = libunit.la
%C%_unit_host_fold_SOURCES = %D%/unit/host_fold.c %D%/oracle.c %D%/oracle.h
%C%_unit_host_fold_LDADD = libengine.la libunit.la
%C%_unit_nics_SOURCES = %D%/unit/nics.c tools/doctor/sysfs.c
%C%_unit_nics_LDADD = libengine.la libunit.la
%C%_unit_cells_LDADD = libengine.la libunit.la
%C%_unit_pool_LDADD = libengine.la libunit.la
%C%_unit_board_LDADD = libnode.la libunit.la
%C%_unit_link_LDADD = libengine.la libunit.la -lpthread

if HAVE_CUDA
include %D%/device/local.mk
endif
include %D%/mpi/local.mk
include %D%/half/local.mk
include %D%/sanitizers/local.mk

# Jobs use an installed tree, as users' jobs do.
TEST_ROOT = $(abs_top_builddir)/test/root
check_DATA = %D%/root.stamp
%D%/root.stamp: $(component_LTLIBRARIES) $(PROGRAMS) $(bin_SCRIPTS) \
    $(lib_LTLIBRARIES) $(public_HEADERS) $(man1_MANS) $(dist_module_DATA)
	$(AM_V_GEN)rm -rf '$(TEST_ROOT)' && \
	    $(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(TEST_ROOT)' >$@.log 2>&1 && mv $@.log $@

clean-local:
	rm -rf '$(TEST_ROOT)' %D%/root.stamp %D%/root.stamp.log
