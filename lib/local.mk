# It includes and links no MPI, so one build serves them all.
lib_LTLIBRARIES = %D%/libgpuring.la
%C%_libgpuring_la_SOURCES = %D%/alltoallvc.c %D%/average.c %D%/running_mpi.c %D%/running_mpi.h \
    %D%/datatype.c %D%/datatype.h %D%/enqueue.c %D%/half.c \
    coll_gpuring/engine/host_fold.c coll_gpuring/support/symbols.c
%C%_libgpuring_la_CFLAGS = $(AM_CFLAGS) -fopenmp-simd
%C%_libgpuring_la_LDFLAGS = -version-info 2:0:2 -Wl,-z,defs
%C%_libgpuring_la_LIBADD = -ldl -lm

publicdir = $(includedir)
public_HEADERS = %D%/gpuring.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = %D%/gpuring.pc
