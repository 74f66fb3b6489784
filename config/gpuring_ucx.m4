# Finds UCX. Sets UCX_CPPFLAGS, UCX_LIBS and, unless it is the system's, UCX_LIBDIR and
# UCX_RUNPATH.
AC_DEFUN([GPURING_CHECK_UCX], [
AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx=DIR], [UCX's prefix (default: the system's)])])
ucx_remedy="Install the package libucx-dev, or pass --with-ucx=DIR."
UCX_LIBS="-lucp -lucs"
AS_CASE([$with_ucx], [yes | no | "" | /usr | /usr/], [], [
    for dir in "$with_ucx/lib64" "$with_ucx/lib"; do
        AS_IF([test -e "$dir/libucp.so"], [UCX_LIBDIR=$(cd "$dir" && pwd)])
    done
    AS_IF([test -z "$UCX_LIBDIR"], [AC_MSG_ERROR([$with_ucx has no lib/libucp.so. $ucx_remedy])])
    UCX_CPPFLAGS="-isystem ${UCX_LIBDIR%/*}/include"
    UCX_RUNPATH="-Wl,-rpath,$UCX_LIBDIR"
    UCX_LIBS="-L$UCX_LIBDIR $UCX_RUNPATH $UCX_LIBS"])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $UCX_CPPFLAGS"
AC_CHECK_HEADER([ucp/api/ucp.h], [], [AC_MSG_ERROR([UCX was not found. $ucx_remedy])])
AC_COMPUTE_INT([ucx_major], [UCP_API_MAJOR], [#include <ucp/api/ucp_version.h>])
AC_COMPUTE_INT([ucx_minor], [UCP_API_MINOR], [#include <ucp/api/ucp_version.h>])
CPPFLAGS=$saved_CPPFLAGS

ucx_version=$ucx_major.$ucx_minor
AS_VERSION_COMPARE([$ucx_version], [1.13],
    [AC_MSG_ERROR([gpuring needs UCX 1.13 or later, and found $ucx_version. $ucx_remedy])])

AC_SUBST([UCX_CPPFLAGS])
AC_SUBST([UCX_LIBS])
AC_SUBST([UCX_LIBDIR])
AC_SUBST([UCX_RUNPATH])
])
