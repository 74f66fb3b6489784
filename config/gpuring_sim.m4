# Decides whether the software CUDA device is built. Sets the conditional HAVE_SIM, and PYTHON.
AC_DEFUN([GPURING_CHECK_SIM], [
AC_ARG_ENABLE([sim], [AS_HELP_STRING([--disable-sim], [do not build the software CUDA device])])
AS_IF([test "$enable_sim" = no], [sim_summary="no"],
      [test "$with_cuda" = no], [sim_summary="no: it needs the CUDA toolkit"],
      [test "$host_cpu" != x86_64], [sim_summary="no: it needs x86-64"],
      [AC_PATH_PROG([PYTHON], [python3])
       AS_IF([! "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null],
             [AC_MSG_ERROR([the software device is built with Python 3.10 or later.
Install the package python3, pass PYTHON=/path/to/python, or pass --disable-sim.])])
       sim_summary=yes])
AM_CONDITIONAL([HAVE_SIM], [test "$sim_summary" = yes])
])
