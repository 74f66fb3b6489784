KERNELS_PTX = coll_gpuring/cuda/kernels.ptx
KERNELS_FATBIN = coll_gpuring/cuda/kernels.fatbin

EXTRA_DIST += %D%/flagged.cuh %D%/kernels.cu %D%/repack.cuh %D%/round.cuh

noinst_LTLIBRARIES += libgpu.la
libgpu_la_SOURCES = %D%/batch.h %D%/flagged.h \
    %D%/capture.h %D%/gpu.h %D%/ipc.h %D%/links.h %D%/ordinary.c \
    %D%/ordinary.h %D%/program_stream.h %D%/ranges.c %D%/ranges.h %D%/reduction.h %D%/stream.h \
    %D%/recording.h %D%/round.h %D%/round_status.h %D%/typemap.h
libgpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
libgpu_la_LIBADD = -ldl

if !HAVE_CUDA
libgpu_la_SOURCES += %D%/absent.c
else
libgpu_la_SOURCES += %D%/capture.c %D%/command.c %D%/command.h %D%/driver.c %D%/driver.h \
    %D%/fixed_streams.c %D%/fixed_streams.h %D%/gpu.c %D%/host_pages.c %D%/ipc.c %D%/links.c \
    %D%/loading.c %D%/nvml.c %D%/nvml.h %D%/program_stream.c %D%/recording.c \
    %D%/round_status.c %D%/stream.c %D%/teardown.c
libgpu_la_LIBADD += libkernels.la

noinst_LTLIBRARIES += libkernels.la
libkernels_la_SOURCES = %D%/image.c %D%/image.h %D%/operators.h
%D%/image.lo: $(KERNELS_FATBIN)

# One PTX feeds every GPU's machine code and the software device, so all run the same kernels.
$(KERNELS_PTX): %D%/kernels.cu %D%/batch.h %D%/flagged.cuh %D%/flagged.h %D%/operators.h \
    %D%/reduction.h %D%/repack.cuh %D%/round.cuh %D%/round.h %D%/typemap.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -ptx -arch=compute_75 -std=c++17 -fmad=false \
	    -I$(top_srcdir)/coll_gpuring $(WARNING_NVCCFLAGS) $(NVCCFLAGS) -o $@ $<

$(KERNELS_FATBIN): $(KERNELS_PTX)
	$(AM_V_GEN)$(NVCC) -fatbin $(NVCC_GENCODE) -fmad=false -Xfatbin -compress-all \
	    -Xptxas -warn-spills $(WARNING_NVCCFLAGS) $(NVCCFLAGS) -o $@ $<

CLEANFILES += $(KERNELS_PTX) $(KERNELS_FATBIN)
endif
