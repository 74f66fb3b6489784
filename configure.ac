AC_PREREQ([2.69])
AC_INIT([gpuring], [0.1.0])
AC_CONFIG_SRCDIR([coll_gpuring/cuda/kernels.cu])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIRS([config])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
AC_REQUIRE_AUX_FILE([tap-driver.sh])
LT_INIT([disable-static])

AC_SUBST([GPURING_MAJOR], [${PACKAGE_VERSION%%.*}])
AC_SUBST([GPURING_MINOR], [$(echo "$PACKAGE_VERSION" | cut -d. -f2)])
AC_SUBST([GPURING_PATCH], [${PACKAGE_VERSION##*.}])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes],
      [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"
       WARNING_NVCCFLAGS="-Werror all-warnings"])
AC_SUBST([WARNING_CFLAGS])
AC_SUBST([WARNING_NVCCFLAGS])

AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug], [check assertions])])
AS_IF([test "$enable_debug" != yes], [ASSERTION_CPPFLAGS=-DNDEBUG])
AC_SUBST([ASSERTION_CPPFLAGS])

# On x86, GCC clears and copies a call's few hundred bytes with string instructions, which take
# five times as long as the C library does.
user_cflags=$CFLAGS
CFLAGS="$CFLAGS -Werror -mstringop-strategy=libcall"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM], [STRING_CFLAGS=-mstringop-strategy=libcall])
CFLAGS=$user_cflags
AC_SUBST([STRING_CFLAGS])

GPURING_CHECK_OMPI
GPURING_CHECK_UCX
GPURING_CHECK_CUDA
GPURING_CHECK_SIM
GPURING_CHECK_FORTRAN
GPURING_CHECK_OMPI_HEADERS

AC_CHECK_HEADER([cmocka.h], [],
                [AC_MSG_WARN([cmocka was not found. For make check, install the package libcmocka-dev.])],
                [#include <setjmp.h>
                 #include <stdarg.h>
                 #include <stddef.h>
                 #include <stdint.h>])

for option in ompi ompi_source ucx cuda; do
    AS_VAR_COPY([value], [with_$option])
    AS_IF([test -n "$value"], [DEPENDENCY_OPTIONS="$DEPENDENCY_OPTIONS '--with-$option=$value'"])
done
AC_SUBST([DEPENDENCY_OPTIONS])

AC_CONFIG_FILES([Makefile coll_gpuring/version.h lib/gpuring.pc])
AC_OUTPUT

AC_MSG_NOTICE([gpuring $PACKAGE_VERSION
  Open MPI:         $ompi_version, $MPICC
  UCX:              $ucx_version, ${UCX_LIBDIR:-from the system}
  CUDA:             $cuda_summary
  software device:  $sim_summary
  Fortran example:  $fortran_summary])
