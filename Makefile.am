# One non-recursive build; each folder lists its own targets in a local.mk.
ACLOCAL_AMFLAGS = -I config

# No FMA contraction: host reductions must give the kernels' bits, and every rank the same costs.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fvisibility=hidden $(WARNING_CFLAGS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/coll_gpuring -I$(top_builddir)/coll_gpuring \
    -I$(top_srcdir)/tools $(ASSERTION_CPPFLAGS)

CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE README.md pyproject.toml docs/images/draw.sh scripts debian packaging
noinst_LTLIBRARIES =

include docs/local.mk
include coll_gpuring/local.mk
include lib/local.mk
include python/local.mk
include tools/local.mk
if HAVE_SIM
include sim/local.mk
endif
include examples/local.mk
include bench/local.mk
include test/local.mk

AM_DISTCHECK_CONFIGURE_FLAGS = $(DEPENDENCY_OPTIONS)

distclean-local:
	rm -rf ompi-headers
