# Ordinary MPI programs: only tensor_parallel includes or links anything of gpuring's.
noinst_PROGRAMS = %D%/train
%C%_train_CPPFLAGS = $(OMPI_CPPFLAGS)
%C%_train_LDADD = $(OMPI_LIBS) -lm
if HAVE_CUDA
# A RUNPATH, unlike an RPATH, yields to LD_LIBRARY_PATH and so to the software device.
EXAMPLE_CUDA_RUNPATH = -Wl,--enable-new-dtags,-rpath,$(CUDA_LIBDIR)
EXAMPLE_CUDA_LIBS = -L$(CUDA_LIBDIR) -lcudart
%C%_train_CPPFLAGS += $(CUDA_CPPFLAGS) -DWITH_CUDA
%C%_train_LDADD += $(EXAMPLE_CUDA_LIBS)
%C%_train_LDFLAGS = $(EXAMPLE_CUDA_RUNPATH)

noinst_PROGRAMS += %D%/conjugate_gradient
%C%_conjugate_gradient_CPPFLAGS = $(OMPI_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_conjugate_gradient_LDADD = $(OMPI_LIBS) $(EXAMPLE_CUDA_LIBS) -lm
%C%_conjugate_gradient_LDFLAGS = $(EXAMPLE_CUDA_RUNPATH)

noinst_PROGRAMS += %D%/overlap
%C%_overlap_CPPFLAGS = $(OMPI_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_overlap_LDADD = $(OMPI_LIBS) $(EXAMPLE_CUDA_LIBS)
%C%_overlap_LDFLAGS = $(EXAMPLE_CUDA_RUNPATH)

noinst_PROGRAMS += %D%/tensor_parallel
%C%_tensor_parallel_CPPFLAGS = -I$(top_srcdir)/lib $(OMPI_CPPFLAGS) $(CUDA_CPPFLAGS)
%C%_tensor_parallel_LDADD = lib/libgpuring.la $(OMPI_LIBS) $(EXAMPLE_CUDA_LIBS)
%C%_tensor_parallel_LDFLAGS = -no-install $(EXAMPLE_CUDA_RUNPATH)
endif

EXTRA_DIST += %D%/bucket_sort.py %D%/spectrum.f90
if HAVE_FORTRAN
# By the wrapper itself, so that the rest of the build needs no Fortran compiler.
all-local: %D%/spectrum
CLEANFILES += %D%/spectrum
%D%/spectrum: %D%/spectrum.f90
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(MPIFORT) $(FCFLAGS) -o $@ $(top_srcdir)/%D%/spectrum.f90 \
	    $(EXAMPLE_CUDA_RUNPATH) $(EXAMPLE_CUDA_LIBS)
endif

jobdir = $(docdir)/jobs
dist_job_SCRIPTS = %D%/jobs/mpirun.sh %D%/jobs/slurm.sh
