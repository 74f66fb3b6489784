MPI_TEST_CPPFLAGS = -D_GNU_SOURCE $(OMPI_CPPFLAGS)
MPI_TEST_LIBS = libharness.la $(OMPI_LIBS) -ldl -lm

check_PROGRAMS += %D%/arithmetic %D%/bits %D%/callbacks %D%/datatypes %D%/matrix %D%/mismatches %D%/operators \
    %D%/neighbours %D%/requests %D%/semantics %D%/stalls %D%/traffic %D%/overlap \
    %D%/thread_manners %D%/extensions %D%/irregular %D%/observed %D%/staged \
    %D%/leaks %D%/own_messages %D%/wrong_counts
if HAVE_CUDA
check_PROGRAMS += %D%/costs %D%/cuda_manners %D%/devices %D%/faults %D%/footprint \
    %D%/machines %D%/one_launch %D%/round_faults %D%/rounds %D%/streams
MPI_TEST_CPPFLAGS += $(CUDA_CPPFLAGS) -DWITH_CUDA
MPI_TEST_LIBS += $(DEVICE_TEST_DRIVER)
endif

check_LTLIBRARIES += libharness.la
libharness_la_SOURCES = %D%/harness.c %D%/harness.h %D%/sockets.c %D%/sockets.h %D%/trial.c \
    %D%/trial.h %D%/float_mode.c %D%/float_mode.h
libharness_la_CPPFLAGS = $(MPI_TEST_CPPFLAGS)

%C%_arithmetic_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -I$(top_srcdir)/lib
%C%_arithmetic_LDFLAGS = -no-install
%C%_arithmetic_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)
%C%_bits_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -I$(top_srcdir)/lib
%C%_bits_LDADD = $(lib_LTLIBRARIES) $(MPI_TEST_LIBS)
%C%_callbacks_CPPFLAGS = $(MPI_TEST_CPPFLAGS) $(OMPI_INTERNAL_CPPFLAGS) \
    -idirafter $(top_srcdir)/config/missing-headers
%C%_callbacks_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
%C%_callbacks_LDADD = $(MPI_TEST_LIBS)
%C%_extensions_SOURCES = %D%/extensions.c test/oracle.c test/oracle.h
%C%_extensions_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -I$(top_srcdir)/lib
%C%_extensions_LDFLAGS = -no-install
%C%_extensions_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)
%C%_irregular_CPPFLAGS = $(MPI_TEST_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_irregular_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
%C%_irregular_LDADD = $(MPI_TEST_LIBS)
%C%_faults_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_faults_LDADD = $(MPI_TEST_LIBS)
%C%_footprint_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_footprint_LDADD = $(MPI_TEST_LIBS)
%C%_mismatches_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_mismatches_LDADD = $(MPI_TEST_LIBS)
%C%_costs_CPPFLAGS = $(MPI_TEST_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_costs_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
%C%_costs_LDADD = $(MPI_TEST_LIBS)
%C%_cuda_manners_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_cuda_manners_LDADD = $(MPI_TEST_LIBS)
%C%_datatypes_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_datatypes_LDADD = $(MPI_TEST_LIBS)
%C%_devices_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_devices_LDADD = $(MPI_TEST_LIBS)
check_PROGRAMS += %D%/manners
%C%_manners_SOURCES = %D%/manners.c %D%/ucx_spy.c %D%/ucx_spy.h
%C%_manners_CPPFLAGS = $(MPI_TEST_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_manners_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
%C%_manners_LDADD = $(MPI_TEST_LIBS)
%C%_leaks_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_leaks_LDADD = $(MPI_TEST_LIBS)
%C%_own_messages_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_own_messages_LDADD = $(MPI_TEST_LIBS)
%C%_wrong_counts_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_wrong_counts_LDADD = $(MPI_TEST_LIBS)
%C%_machines_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_machines_LDADD = $(MPI_TEST_LIBS)
%C%_matrix_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_matrix_LDADD = $(MPI_TEST_LIBS)
%C%_neighbours_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_neighbours_LDADD = $(MPI_TEST_LIBS)
%C%_observed_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_observed_LDADD = $(MPI_TEST_LIBS)
%C%_one_launch_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_one_launch_LDADD = $(MPI_TEST_LIBS)
%C%_operators_SOURCES = %D%/operators.c test/oracle.c test/oracle.h
%C%_operators_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_operators_LDADD = $(MPI_TEST_LIBS)
%C%_overlap_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_overlap_LDADD = $(MPI_TEST_LIBS)
%C%_requests_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_requests_LDADD = $(MPI_TEST_LIBS)
%C%_round_faults_SOURCES = %D%/round_faults.c %D%/exercise.c %D%/exercise.h
%C%_round_faults_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -I$(top_srcdir)/lib
%C%_round_faults_LDFLAGS = -no-install
%C%_round_faults_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)
%C%_rounds_SOURCES = %D%/rounds.c %D%/exercise.c %D%/exercise.h
%C%_rounds_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -I$(top_srcdir)/lib
%C%_rounds_LDFLAGS = -no-install
%C%_rounds_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)
%C%_semantics_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_semantics_LDADD = $(MPI_TEST_LIBS)
check_PROGRAMS += %D%/short_bits %D%/short_calls %D%/short_mistakes %D%/short_resources
%C%_short_bits_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -I$(top_srcdir)/lib
%C%_short_bits_LDFLAGS = -no-install
%C%_short_bits_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)
%C%_short_calls_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_short_calls_LDADD = $(MPI_TEST_LIBS)
%C%_short_mistakes_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_short_mistakes_LDADD = $(MPI_TEST_LIBS)
%C%_short_resources_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_short_resources_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
%C%_short_resources_LDADD = $(MPI_TEST_LIBS)
%C%_staged_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_staged_LDADD = $(MPI_TEST_LIBS)
%C%_stalls_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_stalls_LDADD = $(MPI_TEST_LIBS)
%C%_streams_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_streams_LDADD = $(MPI_TEST_LIBS)
%C%_thread_manners_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_thread_manners_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
%C%_thread_manners_LDADD = $(MPI_TEST_LIBS)
%C%_traffic_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_traffic_LDADD = $(MPI_TEST_LIBS)

check_PROGRAMS += %D%/host_programs
%C%_host_programs_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_host_programs_LDADD = $(MPI_TEST_LIBS)
check_LTLIBRARIES += %D%/own_ucx.la
%C%_own_ucx_la_LDFLAGS = $(TEST_MODULE)

include test/property/local.mk

check_LTLIBRARIES += %D%/another_release.la %D%/handicap.la %D%/nccl.la
%C%_handicap_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
%C%_handicap_la_LIBADD = libsupport.la
%C%_handicap_la_LDFLAGS = $(TEST_MODULE)
%C%_another_release_la_LDFLAGS = $(TEST_MODULE)
%C%_nccl_la_CPPFLAGS = $(OMPI_CPPFLAGS)
%C%_nccl_la_LDFLAGS = $(TEST_MODULE)
TEST_MODULE = -module -avoid-version -rpath /nowhere

# The component's objects, linked as a distribution would.
check_LTLIBRARIES += %D%/hardened.la
%C%_hardened_la_SOURCES =
%C%_hardened_la_LDFLAGS = $(TEST_MODULE) $(UCX_RUNPATH) -Wl,-z,relro,-z,now
%C%_hardened_la_LIBADD = $(component_la_OBJECTS) $(component_la_LIBADD)
EXTRA_%C%_hardened_la_DEPENDENCIES = component.la

if HAVE_NVTX
check_LTLIBRARIES += %D%/profiler.la
%C%_profiler_la_CPPFLAGS = $(CUDA_CPPFLAGS)
%C%_profiler_la_LDFLAGS = $(TEST_MODULE)
endif
