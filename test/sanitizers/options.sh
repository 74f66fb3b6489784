# shellcheck shell=bash
# Sourced by tap.sh: sets the sanitizers' options, and `sanitizer` to the libraries that a program needs
# from its start if it is to load a sanitized gpuring.

sanitizer=$(ldd "$TEST_BUILD/test/mpi/matrix" | awk '/lib[at]san/ { print $3 }')
case $sanitizer in
*libasan*)
    sanitizer+=:$TEST_BUILD/test/sanitizers/.libs/preload.so
    # A suppression matches any frame, and Open MPI has called whatever gpuring does. So an allocation's
    # stack ends at malloc's caller.
    export ASAN_OPTIONS=malloc_context_size=2:${ASAN_OPTIONS-}
    # GCC 12's leak checker crashes if it guesses where a loaded library's thread-local data lies.
    ASAN_OPTIONS=intercept_tls_get_addr=0:$ASAN_OPTIONS
    # Otherwise every rank reads all debugging information as it exits, which is a quarter of the tests' time.
    ASAN_OPTIONS=symbolize=0:$ASAN_OPTIONS
    export LSAN_OPTIONS="suppressions='$TEST_SOURCE/sanitizers/leaks.supp':print_suppressions=0:${LSAN_OPTIONS-}"
    ;;
*libtsan*)
    export TSAN_OPTIONS="suppressions='$TEST_SOURCE/sanitizers/races.supp':halt_on_error=1:ignore_noninstrumented_modules=1:${TSAN_OPTIONS-}"
    # UCX's memory hooks would enter TSan from threads that it has already forgotten.
    export UCX_MEM_EVENTS=n
    ;;
esac

# A filter that adds the function and the line to each frame of ASan's reports.
name_frames() {
    local line frame='#[0-9]+ 0x[0-9a-f]+ +\((/.+)\+(0x[0-9a-f]+)\)'
    while IFS= read -r line || [[ -n $line ]]; do
        [[ ! $line =~ $frame ]] || line+=" in $(addr2line -fpe "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}")"
        printf '%s\n' "$line"
    done
}
