# The part of the engine that calls neither CUDA nor UCX, which gpuring-plan uses too.
noinst_LTLIBRARIES += liblayout.la
liblayout_la_SOURCES = %D%/addresses.c %D%/addresses.h %D%/layout.c %D%/layout.h %D%/rows.c \
    %D%/rows.h %D%/signals.c %D%/signals.h %D%/task.h

noinst_LTLIBRARIES += libengine.la
libengine_la_SOURCES = %D%/arrivals.c %D%/arrivals.h %D%/cycle.c %D%/cycle.h %D%/cycle_flagged.c \
    %D%/cycle_gpu.c %D%/cycle_host.c %D%/execution.c %D%/execution.h %D%/folding.c %D%/folding.h \
    %D%/host_fold.c %D%/host_fold.h %D%/messages.c %D%/messages.h %D%/paths.c %D%/paths.h \
    %D%/pipeline.c %D%/pipeline.h %D%/receiving.c %D%/recorder.c %D%/recorder.h %D%/reservation.c \
    %D%/reservation.h %D%/round_chain.c %D%/round_flagged.c %D%/rounds.c %D%/rounds.h \
    %D%/shared_path.c %D%/shared_path.h %D%/workspace.c %D%/workspace.h
libengine_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
libengine_la_CFLAGS = $(AM_CFLAGS) -fopenmp-simd
libengine_la_LIBADD = libnode.la libgpu.la -lm
