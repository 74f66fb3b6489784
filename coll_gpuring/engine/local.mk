# The part of the engine that calls neither CUDA nor UCX, which gpuring-plan uses too.
noinst_LTLIBRARIES += liblayout.la
liblayout_la_SOURCES = %D%/addresses.c %D%/addresses.h %D%/layout.c \
    %D%/layout.h %D%/rows.c %D%/rows.h %D%/signals.c \
    %D%/signals.h %D%/task.h

noinst_LTLIBRARIES += libengine.la
libengine_la_SOURCES = \
    %D%/arrivals.c %D%/arrivals.h %D%/cycle.h %D%/cycle_flagged.c %D%/cycle_gpu.c \
    %D%/cycle_host.c %D%/execution.c \
    %D%/execution.h %D%/host_fold.c %D%/host_fold.h %D%/messages.c \
    %D%/messages.h %D%/paths.c %D%/paths.h %D%/pipeline.c %D%/pipeline.h %D%/reservation.c \
    %D%/reservation.h %D%/workspace.c %D%/workspace.h \
    %D%/shared_path.c %D%/shared_path.h coll_gpuring/node/cells.c coll_gpuring/node/cells.h \
    coll_gpuring/node/link.c coll_gpuring/node/link.h coll_gpuring/support/reusable.h \
    coll_gpuring/memory/flagged_pool.c coll_gpuring/memory/flagged_pool.h \
    coll_gpuring/memory/pool.c coll_gpuring/memory/pool.h coll_gpuring/memory/spares.c coll_gpuring/memory/spares.h \
    coll_gpuring/transport/configuration.c coll_gpuring/transport/configuration.h coll_gpuring/transport/nics.c \
    coll_gpuring/transport/nics.h coll_gpuring/transport/process_state.c coll_gpuring/transport/process_state.h \
    coll_gpuring/transport/startup.c coll_gpuring/transport/ucx.c coll_gpuring/transport/ucx.h \
    coll_gpuring/transport/copy_guard.c coll_gpuring/transport/copy_guard.h coll_gpuring/transport/departure.c coll_gpuring/transport/departure.h \
    coll_gpuring/transport/envelope.h coll_gpuring/transport/buffers.c coll_gpuring/transport/buffers.h \
    coll_gpuring/transport/lease.c coll_gpuring/transport/lease.h coll_gpuring/transport/nonce.c coll_gpuring/transport/nonce.h \
    coll_gpuring/transport/mapping.c coll_gpuring/transport/mapping.h coll_gpuring/transport/message.h \
    coll_gpuring/transport/protocol.c coll_gpuring/transport/protocol.h coll_gpuring/transport/registration.c \
    coll_gpuring/transport/registration.h coll_gpuring/transport/team.c coll_gpuring/transport/team.h \
    coll_gpuring/transport/transfer.c coll_gpuring/transport/transfer.h coll_gpuring/transport/worker.c coll_gpuring/transport/worker.h
libengine_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
libengine_la_CFLAGS = $(AM_CFLAGS) -fopenmp-simd
libengine_la_LIBADD = libnode.la libgpu.la -lm
