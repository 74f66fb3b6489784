# shellcheck shell=bash source=test/tap.sh
# UCX stays out of programs that have no GPU data, and breaks none that have. All with users' defaults.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]]; then
    if ! reason=$("$testbed" 1 -- true 2>&1); then
        echo "1..0 # SKIP no namespaces here: ${reason//$'\n'/ }"
        exit
    fi
    exec "$testbed" 2 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

program=$TEST_BUILD/test/mpi/host_programs
export OMPI_MCA_pml=ob1 UCX_NET_DEVICES=net1
PATH=$PATH:/usr/sbin
unmapped=(--mca coll_gpuring_mapping 0)
all_for_ucx=(--mca coll_gpuring_transport ucx)

# on LAYOUT ARGUMENT...: a job on hosts, as in 2 or 2+1.
on() {
    local ranks hosts
    read -r ranks hosts < <("$testbed" --hosts "$1")
    job "$ranks" --host "$hosts" "${@:2}"
}

with_late_ucx() {
    ! ldd "$program" | grep -q libuc || skip "this Open MPI loads UCX itself"
    "$@"
}

with_cuda_ucx() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    with_sim "$@"
}

for layout in 3 2+1; do
    check "blocking host calls on $layout ranks start no thread" on $layout "$program" blocking_calls_start_no_thread
    check "host calls on $layout ranks load no UCX" with_late_ucx on $layout "$program" on_host ucx_is_not_loaded
done
check "host calls load no UCX without shared memory" \
    with_late_ucx on 3 --mca coll_gpuring_shared_bytes 0 "$program" on_host ucx_is_not_loaded
check "GPUs and host buffers in one node load no UCX" \
    with_late_ucx with_device on 3 "$program" on_device memory_changes_between_calls ucx_is_not_loaded
takes_ucx_under_pml_ucx() {
    on 2+1 --mca pml ucx "$program" on_host && prints '^iallreduce .* host +direct\+shared'
}
check "under pml/ucx, host data between nodes takes UCX" takes_ucx_under_pml_ucx

own_ucx=(-x "LIBRARY=$TEST_BUILD/test/mpi/.libs/own_ucx.so")
check "a library that brings its own UCX gets that, after host calls" \
    with_late_ucx on 1+1 "${own_ucx[@]}" "$program" early_bcast library_brings_its_own_ucx on_host
check "a library that brings its own UCX gets that, after gpuring has loaded UCX" with_late_ucx with_device \
    on 1+1 "${own_ucx[@]}" "$program" on_device library_brings_its_own_ucx on_device

# Each rank has a user namespace of its own, as in a rootless container.
contained() {
    unshare --user --map-root-user true || skip "no user namespaces here"
    on 3 --mca btl_vader_single_copy_mechanism none --mca smsc ^cma "${@:2}" unshare --user --map-root-user "$program" "$1"
}
check "ranks that may not read each other's memory, host buffers" contained on_host
unreadable() {
    contained on_device "${unmapped[@]}" && prints '^allreduce .* relayed .*may not read each other'
}
check "ranks that may not read each other's memory, GPU data that is not mapped" with_sim unreadable

little_address_space() {
    [[ -z $sanitizer ]] || skip "a sanitizer needs address space"
    on 3 --mca coll_gpuring_verbose 1 "$program" little_address_space && prints 'a pool of 128 MiB cannot be had'
}
check "100 MiB are left under ulimit -v" little_address_space

for transport in auto ucx; do
    check "a Bcast's buffer is partly pinned, and two read overlapping ranges, with transport=$transport" with_cuda_ucx \
        on 2 --mca coll_gpuring_transport $transport "$program" bcast_buffer_is_partly_pinned bcasts_read_overlapping_ranges
done
check "a Bcast's buffer is partly pinned, with UCX's older protocols" with_cuda_ucx \
    on 2 "${all_for_ucx[@]}" -x UCX_PROTO_ENABLE=n "$program" bcast_buffer_is_partly_pinned bcasts_read_overlapping_ranges

gpu_comes_late() {
    reports=all on 2+2 --mca coll_gpuring_tcp_as_rdma 1 "$program" early_bcast on_device ucx_has_its_cuda_module &&
        prints '^allreduce .* device +mapped\+direct' && lacks 'bounced| device +[a-z+]*relayed( |$)'
}
check "GPU data is direct after an early Bcast on the host, and UCX has CUDA" with_cuda_ucx gpu_comes_late

check "ranks change their memory between calls, over TCP" with_device on 2+1 "$program" memory_changes_between_calls
check "ranks change their memory between calls, as over RDMA" with_cuda_ucx on 2+1 --mca coll_gpuring_tcp_as_rdma 1 "$program" memory_changes_between_calls

# shellcheck disable=SC2016 # the ranks expand these
keeps_output_clean() {
    launch 2 --mca coll gpuring --host h1,h2 -x UCX_IB_GID_INDEX=3 -x UCX_NO_SUCH_VARIABLE=1 "${@:2}" \
        sh -c '"$0" "$1" >>"$2"' "$program" "$1" "$scratch/stdout" && ! grep . "$scratch/stdout"
}
check "UCX's variables draw no warning from a host program" keeps_output_clean on_host
warns_elsewhere() {
    keeps_output_clean on_device && prints 'UCX +WARN .*unused env'
}
check "where UCX starts, its warnings stay off the standard output" with_late_ucx with_device warns_elsewhere

# It drops connections to all ports but Open MPI's. These checks are last, since it stays.
behind_firewall() {
    command -v nft >/dev/null || skip "needs nft"
    local host start=$SECONDS
    for host in h1 h2; do
        ip netns exec $host nft -f - <<<'table inet firewall { chain input { type filter hook input priority 0;
            ip saddr { 10.99.1.1, 10.99.1.2 } tcp flags == syn tcp dport != 10000-10099 drop; }; }' ||
            skip "this kernel has no nftables"
    done
    on 1+1 --mca btl_tcp_port_min_v4 10000 --mca btl_tcp_port_range_v4 100 "$program" "$1" &&
        ((SECONDS - start < 100)) # a connect takes longer to give up
}
check "behind a firewall, host buffers" behind_firewall on_host
gpus_behind_firewall() {
    behind_firewall on_device && prints '^allreduce .* device +relayed .*carries no data: check the firewall'
}
check "behind a firewall, GPU data takes the relay, and the report says why" with_device gpus_behind_firewall
