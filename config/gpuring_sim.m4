# Decides whether the software CUDA device is built. Sets PYTHON, which gpuring-report needs too, and
# the conditionals HAVE_SIM and HAVE_PYTHON.
AC_DEFUN([GPURING_CHECK_SIM], [
AC_ARG_ENABLE([sim], [AS_HELP_STRING([--disable-sim], [do not build the software CUDA device])])
AC_PATH_PROG([PYTHON], [python3])
AM_CONDITIONAL([HAVE_PYTHON], [test -n "$PYTHON"])
AS_IF([test -z "$PYTHON"], [AC_MSG_WARN([there is no python3, so gpuring-report is left out.])])
AS_IF([test "$enable_sim" = no], [sim_summary="no"],
      [test "$with_cuda" = no], [sim_summary="no: it needs the CUDA toolkit"],
      [test "$host_cpu" != x86_64], [sim_summary="no: it needs x86-64"],
      [AS_IF([! "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null],
             [AC_MSG_ERROR([the software device is built with Python 3.10 or later.
Install the package python3, pass PYTHON=/path/to/python, or pass --disable-sim.])])
       sim_summary=yes])
AM_CONDITIONAL([HAVE_SIM], [test "$sim_summary" = yes])
])
