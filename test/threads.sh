# shellcheck shell=bash source=test/tap.sh
# MPI_THREAD_MULTIPLE and the progress thread, by themselves so that a build with TSan can run them.
. "$(dirname "$0")/tap.sh"

cd "$TEST_BUILD/test/mpi" || exit
check "threads on their own communicators" with_schedules job 2 ./requests threads
check "threads on their own communicators, with checking and a timeout" with_schedules \
    job 3 --mca coll_gpuring_check 1 --mca coll_gpuring_timeout 100 ./requests threads
by_default() {
    reports=0 job 2 ./requests threads
}
check "threads on their own communicators, with the default settings" by_default
check "short calls from several threads" job 3 ./short_calls threads
check "short calls from several threads, in mixed memory" with_device job 2 -x MEMORY=mixed ./short_calls threads
check "threads without a context, on several GPUs" with_device job 2 ./devices threads_without_context

thread=(--mca coll_gpuring_progress_thread 1)
check "the progress thread beside the program's threads" with_schedules job 2 "${thread[@]}" ./requests threads
check "the progress thread beside a program of one thread, with many calls in flight" \
    job 3 "${thread[@]}" ./requests many_in_flight persistent_in_any_order waits_in_reverse
check "the progress thread while the program sleeps" job 3 ./overlap many_calls persistent
