# One non-recursive build; each folder lists its own targets in a local.mk.
ACLOCAL_AMFLAGS = -I config

# No FMA contraction: host reductions must give the kernels' bits, and every rank the same costs.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fvisibility=hidden $(WARNING_CFLAGS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/coll_gpuring

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE
TESTS =
check_PROGRAMS =
noinst_LTLIBRARIES =

include coll_gpuring/cuda/local.mk
if HAVE_SIM
include sim/local.mk
endif
if HAVE_CUDA
include test/device/local.mk
endif
