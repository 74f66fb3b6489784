# Finds the CUDA toolkit. Sets the conditionals HAVE_CUDA and HAVE_NVTX, and NVCC, NVCC_GENCODE,
# CUDA_MAJOR, CUDA_CPPFLAGS and CUDA_LIBDIR.
AC_DEFUN([GPURING_CHECK_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR],
            [the CUDA toolkit's prefix (default: that of the nvcc on PATH, or /usr/local/cuda);
             --without-cuda builds for host buffers only])])
AC_ARG_VAR([NVCCFLAGS], [further flags for nvcc])

AS_IF([test "$with_cuda" = no], [cuda_summary="none: host buffers only"], [
    cuda_remedy="Install the CUDA toolkit, 12 or later (the package cuda-toolkit or nvidia-cuda-toolkit),
pass --with-cuda=DIR, or build for host buffers only with --without-cuda."
    AS_CASE([$with_cuda], [yes | ""], [cuda_path=$PATH:/usr/local/cuda/bin],
            [cuda_path=$with_cuda/bin])
    AC_PATH_PROG([NVCC], [nvcc], [], [$cuda_path])
    AS_IF([test -z "$NVCC"], [AC_MSG_ERROR([nvcc was not found. $cuda_remedy])])

    cuda_version=$("$NVCC" --version | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p')
    AS_VERSION_COMPARE([$cuda_version], [12],
                       [AC_MSG_ERROR([$NVCC is version $cuda_version. $cuda_remedy])])
    CUDA_MAJOR=${cuda_version%%.*}

    cuda_prefix=$(dirname "$(dirname "$(realpath "$NVCC")")")
    cuda_root=
    for dir in "${NVCC%/bin/nvcc}" "$cuda_prefix" "$cuda_prefix/targets/$host_cpu-linux" \
               "$cuda_prefix/targets/sbsa-linux"; do
        AS_IF([test -e "$dir/include/cuda.h"], [cuda_root=$dir])
    done
    AS_IF([test -z "$cuda_root"], [AC_MSG_ERROR([cuda.h was not found beside $NVCC. $cuda_remedy])])
    AS_IF([test "$cuda_root" != /usr], [CUDA_CPPFLAGS="-isystem $cuda_root/include"])
    for dir in "$cuda_root/lib/$host_cpu-linux-gnu" "$cuda_root/lib" "$cuda_root/lib64"; do
        AS_IF([test -e "$dir/libcudart.so"], [CUDA_LIBDIR=$dir])
    done
    AS_IF([test -z "$CUDA_LIBDIR"],
          [AC_MSG_ERROR([libcudart.so was not found in $cuda_root. $cuda_remedy])])
    AS_IF([test -e "$cuda_root/include/nvtx3/nvToolsExt.h"], [cuda_nvtx=yes])

    # Machine code also runs on later minor versions, so these cover sm_75 to sm_121.
    AC_MSG_CHECKING([which GPUs nvcc compiles for])
    cuda_targets=
    for sm in sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_110 sm_120; do
        AS_IF(["$NVCC" --list-gpu-code | grep -qx $sm],
              [cuda_targets="$cuda_targets $sm"
               NVCC_GENCODE="$NVCC_GENCODE -gencode arch=compute_75,code=$sm"])
    done
    NVCC_GENCODE="$NVCC_GENCODE -gencode arch=compute_75,code=compute_75"
    AC_MSG_RESULT([$cuda_targets])

    cuda_summary="$cuda_version, for$cuda_targets and PTX"])

AM_CONDITIONAL([HAVE_CUDA], [test "$with_cuda" != no])
AM_CONDITIONAL([HAVE_NVTX], [test "$cuda_nvtx" = yes])
AC_SUBST([NVCC_GENCODE])
AC_SUBST([CUDA_MAJOR])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBDIR])
])
