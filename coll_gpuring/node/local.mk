# The node's shared memory. It needs neither Open MPI, CUDA nor UCX.
noinst_LTLIBRARIES += libnode.la
libnode_la_SOURCES = %D%/board.c %D%/board.h %D%/cells.c %D%/cells.h %D%/link.c %D%/link.h \
    %D%/segment.c %D%/segment.h %D%/short_plan.c %D%/short_plan.h
