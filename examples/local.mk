# Ordinary MPI programs: they include and link nothing of gpuring's.
noinst_PROGRAMS = %D%/train
%C%_train_CPPFLAGS = $(OMPI_CPPFLAGS)
%C%_train_LDADD = $(OMPI_LIBS) -lm
if HAVE_CUDA
%C%_train_CPPFLAGS += $(CUDA_CPPFLAGS) -DWITH_CUDA
# A RUNPATH, unlike an RPATH, yields to LD_LIBRARY_PATH and so to the software device.
%C%_train_LDADD += -L$(CUDA_LIBDIR) -lcudart
%C%_train_LDFLAGS = -Wl,--enable-new-dtags,-rpath,$(CUDA_LIBDIR)
endif
