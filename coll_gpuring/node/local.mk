# The node's shared memory. It needs neither Open MPI, CUDA nor UCX.
noinst_LTLIBRARIES += libnode.la
libnode_la_SOURCES = %D%/segment.c %D%/segment.h
