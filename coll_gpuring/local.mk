include %D%/cuda/local.mk

# Plain C, shared by the component, the tools and the unit tests.
noinst_LTLIBRARIES += libsupport.la libalgorithms.la
libsupport_la_SOURCES = %D%/support/address_space.h %D%/support/array.h %D%/support/clock.h \
    %D%/support/error.c %D%/support/error.h %D%/support/float_mode.h %D%/support/json.c \
    %D%/support/json.h %D%/support/launch.h %D%/support/log.c %D%/support/log.h \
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
    %D%/inquiry.c %D%/inquiry.h %D%/module.c %D%/numbering.h %D%/request.c
component_la_SOURCES += %D%/routes/binding.c %D%/routes/binding.h %D%/routes/block_exchange.c \
    %D%/routes/block_exchange.h %D%/routes/counters.c %D%/routes/counters.h %D%/routes/decisions.c \
    %D%/routes/decisions.h %D%/routes/findings.h %D%/routes/host_blocks.c %D%/routes/host_blocks.h \
    %D%/routes/irregular.c %D%/routes/irregular.h %D%/routes/local.c %D%/routes/operation.c \
    %D%/routes/operation.h %D%/routes/outcome.c %D%/routes/outcome.h %D%/routes/parcels.c \
    %D%/routes/parcels.h %D%/routes/planning.c %D%/routes/planning.h %D%/routes/prepared.c \
    %D%/routes/prepared.h %D%/routes/progress_thread.c %D%/routes/progress_thread.h \
    %D%/routes/report.c %D%/routes/report.h %D%/routes/route.h %D%/routes/scheduled.c \
    %D%/routes/scheduled.h %D%/routes/short/combine.c %D%/routes/short/combine.h \
    %D%/routes/short/network.c %D%/routes/short/network.h %D%/routes/short/operands.c \
    %D%/routes/short/operands.h %D%/routes/short/role.c %D%/routes/short/role.h \
    %D%/routes/short/route.c %D%/routes/short/slots.c %D%/routes/short/slots.h \
    %D%/routes/short/state.h %D%/routes/short/steps.c %D%/routes/short/steps.h \
    %D%/routes/short_blocks.c %D%/routes/short_blocks.h %D%/routes/trace.c %D%/routes/trace.h \
    %D%/routes/underlying.c %D%/routes/underlying.h %D%/routes/waits.c %D%/routes/waits.h
component_la_SOURCES += %D%/staging/bridge.c %D%/staging/bridge.h %D%/staging/mirror.c \
    %D%/staging/mirror.h %D%/staging/packing.c %D%/staging/packing.h %D%/staging/staging.c \
    %D%/staging/staging.h %D%/staging/tiles.c %D%/staging/tiles.h %D%/staging/typemaps.c \
    %D%/staging/typemaps.h
component_la_SOURCES += %D%/diagnosis/agreement.c %D%/diagnosis/agreement.h %D%/diagnosis/errors.c \
    %D%/diagnosis/errors.h %D%/diagnosis/posted_calls.c %D%/diagnosis/posted_calls.h \
    %D%/diagnosis/underlying_call.c %D%/diagnosis/underlying_call.h %D%/diagnosis/watchdog.c \
    %D%/diagnosis/watchdog.h
component_la_SOURCES += %D%/comm/connection.c %D%/comm/connection.h %D%/comm/context.c \
    %D%/comm/context.h %D%/comm/gathering.c %D%/comm/gathering.h %D%/comm/hints.c %D%/comm/hints.h \
    %D%/comm/identity.c %D%/comm/identity.h %D%/comm/leftovers.c %D%/comm/leftovers.h \
    %D%/comm/locality.c %D%/comm/locality.h %D%/comm/meeting.c %D%/comm/meeting.h \
    %D%/comm/notices.c %D%/comm/notices.h %D%/comm/oob.c %D%/comm/oob.h %D%/comm/progress.c \
    %D%/comm/quarantine.c %D%/comm/quarantine.h %D%/comm/relay.c %D%/comm/relay.h \
    %D%/comm/roll_call.c %D%/comm/roll_call.h %D%/comm/state.c %D%/comm/state.h %D%/comm/wireup.c \
    %D%/comm/wireup.h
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

EXTRA_DIST += config/derive-ompi-headers config/missing-headers
