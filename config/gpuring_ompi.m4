# Finds Open MPI and its internal headers.
# Sets MPICC, MPIRUN, OMPI_CPPFLAGS, OMPI_LIBS (for programs) and OMPI_COMPONENT_LIBS.
AC_DEFUN([GPURING_CHECK_OMPI], [
AC_ARG_WITH([ompi], [AS_HELP_STRING([--with-ompi=DIR],
            [Open MPI's prefix (default: that of the mpicc on PATH)])])
AS_CASE([$with_ompi], [yes | no | ""], [ompi_path=$PATH], [ompi_path=$with_ompi/bin])

AC_PATH_PROGS([MPICC], [mpicc.openmpi mpicc], [], [$ompi_path])
AC_PATH_PROGS([MPIRUN], [mpirun.openmpi mpirun], [], [$ompi_path])
AS_IF([test -z "$MPICC" || test -z "$MPIRUN" || ! "$MPICC" --showme:version >/dev/null 2>&1],
      [AC_MSG_ERROR([Open MPI's mpicc and mpirun were not found in $ompi_path.
Install the packages libopenmpi-dev and openmpi-bin, or pass --with-ompi=DIR.])])

AC_MSG_CHECKING([the version of Open MPI])
ompi_version=$("$MPICC" --showme:version 2>&1 | sed -n 's/.*Open MPI \(@<:@^ @:>@*\).*/\1/p')
AC_MSG_RESULT([$ompi_version])
AS_CASE([$ompi_version], [4.1.*], [],
        [AC_MSG_ERROR([gpuring needs Open MPI 4.1, and $MPICC is version $ompi_version.
Install Open MPI 4.1 (libopenmpi-dev on Debian 12 and Ubuntu 22.04 or 24.04), or pass --with-ompi=DIR.])])

OMPI_CPPFLAGS=
for dir in $("$MPICC" --showme:incdirs); do
    AS_IF([test "$dir" != /usr/include], [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir"])
    AS_IF([test -d "$dir/openmpi"], [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir/openmpi"])
done
OMPI_LIBS=$("$MPICC" --showme:link)
OMPI_COMPONENT_LIBS="$OMPI_LIBS -lopen-pal"

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
AC_CHECK_HEADER([ompi/mca/coll/coll.h], [],
    [AC_MSG_ERROR([Open MPI's internal headers were not found.
Install the package libopenmpi-dev, or build Open MPI with --with-devel-headers.])],
    [#include <ompi_config.h>])
CPPFLAGS=$saved_CPPFLAGS

AC_SUBST([OMPI_CPPFLAGS])
AC_SUBST([OMPI_LIBS])
AC_SUBST([OMPI_COMPONENT_LIBS])
])
