# shellcheck shell=bash source=test/tap.sh
# Collectives across hosts, which are network namespaces.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]]; then
    if ! reason=$("$testbed" 1 -- true 2>&1); then
        echo "1..0 # SKIP no namespaces here: ${reason//$'\n'/ }"
        exit
    fi
    exec "$testbed" 4 --links 2 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

# shellcheck source=test/mpi/counts.sh
. "$TEST_SOURCE/mpi/counts.sh"

export UCX_NET_DEVICES=net1
both_memories='host device'
[[ $device != none ]] || both_memories=host

# across LAYOUT PLACEMENT COMMAND ARGUMENT [ARGUMENT...]: inserts the rank count after the command's
# first argument, and lays the ranks out, as in 3+1, by slot or by node.
across() {
    local ranks hosts
    read -r ranks hosts < <("$testbed" --hosts "$1")
    "$3" "$4" "$ranks" "${@:5}" --host "$hosts" --map-by "$2"
}

if [[ -n ${GPURING_TEST_BRIEF-} ]]; then
    matrix_layouts=(3+1 2+2+2) traffic_layouts=(3+1 2+2+2) placements=(node)
else
    matrix_layouts=(2+2 3+1 2+2+2) traffic_layouts=(2+2 4+4 3+1 2+2+2 2+2+2+2) placements=(slot node)
fi

for layout in "${matrix_layouts[@]}"; do
    for placement in "${placements[@]}"; do
        for algorithm in ring tree rhd hierarchical; do
            check "$algorithm on $layout by $placement, device buffers" \
                across "$layout" "$placement" matrix "$algorithm" device
        done
    done
    check "hierarchical on $layout, host buffers" across "$layout" node matrix hierarchical host
    check "hierarchical on $layout, mixed buffers" across "$layout" node matrix hierarchical mixed
done

with_ucx_for_the_host() {
    matrix "$@" --mca coll_gpuring_transport ucx && prints "^allreduce +$1 .*direct" && lacks "^allreduce +$1 .*relayed"
}
check "mesh on 3+2, host buffers through UCX" across 3+2 node with_ucx_for_the_host mesh host
check "hierarchical on 2+2, every kind of memory through UCX" \
    across 2+2 node with_ucx_for_the_host hierarchical "host device mixed"

for algorithm in double_ring binomial mesh nhr pipeline; do
    check "$algorithm on 2+2+2 by node, device buffers" across 2+2+2 node matrix "$algorithm" device
done
check "ahc on 2+3, device buffers" across 2+3 slot matrix ahc device
check "every collective with the default settings, on 3+2" with_device across 3+2 node default_matrix "host device mixed requests"

# alltoallv_messages ALGORITHM RANKS [OPTION...]: prints those between the hosts, in one call of short blocks.
alltoallv_messages() {
    job "${@:2}" --mca coll_gpuring_algorithm "alltoallv:$1" "$TEST_BUILD/test/mpi/irregular" network_messages &&
        prints "^alltoallv +$1 " && sed -n 's/^messages //p' "$output"
}
few_messages() {
    local flat gathered
    flat=$(across 4+4 slot alltoallv_messages mesh) && gathered=$(across 4+4 node alltoallv_messages hierarchical) &&
        echo "mesh $flat, hierarchical $gathered" && ((gathered == 2 && 4 * gathered <= flat))
}
check "a hierarchical alltoallv on 4+4 sends a quarter of mesh's messages or fewer" few_messages
on_unequal_nodes() {
    [[ $(across 3+1+2+1 node alltoallv_messages hierarchical) == 12 ]]
}
check "a hierarchical alltoallv on 3+1+2+1 sends one message from each node to each other" on_unequal_nodes

# As on a cluster: kernels write inside a node, and UCX is given GPU memory between the nodes.
as_over_rdma() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    across "$1" node matrix "$2" device --mca coll_gpuring_tcp_as_rdma 1 "${@:4}" &&
        prints "^allreduce +$2 .* device +$3( |$)" && lacks bounced
}
check "GPU memory between hosts: hierarchical on 2+2" with_device as_over_rdma 2+2 hierarchical 'mapped\+direct'
check "GPU memory between hosts: mesh on 3+2" with_device as_over_rdma 3+2 mesh 'mapped\+direct'
check "GPU memory between hosts: rhd on 3+2" with_device as_over_rdma 3+2 rhd 'mapped\+direct'
check "GPU memory between hosts, and through UCX inside them" with_device \
    as_over_rdma 2+2 hierarchical direct --mca coll_gpuring_mapping 0
copy_fails() {
    stops 'gpuring stops the job: UCX could not copy GPU data' "$2" -x "FAILURE=cuMemcpyAsync:$1" -x CAUSE=none \
        --mca coll_gpuring_tcp_as_rdma 1 --mca coll_gpuring_strict 1 --mca coll_gpuring_algorithm ring "${@:3}" \
        "$TEST_BUILD/test/mpi/faults" all_get_the_error
}
copies_fail() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    across 1+1 node copy_fails 1 && across 1+1 node copy_fails 2
}
check "a CUDA copy that fails inside UCX ends the job" with_sim copies_fail
registered_once() {
    costs large "$1" "$warm && cold_registrations > 0" "${@:2}" --mca coll_gpuring_tcp_as_rdma 1
}
registers() {
    across 2+2 slot registered_once "mapped+$(ucx_has_cuda && echo direct || echo bounced)"
}
check "a pool is registered once" with_device registers

few_launches() {
    export GPURING_SIM_DEVICES=8
    job "${@:2}" -x VECTOR_BYTES="$1" "$TEST_BUILD/test/mpi/costs" five &&
        prints '^allreduce .* mapped\+bounced' && all_meet "$warm && launches + copies <= 48" || return
    # Credit for the eager messages comes back in messages too, which gpuring-plan leaves out.
    as_planned 0 "$1" launches --nodes 4+4 --network socket
}
check "16 MiB on 4+4 takes few launches" with_sim unless_brief across 4+4 slot few_launches $((16 * mib))

# shows PATTERN RANKS OPTION...: a job on host buffers whose report has the pattern.
shows() {
    with_schedules job "${@:2}" "$TEST_BUILD/test/mpi/matrix" host && prints "$1"
}
channels() {
    across 3+3 node matrix ring device --mca coll_gpuring_channels 3 && prints '^allreduce +ring .* 3 channels'
}
check "three ring channels" channels
check "the report says why an algorithm does not apply" across 3+1 slot \
    shows '^allreduce .*not pipeline: the nodes differ in size' --mca coll_gpuring_algorithm pipeline

# in_pods ALGORITHM VARIABLE VALUE...: each host has two ranks, and its own value of the variable.
in_pods() {
    local contexts=() host=0 value
    for value in "${@:3}"; do
        contexts+=(: -n 2 --host "h$((++host)):2" "${exported[@]}" -x "$2=$value"
            "$TEST_BUILD/test/mpi/matrix" device)
    done
    with_schedules job 2 --mca coll_gpuring_algorithm "$1" --mca coll_gpuring_tile_bytes 12k "${contexts[@]:3}"
}
three_levels() {
    in_pods hierarchical/nhr/tree/ring OMPI_MCA_coll_gpuring_pod A b a a &&
        prints '^bcast +hierarchical .*hierarchical/nhr/tree/ring(;|$)'
}
check "three levels, in pods of 3 and 1" with_device three_levels
hcf() {
    in_pods nhr_hcf OMPI_MCA_coll_gpuring_pod a a b b && prints '^allgather +nhr_hcf'
}
check "nhr_hcf, in pods of 2 and 2" with_device hcf
# Only with pods does the choice have three levels, and slow links between them make it take those.
slurm_pods() {
    export OMPI_MCA_coll_gpuring_pod_bandwidth=0.001
    local levels='^allreduce .*hierarchical(/[a-z_]+){3}'
    in_pods hierarchical SLURM_TOPOLOGY_ADDR top.s1.h1 top.s1.h2 top.s2.h3 top.s2.h4 && prints "$levels" &&
        in_pods hierarchical SLURM_TOPOLOGY_ADDR top.s1.h{1..4} && lacks "$levels"
}
check "pods come from Slurm's leaf switches" with_device slurm_pods

# at_the_bound "MEMORY..." RANKS OPTION...: with nothing set. Headers and acknowledgements count, but
# not the data that TCP sends again, which depends on how busy the machine is.
at_the_bound() {
    local memories
    read -ra memories <<<"$1"
    job "${@:2}" "$TEST_BUILD/test/mpi/traffic" "${memories[@]}" &&
        awk -v calls=$((5 * ${#memories[@]})) '$1 == "traffic" { good += $4 <= $6 && $12 <= 1.03 * $4 }
            END { exit good != calls }' "$output"
}
for layout in "${traffic_layouts[@]}"; do
    for placement in "${placements[@]}"; do
        check "bytes at the bound on $layout by $placement, buffers: $both_memories" \
            across "$layout" "$placement" at_the_bound "$both_memories"
    done
done
beyond_the_bound() {
    ! across 2+2 node at_the_bound host --mca coll_gpuring_algorithm recursive_doubling &&
        awk '$2 == "allreduce" && $12 > 1.9 * $4 { found = 1 } END { exit !found }' "$output"
}
check "a schedule that sends more than the bound is found out" beyond_the_bound

# The switch drops a part of each burst to the second host.
despite_resends() {
    export OMPI_MCA_btl_tcp_if_include=10.99.2.0/24
    UCX_NET_DEVICES=net2 PATH=$PATH:/usr/sbin
    tc qdisc add dev h2-2 root tbf rate 400mbit burst 64kb limit 128kb || return
    trap 'tc qdisc delete dev h2-2 root' EXIT
    across 1+1 slot at_the_bound host && awk '$1 == "traffic" && $6 > $12 { found = 1 } END { exit !found }' "$output"
}
check "TCP's resends do not count as bytes sent" despite_resends

both_links() {
    ! ucx_info -v | grep -q 'Version 1\.13\.' || skip "UCX 1.13 pairs two hosts' NICs at random"
    UCX_NET_DEVICES=net1,net2
    export OMPI_MCA_coll_gpuring_transport=ucx
    across "$1" slot at_the_bound host &&
        awk '$1 == "traffic" && $8 < 0.45 { exit 1 }' "$output"
}
check "two links share the traffic of two ranks" both_links 2+2
check "two links share the traffic of one rank" both_links 1+1
both_links_relayed() {
    export OMPI_MCA_btl_tcp_if_include=10.99.1.0/24,10.99.2.0/24
    # btl/tcp connects the second link only during the first calls, and then takes both in turn.
    across 1+1 slot at_the_bound host && awk '$1 == "traffic" { shared += $8 > 0.25 } END { exit shared < 3 }' "$output"
}
check "two links share the relay's traffic" both_links_relayed

# examines PATTERN RANKS OPTION...
examines() {
    launch "${@:2}" "$TEST_BIN/gpuring-doctor" && prints "$1"
}
names_the_nic() {
    UCX_NET_DEVICES=net2
    across 2+2 slot examines '^ok +NICs +data between nodes takes net2$' &&
        [[ $(grep -Ec '^ +[0-3] +h[12] .* net2 +1 mapped, 2 bounced$' "$output") == 4 ]]
}
check "the doctor names the NIC that each rank's data takes" with_device names_the_nic
# Open MPI's PML carries the data here, and has only the first link.
finds_an_idle_nic() {
    UCX_NET_DEVICES=net1,net2
    export OMPI_MCA_btl_tcp_if_include=10.99.1.0/24 OMPI_MCA_coll_gpuring_transport=pml
    [[ $OMPI_MCA_pml == ob1 ]] || skip "needs pml/ob1"
    across 2+2 slot examines '^warning +NICs +data between nodes leaves net2 idle, and takes net1$'
}
check "the doctor warns of a NIC that stays idle" finds_an_idle_nic

arithmetic() {
    job "${@:2}" "$TEST_BUILD/test/mpi/arithmetic" "$1"
}
check "equal halves are their own average, on 2+1" across 2+1 slot arithmetic equal_halves
check "NaNs and zeros in short calls, on 2+2" across 2+2 slot arithmetic nans_and_zeros
averages() {
    with_schedules job "${@:2}" "$TEST_BUILD/test/mpi/extensions" "$1"
}
check "averages weigh unequal nodes, on 3+1+2" across 3+1+2 node averages averages

reproducible() {
    job "${@:2}" --mca coll_gpuring_reproducible 1 "$TEST_BUILD/test/mpi/bits" "$1"
}
check "reproducible sums do not depend on the layout" across 2+3+1 node reproducible rank_order

by_memory() {
    job "${@:2}" --mca coll_gpuring_route "$1" "$TEST_BUILD/test/mpi/matrix" host device &&
        prints '^allreduce +underlying:host .* host ' && prints '^allreduce +[a-z_]+ .* device ' &&
        lacks 'underlying.* device|^[a-z_]+ +[a-z_]+ .* host '
}
check "route=device goes by the memory between nodes" with_device across 2+1 node by_memory device

# han withdraws from a communicator that has one rank on each node.
under_han() {
    # On one of han's own communicators coll/adapt lies above gpuring, and never releases its module.
    job "${@:2}" -x "LSAN_OPTIONS=detect_leaks=0" --mca coll_han_priority 80 "$TEST_BUILD/test/mpi/neighbours" "$1" &&
        prints '^alltoall +underlying:small .* device +staged'
}
check "over han, with one rank on each host" with_device across 1+1+1 slot under_han on_device
check "over han, with two ranks on each host" with_device across 2+2 slot under_han on_device

slow_link() {
    local status=0
    tc qdisc add dev h1-1 root tbf rate 20mbit burst 64kb limit 16mb || return
    job "${@:2}" --mca coll_gpuring_timeout 3 "$TEST_BUILD/test/mpi/stalls" "$1" || status=$?
    tc qdisc delete dev h1-1 root && return "$status"
}
check "calls that queue for a slow link do not time out" unless_brief across 1+1 slot slow_link sum_many_at_once

# Open MPI has the other link. This is last, since it leaves the second one cut.
link_is_cut() {
    UCX_NET_DEVICES=net2
    launch "${@:2}" --mca coll gpuring --mca coll_gpuring_timeout 3 -x CAUSE="$1" \
        "$TEST_BUILD/test/mpi/faults" link_is_cut
    [[ $(grep -c 'the error was returned' "$output") == 2 ]] && prints 'waits for rank . on h[12]'
}
check "a cut link is an error" with_sim across 1+1 slot link_is_cut 'all ranks have arrived'
