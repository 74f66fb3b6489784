# The libraries are linked as programs, not by libtool: they need NVIDIA's sonames, two of which
# differ only in their version, and they must work from any folder, the build's sim/lib included.
simdir = $(pkglibdir)/sim
sim_PROGRAMS = %D%/lib/libcuda.so.1 %D%/lib/libnvidia-ml.so.1 \
    %D%/lib/libcudart.so.12 %D%/lib/libcudart.so.13
include_HEADERS = %D%/gpuring_sim.h

SIM_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/sim $(CUDA_CPPFLAGS)
SIM_CFLAGS = $(AM_CFLAGS) -fPIC
SIM_LINK = $(CC) $(SIM_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) \
    -Wl,-z,nodelete -o $@
SIM_COMMON = %D%/common/errors.h %D%/common/support.c %D%/common/support.h
SIM_MACHINE = %D%/common/machine.c %D%/common/machine.h

# The driver holds the fat binary only to recognize it.
%C%_lib_libcuda_so_1_SOURCES = $(SIM_COMMON) $(SIM_MACHINE) coll_gpuring/cuda/image.c \
    %D%/driver/access.c %D%/driver/access.h %D%/driver/allocate.c %D%/driver/backing.c \
    %D%/driver/backing.h %D%/driver/call.c %D%/driver/call.h %D%/driver/capture.c \
    %D%/driver/capture.h %D%/driver/clock.c %D%/driver/clock.h %D%/driver/contexts.c \
    %D%/driver/execution.c %D%/driver/execution.h \
    %D%/driver/contexts.h %D%/driver/copies.c %D%/driver/counters.c %D%/driver/counters.h \
    %D%/driver/devices.c %D%/driver/devices.h %D%/driver/entries.h %D%/driver/errors.c \
    %D%/driver/events.c %D%/driver/exports.c %D%/driver/exports.h %D%/driver/failure.c \
    %D%/driver/failure.h %D%/driver/graphs.c %D%/driver/graphs.h \
    %D%/driver/grid.c %D%/driver/grid.h %D%/driver/handles.c \
    %D%/driver/handles.h %D%/driver/ipc.c %D%/driver/kernel.h %D%/driver/mappings.c \
    %D%/driver/memory.c %D%/driver/memory.h %D%/driver/modules.c %D%/driver/pointers.c \
    %D%/driver/pools.c %D%/driver/pools.h %D%/driver/primary.c %D%/driver/reservations.c \
    %D%/driver/reservations.h %D%/driver/scheduler.c %D%/driver/scheduler.h \
    %D%/driver/stream_ordered.c %D%/driver/streams.c %D%/driver/streams.h %D%/driver/table.c \
    %D%/driver/table.h %D%/driver/transfer.c %D%/driver/transfer.h
%C%_lib_libcuda_so_1_CPPFLAGS = $(SIM_CPPFLAGS)
%C%_lib_libcuda_so_1_CFLAGS = $(SIM_CFLAGS) -fno-lto
%C%_lib_libcuda_so_1_LDADD = %D%/translated.o
%C%_lib_libcuda_so_1_LINK = $(SIM_LINK)
coll_gpuring/cuda/%C%_lib_libcuda_so_1-image.$(OBJEXT): $(KERNELS_FATBIN)

SIM_TRANSLATOR = %D%/translator/translate.py %D%/translator/instructions.py \
    %D%/translator/loops.py %D%/translator/operands.py %D%/translator/ptx.py
EXTRA_DIST += $(SIM_TRANSLATOR) %D%/translator/prelude.h
CLEANFILES += %D%/translated.c %D%/translated.o

%D%/translated.c: $(KERNELS_PTX) $(SIM_TRANSLATOR)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    $(PYTHON) -B $(top_srcdir)/%D%/translator/translate.py $(KERNELS_PTX) $@

# Without CFLAGS: the kernels check their own accesses, and sanitizers, coverage or debugging
# information would multiply the time that they take to compile.
%D%/translated.o: %D%/translated.c %D%/translator/prelude.h %D%/driver/kernel.h
	$(AM_V_CC)$(CC) -std=c11 -O1 -fPIC -fvisibility=hidden -ffp-contract=off \
	    -fno-strict-aliasing -I$(top_srcdir)/sim -c -o $@ %D%/translated.c

%C%_lib_libnvidia_ml_so_1_SOURCES = $(SIM_COMMON) $(SIM_MACHINE) %D%/nvml/nvml.c %D%/nvml/nvml.h
%C%_lib_libnvidia_ml_so_1_CPPFLAGS = $(SIM_CPPFLAGS)
%C%_lib_libnvidia_ml_so_1_CFLAGS = $(SIM_CFLAGS)
%C%_lib_libnvidia_ml_so_1_LINK = $(SIM_LINK)

# NVIDIA's runtime gives each symbol its soname as the version, and so does --default-symver.
SIM_RUNTIME_LINK = $(SIM_LINK) -Wl,--default-symver -Wl,-rpath,'$$ORIGIN'
SIM_RUNTIME = $(SIM_COMMON) %D%/runtime/copies.c %D%/runtime/devices.c %D%/runtime/errors.c \
    %D%/runtime/graphs.c %D%/runtime/memory.c %D%/runtime/pools.c %D%/runtime/refused.c %D%/runtime/runtime.h \
    %D%/runtime/streams.c %D%/runtime/versioned.c

%C%_lib_libcudart_so_12_SOURCES = $(SIM_RUNTIME)
%C%_lib_libcudart_so_12_CPPFLAGS = $(SIM_CPPFLAGS) -DRUNTIME_MAJOR=12
%C%_lib_libcudart_so_12_CFLAGS = $(SIM_CFLAGS)
%C%_lib_libcudart_so_12_LDADD = %D%/lib/libcuda.so.1
%C%_lib_libcudart_so_12_LINK = $(SIM_RUNTIME_LINK)

%C%_lib_libcudart_so_13_SOURCES = $(SIM_RUNTIME)
%C%_lib_libcudart_so_13_CPPFLAGS = $(SIM_CPPFLAGS) -DRUNTIME_MAJOR=13
%C%_lib_libcudart_so_13_CFLAGS = $(SIM_CFLAGS)
%C%_lib_libcudart_so_13_LDADD = %D%/lib/libcuda.so.1
%C%_lib_libcudart_so_13_LINK = $(SIM_RUNTIME_LINK)

SIM_LINKED = libcuda.so.1 libnvidia-ml.so.1 libcudart.so.$(CUDA_MAJOR)

install-data-local: install-sim-links
install-sim-links:
	$(MKDIR_P) "$(DESTDIR)$(simdir)"
	for library in $(SIM_LINKED); do \
	    ln -sf $$library "$(DESTDIR)$(simdir)/$${library%.*}" || exit; \
	done

uninstall-local: uninstall-sim-links
uninstall-sim-links:
	for library in $(SIM_LINKED); do rm -f "$(DESTDIR)$(simdir)/$${library%.*}"; done
