# Not in TESTS, and without an rpath: LD_LIBRARY_PATH chooses the device that they run on.
check_PROGRAMS += %D%/conformance %D%/flagged_kernel %D%/kernels %D%/manners %D%/runtime %D%/ucx

if HAVE_SIM
DEVICE_TEST_DRIVER = -Lsim/lib -l:libcuda.so.1
DEVICE_TEST_RUNTIME = sim/lib/libcudart.so.$(CUDA_MAJOR)
else
DEVICE_TEST_DRIVER = -L$(CUDA_LIBDIR)/stubs -lcuda
DEVICE_TEST_RUNTIME = -L$(CUDA_LIBDIR) -lcudart
endif
DEVICE_TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/sim $(CUDA_CPPFLAGS)
DEVICE_TEST_LIBS = libkernels.la $(DEVICE_TEST_DRIVER) -lcmocka
DEVICE_TEST_SUPPORT = %D%/support.c %D%/support.h %D%/support_memory.c
DEVICE_TEST_FLAGGED = %D%/flagged.c %D%/flagged.h
DEVICE_TEST_PARTNER = %D%/partner.c %D%/partner.h

%C%_conformance_SOURCES = $(DEVICE_TEST_SUPPORT) %D%/conformance.c %D%/conformance.h \
    %D%/conformance_mappings.c %D%/conformance_memory.c %D%/conformance_pools.c \
    %D%/conformance_streams.c %D%/conformance_capture.c %D%/conformance_ipc.c \
    %D%/conformance_waiting.c $(DEVICE_TEST_FLAGGED) $(DEVICE_TEST_PARTNER)
%C%_conformance_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS)
%C%_conformance_LDADD = $(DEVICE_TEST_LIBS)

%C%_flagged_kernel_SOURCES = $(DEVICE_TEST_SUPPORT) $(DEVICE_TEST_FLAGGED) %D%/flagged_kernel.c \
    test/oracle.c test/oracle.h
%C%_flagged_kernel_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS)
%C%_flagged_kernel_LDADD = $(DEVICE_TEST_LIBS)

%C%_kernels_SOURCES = $(DEVICE_TEST_SUPPORT) %D%/kernels.c test/oracle.c test/oracle.h
%C%_kernels_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS)
%C%_kernels_LDADD = libgpu.la libsupport.la $(DEVICE_TEST_LIBS)

%C%_manners_SOURCES = $(DEVICE_TEST_SUPPORT) %D%/manners.c
%C%_manners_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS)
%C%_manners_LDADD = libgpu.la libsupport.la $(DEVICE_TEST_LIBS)

%C%_runtime_SOURCES = $(DEVICE_TEST_SUPPORT) %D%/runtime.c
%C%_runtime_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS)
%C%_runtime_LDADD = $(DEVICE_TEST_RUNTIME) $(DEVICE_TEST_LIBS)

%C%_ucx_SOURCES = $(DEVICE_TEST_SUPPORT) %D%/ucx.c
%C%_ucx_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_ucx_LDADD = $(UCX_LIBS) $(DEVICE_TEST_LIBS)

if HAVE_SIM
check_PROGRAMS += %D%/strictness

%C%_strictness_SOURCES = $(DEVICE_TEST_SUPPORT) %D%/strictness.c %D%/strictness.h \
    %D%/strictness_machines.c %D%/strictness_memory.c %D%/strictness_nvml.c %D%/strictness_peers.c \
    %D%/strictness_settings.c %D%/strictness_waiting.c $(DEVICE_TEST_FLAGGED) $(DEVICE_TEST_PARTNER)
%C%_strictness_CPPFLAGS = $(DEVICE_TEST_CPPFLAGS)
%C%_strictness_LDADD = $(DEVICE_TEST_LIBS) -l:libnvidia-ml.so.1
endif
