include %D%/cuda/local.mk

# Plain C, shared by the component, the tools and the unit tests.
noinst_LTLIBRARIES += libalgorithms.la
libalgorithms_la_SOURCES = %D%/settings.c %D%/settings.h \
    %D%/support/array.h %D%/support/clock.h %D%/support/fault.c %D%/support/fault.h \
    %D%/support/text.c %D%/support/text.h
include %D%/algorithms/local.mk

noinst_LTLIBRARIES += libengine.la
libengine_la_SOURCES = \
    %D%/engine/execution.c %D%/engine/execution.h %D%/engine/halves.c %D%/engine/halves.h \
    %D%/engine/host_fold.c \
    %D%/engine/host_fold.h %D%/engine/job.h %D%/engine/mapping.c %D%/engine/mapping.h \
    %D%/engine/offers.c %D%/engine/offers.h \
    %D%/engine/placement.c %D%/engine/site.c %D%/engine/site.h %D%/engine/tile.c \
    %D%/engine/tile.h %D%/engine/worker.c %D%/engine/worker.h
libengine_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
libengine_la_CFLAGS = $(AM_CFLAGS) -fopenmp-simd
libengine_la_LIBADD = libgpu.la $(UCX_LIBS)

# Not Open MPI's own folder: gpuring-env adds this one to the component path.
componentdir = $(pkglibdir)
component_LTLIBRARIES = mca_coll_gpuring.la
dist_component_DATA = %D%/help-mpi-coll-gpuring.txt
mca_coll_gpuring_la_SOURCES = \
    %D%/argument.c %D%/argument.h %D%/call.h %D%/collectives.c %D%/collectives.h %D%/component.c \
    %D%/component.h %D%/dispatch.c %D%/dispatch.h %D%/forwarded.c %D%/forwarded.h \
    %D%/functions.h %D%/help.c %D%/help.h %D%/local.c %D%/local.h %D%/meaning.c %D%/meaning.h \
    %D%/module.c %D%/module.h %D%/ompi.h %D%/operation.c %D%/operation.h %D%/packing.c \
    %D%/packing.h %D%/progress.c %D%/progress.h %D%/reductions.c %D%/reductions.h %D%/report.c \
    %D%/report.h %D%/request.c %D%/request.h %D%/route.h %D%/scheduled.c %D%/scheduled.h \
    %D%/shortcut.h %D%/staging.c %D%/staging.h %D%/stock.c %D%/stock.h %D%/typemaps.c %D%/typemaps.h \
    %D%/wireup.c %D%/wireup.h
mca_coll_gpuring_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS) $(OMPI_CPPFLAGS) \
    -idirafter $(top_srcdir)/config/stand-ins
mca_coll_gpuring_la_LDFLAGS = -module -avoid-version -Wl,-z,defs
mca_coll_gpuring_la_LIBADD = libengine.la libalgorithms.la $(OMPI_COMPONENT_LIBS) -ldl

EXTRA_DIST += config/stand-ins
