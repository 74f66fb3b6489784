# One program, which reaches libgpuring in the three ways that programs do.
check_PROGRAMS += %D%/linked %D%/not_pie %D%/loaded
HALF_TEST_SOURCES = %D%/half.c test/oracle.c test/oracle.h

%C%_linked_SOURCES = $(HALF_TEST_SOURCES)
%C%_linked_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_linked_LDFLAGS = -no-install
%C%_linked_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)

%C%_not_pie_SOURCES = $(HALF_TEST_SOURCES)
%C%_not_pie_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_not_pie_CFLAGS = $(AM_CFLAGS) -fno-pie
%C%_not_pie_LDFLAGS = -no-install -no-pie
%C%_not_pie_LDADD = lib/libgpuring.la $(MPI_TEST_LIBS)

%C%_loaded_SOURCES = $(HALF_TEST_SOURCES)
%C%_loaded_CPPFLAGS = $(MPI_TEST_CPPFLAGS) -DLOAD_LIBRARY
%C%_loaded_LDADD = $(MPI_TEST_LIBS)

# The -rpath makes libtool build a shared library although it is not installed.
check_PROGRAMS += %D%/other_abi
%C%_other_abi_LDADD = -ldl
check_LTLIBRARIES += %D%/other_mpi.la
%C%_other_mpi_la_SOURCES = %D%/other_mpi.c %D%/other_mpi.h
%C%_other_mpi_la_LDFLAGS = -module -avoid-version -rpath $(libdir)
