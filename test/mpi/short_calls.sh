# shellcheck shell=bash source=test/tap.sh
# Short calls through the node's shared memory, with the settings that users have.
testbed=$(realpath "$(dirname "$0")/../testbed")
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 3 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"
# shellcheck source=test/mpi/counts.sh
. "$TEST_SOURCE/mpi/counts.sh"

export GPURING_SIM_DEVICES=8 UCX_NET_DEVICES=lo
cd "$TEST_BUILD/test/mpi" || exit
five=(allreduce allgather reduce_scatter_block bcast reduce)

with_namespaces() {
    [[ -n ${TESTBED_HOSTS-} ]] || skip "no namespaces here"
    "$@"
}

# across LAYOUT ARGUMENT...: a job on the test bed's hosts.
across() {
    local ranks hosts
    read -r ranks hosts < <("$testbed" --hosts "$1")
    UCX_NET_DEVICES=net1 with_namespaces job "$ranks" --host "$hosts" -x GPURING_SIM_DEVICES "${@:2}"
}

# took ALGORITHM PATH FUNCTION...: the report has such a row for each.
took() {
    local function
    for function in "${@:3}"; do
        prints "^$function +$1 .* $2( |$)" || return
    done
}

# As in a job that nobody watches.
unreported() {
    reports=0 "$@"
}

everything=(./short_calls every_function scans barriers persistent_in_any_order)
on_the_host() {
    job 4 "${everything[@]}" && took short shared {,i}{allreduce,allgather,reduce_scatter,bcast,reduce} \
        gather scatter alltoall scan exscan allreduce_init && lacks '^(allreduce|bcast|reduce) +underlying'
}
check "short calls of every function and root, in one node, on the host" on_the_host
on_gpus() {
    job 3 -x MEMORY=device "${everything[@]}" && took one_launch mapped "${five[@]}"
}
check "short calls in one node, on GPUs" with_sim on_gpus
mixed() {
    job 3 -x MEMORY=mixed "$@" "${everything[@]}" && prints '^allreduce +short .*shared'
}
check "short calls in one node, in mixed memory" with_device mixed
check "short calls in one node, in mixed memory with route=device" with_device mixed --mca coll_gpuring_route device

# between LAYOUT MEMORY FUNCTION: with one rank on each host, blocking calls are Open MPI's.
between() {
    across "$1" -x MEMORY="$2" "${everything[@]}" && prints "^$3 +short .*relayed"
}
check "short calls on 3+2 ranks, on the host" between 3+2 host allreduce
check "short calls on 3+2 ranks, on GPUs" with_device between 3+2 device allreduce
check "short calls on 3+2 ranks, in mixed memory" with_device between 3+2 mixed allreduce
check "short calls on 1+1+1 ranks, on the host" between 1+1+1 host iallreduce
check "short calls on 1+1+1 ranks, on GPUs" with_device between 1+1+1 device iallreduce
check "short calls on 1+1+1 ranks, in mixed memory" with_device between 1+1+1 mixed iallreduce

memory=mixed
[[ $device != none ]] || memory=host
# shellcheck disable=SC2016 # each rank's shell expands these
not_on_rank_1=(sh -c '[ "$PMIX_RANK" != 1 ] || export OMPI_MCA_coll_gpuring_shared_bytes=0; exec "$@"' sh)
unshared() {
    "$@" "${everything[@]}" && prints '^allreduce +underlying:small ' && lacks '^allreduce .*shared'
}
check "short calls without shared memory" unshared job 3 -x MEMORY="$memory" --mca coll_gpuring_shared_bytes 0
check "short calls if one rank has no shared memory" unshared job 3 -x MEMORY="$memory" "${not_on_rank_1[@]}"
check "short calls if one rank of 2+2 has no shared memory" unshared across 2+2 "${not_on_rank_1[@]}"
# shellcheck disable=SC2016 # likewise
check "short calls if one rank cannot attach the others' memory" with_namespaces unshared job 3 \
    sh -c '[ "$PMIX_RANK" != 1 ] || exec unshare --ipc "$@"; exec "$@"' sh

check "a sum has the same bits at every length up to 256 KiB" unreported job 5 ./short_bits host
check "a sum has the same bits at every length on GPUs, and in mixed memory" with_device job 5 ./short_bits device mixed
check "a sum has the same bits at every length on more ranks than one launch serves" job 17 ./short_bits host

check "another operator in a short call is named, with its rank" errs 3 ./short_mistakes wrong_operator
check "another count, type, function or root in a short call is named" errs 3 ./short_mistakes other_mistakes
check "a receiver may have room to spare, or another type of the same bytes" \
    job 2 -x CAPACITY=200 ./short_mistakes bcast scatter scatterv same_bytes

# spare FUNCTION CAPACITY [OPTION...]: the status is 2 if the job has failed with both counts, in bytes.
spare() {
    GPURING_TEST_SECONDS=20 errs 2 -x CAPACITY="$2" "${@:3}" ./short_mistakes "$1"
    case $? in
    0) return 0 ;;
    124 | 137) return 1 ;;
    esac
    prints "Cause: .*\b400\b" && prints "Cause: .*\b$((4 * $2))\b" && return 2
}
works_or_is_named() {
    spare "$@" || [[ $? == 2 ]]
}
check_objects() {
    spare "$@" --mca coll_gpuring_check 1
    [[ $? == 2 ]]
}
for function in bcast scatterv; do
    check "$function into more room than a short call has works, or the counts are named" works_or_is_named $function 4097
    check "check=1 names the counts of a $function into more room than a short call has" check_objects $function 4097
    check "check=1 names the counts of a short $function with room to spare" check_objects $function 200
done

check "a start does not wait for the kernel that computes its input" with_device job 2 ./short_resources start_returns_at_once
check "a start between hosts does not wait for the kernel that computes its input" with_device across 2+1 ./short_resources start_returns_at_once
check "a long call overlaps behind 17 short ones" job 3 ./short_calls long_behind_short
check "a long call on GPUs overlaps behind 17 short ones" with_device job 3 -x MEMORY=device ./short_calls long_behind_short
check "a long call overlaps behind 17 of 32 KiB" job 3 ./short_calls long_behind_medium

one_launch() {
    costs five_in_every_form mapped "$on_gpus && launches == 1 && copies == 0" 8 -x VECTOR_BYTES="$1"
}
for bytes in 32 1024 16384; do
    check "on 8 GPUs, the five take one launch and no copy at $bytes bytes" with_sim one_launch $bytes
done
# A second's budget makes every peer punctual.
one_launch_across() {
    across 3+2 -x VECTOR_BYTES=1000 --mca coll_gpuring_spin_us 1000000 ./costs five && all_meet "$warm && launches == 1"
}
check "on 3+2 GPUs, short calls of the five take one launch" with_sim one_launch_across
no_heap() {
    [[ -z $sanitizer ]] || skip "a sanitizer has its own allocator"
    unreported job 3 ./short_resources no_heap
}
check "a warm call on the host allocates nothing" no_heap

# A rank that read every peer's vector would read 63 of them.
many_ranks() {
    job 64 -x VECTOR_BYTES=8192 --mca coll_gpuring_verbose 2 ./short_calls the_five && took short shared "${five[@]}" &&
        awk '/read [0-9]+ bytes of shared memory$/ { calls++; if ($(NF - 4) > 4 * 8192 + 64 * 128) { print; excess++ } }
            END { exit !calls || excess }' "$output"
}
check "each of 64 ranks reads a few times the payload, and a line for each peer" many_ranks
in_flight() {
    "$@" ./short_calls many_in_flight && prints '^iallreduce +short +5000 '
}
check "10,000 short calls are in flight" in_flight job 3
check "10,000 short calls are in flight between hosts" in_flight across 2+1
check "a root is 10,000 calls ahead" job 3 ./short_calls root_ahead

check "the program's messages move although its short calls never wait" job 2 ./short_resources messages_move

# A CUDA-aware Open MPI starts the software device, which complains of the limit. The job must succeed.
little_address_space() {
    [[ -z $sanitizer ]] || skip "a sanitizer needs more"
    ulimit -v $((8 << 20)) && errs 2 --mca coll_gpuring_shared_bytes 1g --mca coll_gpuring_verbose 1 ./short_calls barriers &&
        prints 'would take too much of the limited address space'
}
check "segments leave most of a limited address space to the program" little_address_space

# The cap has room for fewer than 200.
many_communicators() {
    job 2 ./short_resources many_communicators && prints '^allreduce +short +3[0-9]{2} ' &&
        prints '^allreduce +underlying:small ' && prints '^allgather +short '
}
check "1,000 live communicators stay within the cap, and give their memory back" many_communicators

# confined MOUNT_OPTIONS COMMAND...: jobs get a /dev/shm and System V segments of their own, and what they
# leave of either is listed in $scratch/left.
confined() {
    cat >"$scratch/mpirun" <<END
#!/bin/sh
exec unshare --mount --ipc sh -c 'mount -t tmpfs -o $1 shm /dev/shm && "\$@"; status=\$?
    { ls -A /dev/shm; tail -n +2 /proc/sysvipc/shm; } >"$scratch/left"; exit \$status' sh "$MPIRUN" "\$@"
END
    chmod +x "$scratch/mpirun" && MPIRUN=$scratch/mpirun with_namespaces "${@:2}"
}
sixteen() {
    confined "$1" job 16 -x VECTOR_BYTES=16384 ./short_calls the_five && took short shared "${five[@]}"
}
check "16 ranks work with a /dev/shm of 64 MiB" sixteen size=64m
check "16 ranks work with a /dev/shm that they cannot write" sixteen ro
# Over TCP, since Open MPI's own shared memory has files.
killed() {
    ! confined size=64m errs 3 --mca btl self,tcp --mca btl_tcp_if_include lo ./short_resources killed &&
        prints 'signal 9' && cp "$scratch/left" "$output" && lacks .
}
check "a job that is killed leaves no file and no segment" killed

# routes [OPTION...]: what the log says of each rank's calls, without the times.
routes() {
    job 3 --mca coll_gpuring_verbose 2 "$@" -x MEMORY="$memory" ./short_calls scans barriers persistent_in_any_order &&
        prints 'bytes of shared memory$' &&
        grep -Eo 'MPI_[A-Z].*(through .*|bytes of shared memory)$' "$output" | sed 's/read [0-9]* bytes/read/' | sort
}
unwatched() {
    unreported routes >"$scratch/unwatched" &&
        routes --mca coll_gpuring_trace "$scratch/trace" --mca coll_gpuring_timeout 100 >"$scratch/watched" &&
        [[ -s $scratch/watched ]] && diff "$scratch/unwatched" "$scratch/watched"
}
check "the report, a trace and a timeout do not change a call's route" unwatched
