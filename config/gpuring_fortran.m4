# Decides whether the Fortran example is built. Sets the conditional HAVE_FORTRAN, and MPIFORT.
AC_DEFUN([GPURING_CHECK_FORTRAN], [
AC_ARG_VAR([FCFLAGS], [flags for mpifort, which builds the Fortran example])
AC_PATH_PROGS([MPIFORT], [mpifort.openmpi mpifort], [], [$ompi_path])

# The wrapper may be installed without the compiler behind it.
AC_MSG_CHECKING([whether the Fortran example can be built])
printf '%s\n' 'use mpi_f08' 'call MPI_Init()' 'end' >conftest.f90
AS_IF([test "$with_cuda" = no], [fortran_summary="no: it needs the CUDA toolkit"],
      [test -n "$MPIFORT" && "$MPIFORT" $FCFLAGS -o conftest conftest.f90 >&AS_MESSAGE_LOG_FD 2>&1],
      [fortran_summary=yes],
      [fortran_summary="no: it needs an mpifort with mpi_f08 (the package gfortran)"])
rm -f conftest conftest.f90
AC_MSG_RESULT([$fortran_summary])
AM_CONDITIONAL([HAVE_FORTRAN], [test "$fortran_summary" = yes])
])
