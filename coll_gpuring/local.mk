include %D%/cuda/local.mk

# Plain C, shared by the component, the tools and the unit tests.
noinst_LTLIBRARIES += libsupport.la libalgorithms.la
libsupport_la_SOURCES = %D%/support/address_space.h %D%/support/array.h %D%/support/clock.h \
    %D%/support/error.c %D%/support/error.h %D%/support/exports.h %D%/support/float_mode.h \
    %D%/support/json.c %D%/support/json.h %D%/support/launch.h %D%/support/log.c %D%/support/log.h \
    %D%/support/recycling.c %D%/support/recycling.h %D%/support/reusable.h %D%/support/symbols.c \
    %D%/support/symbols.h %D%/support/text.c %D%/support/text.h
libsupport_la_LIBADD = -ldl
libalgorithms_la_SOURCES = %D%/settings/settings.c %D%/settings/settings.h
libalgorithms_la_LIBADD = libsupport.la
include %D%/algorithms/local.mk

include %D%/node/local.mk
include %D%/engine/local.mk
include %D%/transport/local.mk
include %D%/memory/local.mk

INSIDE_OMPI_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(OMPI_INTERNAL_CPPFLAGS) \
    -idirafter $(top_srcdir)/config/missing-headers

# gpuring-plan reads the settings as the component does.
noinst_LTLIBRARIES += libparameters.la
libparameters_la_SOURCES = %D%/ompi/help.c %D%/ompi/help.h %D%/ompi/parameters.c %D%/ompi/parameters.h
libparameters_la_CPPFLAGS = $(INSIDE_OMPI_CPPFLAGS)

# Not Open MPI's own folder: gpuring-env adds this one to the component path.
componentdir = $(pkglibdir)
component_LTLIBRARIES = component.la mca_coll_gpuring.la
mca_coll_gpuring_la_SOURCES = %D%/loader.c
mca_coll_gpuring_la_LDFLAGS = -module -avoid-version -Wl,-z,defs
mca_coll_gpuring_la_LIBADD = libsupport.la

component_la_SOURCES = %D%/coll_gpuring.h %D%/collectives.c %D%/component.c %D%/dispatch.c \
    %D%/inquiry.c %D%/inquiry.h %D%/module.c
component_la_SOURCES += %D%/progress/drive.c %D%/progress/drive.h %D%/progress/enqueue.c \
    %D%/progress/enqueue.h %D%/progress/request.c %D%/progress/request.h %D%/progress/thread.c \
    %D%/progress/thread.h %D%/progress/watchdog.c %D%/progress/watchdog.h
component_la_SOURCES += %D%/operation/blocks/exchange.c %D%/operation/blocks/exchange.h \
    %D%/operation/blocks/parcels.c %D%/operation/blocks/parcels.h %D%/operation/blocks/route.c \
    %D%/operation/blocks/short.c %D%/operation/blocks/short.h %D%/operation/capture_check.c \
    %D%/operation/capture_check.h %D%/operation/kept.c %D%/operation/kept.h %D%/operation/local.c \
    %D%/operation/log.c %D%/operation/log.h %D%/operation/operation.c %D%/operation/operation.h \
    %D%/operation/outcome.c %D%/operation/outcome.h %D%/operation/queue.c %D%/operation/queue.h \
    %D%/operation/rounds/rounds.c %D%/operation/rounds/rounds.h %D%/operation/rounds/route.c \
    %D%/operation/rounds/state.h %D%/operation/rounds/watch.c %D%/operation/rounds/watch.h \
    %D%/operation/route.h %D%/operation/routing.c %D%/operation/routing.h \
    %D%/operation/scheduled/binding.c %D%/operation/scheduled/binding.h \
    %D%/operation/scheduled/planning.c %D%/operation/scheduled/planning.h \
    %D%/operation/scheduled/route.c %D%/operation/scheduled/route.h %D%/operation/short/combine.c \
    %D%/operation/short/combine.h %D%/operation/short/network.c %D%/operation/short/network.h \
    %D%/operation/short/operands.c %D%/operation/short/operands.h %D%/operation/short/role.c \
    %D%/operation/short/role.h %D%/operation/short/route.c %D%/operation/short/slots.c \
    %D%/operation/short/slots.h %D%/operation/short/state.h %D%/operation/short/steps.c \
    %D%/operation/short/steps.h %D%/operation/underlying.c %D%/operation/underlying.h
component_la_SOURCES += %D%/observe/counters.c %D%/observe/counters.h %D%/observe/findings.h \
    %D%/observe/record.c %D%/observe/record.h %D%/observe/report.c %D%/observe/report.h \
    %D%/observe/tally.c %D%/observe/tally.h %D%/observe/trace.c %D%/observe/trace.h \
    %D%/observe/waits.c %D%/observe/waits.h
component_la_SOURCES += %D%/staging/bridge.c %D%/staging/bridge.h %D%/staging/mirror.c \
    %D%/staging/mirror.h %D%/staging/packing.c %D%/staging/packing.h %D%/staging/reserving.c \
    %D%/staging/staging.c %D%/staging/staging.h %D%/staging/tiles.c %D%/staging/tiles.h \
    %D%/staging/typemaps.c %D%/staging/typemaps.h
component_la_SOURCES += %D%/errors/agreement.c %D%/errors/agreement.h %D%/errors/display.c \
    %D%/errors/display.h %D%/errors/failure.c %D%/errors/failure.h %D%/errors/inbox.c \
    %D%/errors/inbox.h %D%/errors/notices.c %D%/errors/notices.h %D%/errors/posted_calls.c \
    %D%/errors/posted_calls.h %D%/errors/quarantine.c %D%/errors/quarantine.h \
    %D%/errors/roll_call.c %D%/errors/roll_call.h %D%/errors/strays.c %D%/errors/strays.h
component_la_SOURCES += %D%/wireup/connection.c %D%/wireup/connection.h %D%/wireup/gpu_census.c \
    %D%/wireup/gpu_census.h %D%/wireup/handshake.c %D%/wireup/handshake.h %D%/wireup/linger.c \
    %D%/wireup/linger.h %D%/wireup/locality.c %D%/wireup/locality.h %D%/wireup/relay.c \
    %D%/wireup/relay.h %D%/wireup/survey.c %D%/wireup/survey.h %D%/wireup/warm_up.c \
    %D%/wireup/warm_up.h %D%/wireup/wireup.c %D%/wireup/wireup.h
component_la_SOURCES += %D%/oob/gathering.c %D%/oob/gathering.h %D%/oob/leftovers.c \
    %D%/oob/leftovers.h %D%/oob/messages.c %D%/oob/messages.h
component_la_SOURCES += %D%/state/context.c %D%/state/context.h %D%/state/hints.c \
    %D%/state/hints.h %D%/state/identity.c %D%/state/identity.h %D%/state/lock.c %D%/state/lock.h \
    %D%/state/module.h
component_la_SOURCES += %D%/call/argument.c %D%/call/argument.h %D%/call/blocks.c \
    %D%/call/blocks.h %D%/call/buffer_usage.c %D%/call/buffer_usage.h %D%/call/call.c \
    %D%/call/call.h %D%/call/functions.h %D%/call/reductions.c %D%/call/reductions.h \
    %D%/call/signature.c %D%/call/signature.h %D%/call/substitutes.c %D%/call/substitutes.h \
    %D%/call/wide_reductions.c %D%/call/wide_reductions.h
component_la_SOURCES += %D%/ompi/memory_hooks.c %D%/ompi/memory_hooks.h %D%/ompi/ompi.h \
    %D%/ompi/output.c %D%/ompi/output.h %D%/ompi/private_comm.c %D%/ompi/private_comm.h \
    %D%/ompi/selection.c %D%/ompi/selection.h
component_la_SOURCES += %D%/settings/current.c %D%/settings/current.h
component_la_CPPFLAGS = $(INSIDE_OMPI_CPPFLAGS) $(UCX_CPPFLAGS)
component_la_CFLAGS = $(AM_CFLAGS) $(STRING_CFLAGS)
# UCX is loaded late; see transport/ucx.h.
component_la_LDFLAGS = -module -avoid-version $(UCX_RUNPATH)
component_la_LIBADD = libparameters.la libengine.la liblayout.la libalgorithms.la $(OMPI_COMPONENT_LIBS) -ldl -lm

# For scripts/lint. libtool keeps each object in .libs, beside its .lo file.
COMPONENT_PARTS = $(component_la_OBJECTS) $(libparameters_la_OBJECTS) $(libengine_la_OBJECTS) \
    $(liblayout_la_OBJECTS) $(libnode_la_OBJECTS) $(libgpu_la_OBJECTS) $(libalgorithms_la_OBJECTS) \
    $(libsupport_la_OBJECTS)
.PHONY: check-cycles
check-cycles: component.la
	@$(top_srcdir)/scripts/check-cycles $(PLANTED_OBJECTS) \
	    $$(printf '%s\n' $(COMPONENT_PARTS) | sed 's,\([^/]*\)\.lo$$,.libs/\1.o,')

EXTRA_DIST += config/derive-ompi-headers config/missing-headers
