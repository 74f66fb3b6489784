# Finds Open MPI and its internal headers.
# Sets MPICC, MPIRUN, OMPI_CPPFLAGS, OMPI_LIBS and OMPI_VERSION, and for the component
# OMPI_INTERNAL_CPPFLAGS and OMPI_COMPONENT_LIBS.
AC_DEFUN([GPURING_CHECK_OMPI], [
AC_ARG_WITH([ompi], [AS_HELP_STRING([--with-ompi=DIR],
            [Open MPI's prefix (default: that of the mpicc on PATH)])])
AC_ARG_WITH([ompi-source], [AS_HELP_STRING([--with-ompi-source=PATH],
            [the source release of that Open MPI, as a tarball or a folder, if it was installed
             without its internal headers])])
AS_CASE([$with_ompi], [yes | no | ""], [ompi_path=$PATH], [ompi_path=$with_ompi/bin])

AC_PATH_PROGS([MPICC], [mpicc.openmpi mpicc], [], [$ompi_path])
AC_PATH_PROGS([MPIRUN], [mpirun.openmpi mpirun], [], [$ompi_path])
AS_IF([test -z "$MPICC" || test -z "$MPIRUN" || ! "$MPICC" --showme:version >/dev/null 2>&1],
      [AC_MSG_ERROR([Open MPI's mpicc and mpirun were not found in $ompi_path.
Install the packages libopenmpi-dev and openmpi-bin, or pass --with-ompi=DIR.])])

AC_MSG_CHECKING([the version of Open MPI])
ompi_version=$("$MPICC" --showme:version 2>&1 | sed -n 's/.*Open MPI \(@<:@^ @:>@*\).*/\1/p')
AC_MSG_RESULT([$ompi_version])
AS_CASE([$ompi_version], [4.1.* | 5.0.* | 6.0.*], [],
        [AC_MSG_ERROR([gpuring needs Open MPI 4.1, 5.0 or 6.0, and $MPICC is version $ompi_version.
Install the package libopenmpi-dev, or pass --with-ompi=DIR.])])

OMPI_CPPFLAGS=
for dir in $("$MPICC" --showme:incdirs); do
    AS_IF([test "$dir" != /usr/include], [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir"])
    AS_IF([test -d "$dir/openmpi"], [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir/openmpi"])
done
OMPI_LIBS=$("$MPICC" --showme:link)
OMPI_COMPONENT_LIBS="$OMPI_LIBS -lopen-pal"

AC_SUBST([OMPI_VERSION], [$ompi_version])
AC_SUBST([OMPI_CPPFLAGS])
AC_SUBST([OMPI_LIBS])
AC_SUBST([OMPI_COMPONENT_LIBS])
])

# It may take minutes, so it comes after the checks that fail at once.
AC_DEFUN([GPURING_CHECK_OMPI_HEADERS], [
ompi_source_remedy="Pass --with-ompi-source=PATH, with the release openmpi-$ompi_version.tar.bz2 from
https://www.open-mpi.org/software/ompi/v${ompi_version%.*}/ as a tarball or a folder."
AS_CASE([$with_ompi_source], [no | ""], [
    # The internal headers include those of the libraries that Open MPI was built with.
    for package in pmix hwloc libevent; do
        for flag in $(${PKG_CONFIG-pkg-config} --cflags-only-I $package 2>/dev/null); do
            OMPI_INTERNAL_CPPFLAGS="$OMPI_INTERNAL_CPPFLAGS -idirafter ${flag#-I}"
        done
    done
    # Those of another Open MPI would be found too, if they lie in the system's path.
    ompi_headers=no
    for dir in $("$MPICC" --showme:incdirs); do
        AS_IF([test -e "$dir/openmpi/ompi/mca/coll/coll.h"], [ompi_headers=yes])
    done
    AS_IF([test $ompi_headers = no],
          [AC_MSG_ERROR([Open MPI $ompi_version was installed without its internal headers.
$ompi_source_remedy])])
], [
    OMPI_INTERNAL_CPPFLAGS=$("$srcdir/config/derive-ompi-headers" "$with_ompi_source" \
        "${MPIRUN%/*}/ompi_info" "${GPURING_HEADER_CACHE-ompi-headers}" "$with_cuda") ||
        AC_MSG_ERROR([Open MPI's internal headers could not be derived.
$ompi_source_remedy])
])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS $OMPI_INTERNAL_CPPFLAGS -idirafter $srcdir/config/missing-headers"
AC_CHECK_HEADER([ompi/communicator/communicator.h], [],
    [AC_MSG_ERROR([Open MPI's internal headers do not compile; config.log says why.
Install the packages pkg-config, libpmix-dev, libhwloc-dev and libevent-dev.])],
    [#include <ompi_config.h>])
AC_COMPUTE_INT([ompi_loads_components], [OPAL_HAVE_DL_SUPPORT], [#include <ompi_config.h>],
               [ompi_loads_components=0])
AS_IF([test "$ompi_loads_components" = 0],
      [AC_MSG_ERROR([this Open MPI was built with --disable-dlopen, and can never load gpuring.
Pass --with-ompi=DIR for one that was built without that option.])])
CPPFLAGS=$saved_CPPFLAGS

AC_SUBST([OMPI_INTERNAL_CPPFLAGS])
])
