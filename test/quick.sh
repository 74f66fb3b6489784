# shellcheck shell=bash source=test/tap.sh
# A few jobs for make check-quick: every collective with users' defaults, in each kind of memory.
. "$(dirname "$0")/tap.sh"

check "short and long calls on host buffers" default_matrix "host requests" 3
check "short and long calls on device buffers" with_device default_matrix "device requests" 3
check "short and long calls on mixed buffers" with_device default_matrix "mixed requests" 3
check "a mismatch in a short call is an error" errs 4 "$TEST_BUILD/test/mpi/mismatches" in_short_calls
