# shellcheck shell=bash source=test/tap.sh
# MPI_THREAD_MULTIPLE, by itself so that a build with TSan can run it.
. "$(dirname "$0")/tap.sh"

cd "$TEST_BUILD/test/mpi" || exit
check "threads on their own communicators" job 2 ./requests threads
check "likewise with checking and a timeout" \
    job 3 --mca coll_gpuring_check 1 --mca coll_gpuring_timeout 100 ./requests threads
by_default() {
    reports=0 with_defaults job 2 ./requests threads
}
check "likewise with the default settings" by_default
check "threads without a context, on several GPUs" with_device job 2 ./devices threads_without_context
