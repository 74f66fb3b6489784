# shellcheck shell=bash source=test/tap.sh
# Machines as they really are: few queues, PCIe, shared GPUs and many nodes, on the software device.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 8 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"
# shellcheck source=test/mpi/counts.sh
. "$TEST_SOURCE/mpi/counts.sh"

export GPURING_SIM_DEVICES=8 UCX_NET_DEVICES=lo
program=$TEST_BUILD/test/mpi/machines
pcie=(-x GPURING_SIM_NVLINKS=0)
bridges=("${pcie[@]}" -x GPURING_SIM_HOST_BRIDGES=2)
pairs=(-x GPURING_SIM_NVLINK_TO=pairs -x GPURING_SIM_HOST_BRIDGES=2)
one_gpu=(-x GPURING_SIM_DEVICES=1)
mps=("${one_gpu[@]}" -x GPURING_SIM_MPS=1)
slow_bridges=("${bridges[@]}" --mca coll_gpuring_bridge_bandwidth 5)

# peaks CONDITION "TEST..." RANKS OPTION...: a CUDA-aware Open MPI makes streams of its own.
peaks() {
    local tests
    read -ra tests <<<"$2"
    OMPI_MCA_opal_cuda_support=0 job "${@:3}" "$program" "${tests[@]}" print_peaks && all_meet "$1"
}
few='streams <= 4 && peak_blocks > 16 && peak_blocks <= 32'
check "each of 12 layers' sums ends while the later layers run, on 4 streams and 32 blocks" \
    with_sim peaks "$few" "warm_up layers" 3
check "each layer's sum ends first without the thread too, and max_blocks limits its launches" with_sim \
    peaks 'peak_blocks <= 3' "warm_up layers" 2 --mca coll_gpuring_progress_thread 0 --mca coll_gpuring_max_blocks 3
check "each layer's sum ends first if it goes through the host" with_sim \
    peaks "$few" "warm_up layers" 2 --mca coll_gpuring_mapping 0 -x 'UCX_TLS=sm,tcp'
check "a blocking call on NVLink takes the whole GPU" with_sim peaks 'peak_blocks > 132' long_sum 2
check "a blocking call on PCIe takes few blocks" with_sim peaks "$few" long_sum 2 "${pcie[@]}"
check "a blocking call that bounces takes few blocks" with_sim \
    peaks "$few" long_sum 2 --mca coll_gpuring_mapping 0 -x 'UCX_TLS=sm,tcp'
check "a skewed nonblocking call launches once, when both ranks are in MPI" with_sim job 2 "$program" skewed

# is_warm_after "TEST..." RANKS OPTION...
is_warm_after() {
    local tests
    read -ra tests <<<"$1"
    job "${@:2}" --mca coll_gpuring_verbose 1 "$program" "${tests[@]}" later_calls &&
        prints 'a pool of 2 MiB of pinned' && lacks 'a pool of 128 MiB of pinned'
}
check "after a first sum of 8 bytes, none of the five allocates or imports" with_sim is_warm_after first_sum 4
check "after a Bcast on the host and one on PCIe GPUs, none of the five allocates or imports" with_sim \
    is_warm_after "host_bcast first_bcast" 4 "${pcie[@]}"

# chooses ALGORITHM "TEST..." OPTION...: for an allreduce of 4 MiB on four ranks, after those tests.
chooses() {
    local tests
    read -ra tests <<<"$2"
    job 4 -x GPURING_SIM_DEVICES=4 "${@:3}" "$program" "${tests[@]}" long_sum && prints "^allreduce +$1 "
}
whenever() {
    local before
    for before in '' host_bcast 'host_bcast gpus_one_by_one'; do
        chooses "$1" "$before" "${@:2}" || return
    done
}
check "GPUs on NVLink take mesh" with_sim chooses mesh ''
check "GPUs on PCIe take a ring, whenever the program chose them" with_sim whenever ring "${bridges[@]}"
check "GPUs in pairs take paired, whenever the program chose them" with_sim whenever paired "${pairs[@]}"
check "ranks on one GPU take mesh_oneshot, whenever the program chose it" with_sim whenever mesh_oneshot "${one_gpu[@]}"
check "ranks on one GPU take mesh under MPS" with_sim chooses mesh '' "${mps[@]}"
check "ranks on one GPU run a short call in one launch under MPS" with_sim \
    costs tiny mapped 'launches == 1' 2 "${mps[@]}"
asks_nothing() {
    job 2 --mca coll_gpuring_verbose 1 "$program" host_bcast && prints 'nodes: 1' && lacks 'GPU 0 at|of (GPU|pinned) memory'
}
check "a host program learns nothing about GPUs" with_sim asks_nothing

# A ring has two links between the bridges, which carry 7/8 of the vector each way. Neighbouring
# ranks have their GPUs under different ones.
crosses_once() {
    peaks 'host_bridge_bytes <= 0.88 * 64 * 2^20' long_sum 8 "${bridges[@]}" -x VECTOR_KIB=65536 \
        -x CUDA_VISIBLE_DEVICES=0,4,1,5,2,6,3,7 && prints '^allreduce +ring .* mapped' &&
        [[ $(grep -Ec 'host_bridge_bytes=[0-9]{7}' "$output") == 4 ]]
}
check "64 MiB on 8 PCIe GPUs take a ring in the order of the PCI tree" with_sim unless_brief crosses_once
takes_the_host() {
    peaks 'host_bridge_bytes == 0' long_sum 4 -x GPURING_SIM_DEVICES=4 "${slow_bridges[@]}" &&
        prints '^allreduce .* mapped\+shared'
}
check "data goes through the host between bridges that are slower" with_sim takes_the_host

# on_machine RANKS OPTION...: with a GPU for each rank, unless an option says otherwise.
on_machine() {
    default_matrix "device mixed requests" "$1" -x GPURING_SIM_DEVICES="$1" "${@:2}"
}
check "the matrix passes on PCIe with two host bridges" with_sim on_machine 5 "${bridges[@]}"
check "the matrix passes with NVLink between pairs" with_sim on_machine 4 "${pairs[@]}"
check "the matrix passes under MPS" with_sim on_machine 3 "${mps[@]}"
check "the matrix passes with one work queue" with_sim on_machine 2 -x CUDA_DEVICE_MAX_CONNECTIONS=1
check "paired serves the five where one GPU has no pair" with_sim matrix paired 5 "device mixed" \
    -x GPURING_SIM_DEVICES=5 "${pairs[@]}"
check "mesh serves every collective through the host between bridges" with_sim matrix mesh 4 device \
    -x GPURING_SIM_DEVICES=4 "${slow_bridges[@]}"

stays_mapped() {
    job 2 "$program" duplicate_neighbours && all_take mapped && lacks overflow
}
check "26 edges of 5.3 MiB between two ranks stay mapped, in both kinds of graph" with_device unless_brief stays_mapped

# across LAYOUT COMMAND ARGUMENT... : appends the rank count and the hosts.
across() {
    local ranks hosts
    [[ -n ${TESTBED_HOSTS-} && -z ${TEST_ON_ONE_HOST-} ]] || skip "no namespaces here"
    read -r ranks hosts < <("$testbed" --hosts "$1")
    UCX_NET_DEVICES=net1 "${@:2}" "$ranks" --host "$hosts"
}
doubling=(--mca coll_gpuring_algorithm allreduce:hierarchical/mesh/recursive_doubling)
launches_with_the_same_bits() {
    job "$@" "${doubling[@]}" "$program" bits_of_a_short_share && all_meet 'launches == 4' &&
        job "$@" "${doubling[@]}" --mca coll_gpuring_launch_latency 0.001 "$program" bits_of_a_short_share &&
        all_meet 'launches == 5'
}
check "on 4 hosts the CPU saves a short share a launch, and gives the GPU's bits" with_sim \
    across 2+2+2+2 launches_with_the_same_bits
takes_planned_launches() {
    job "$@" -x VECTOR_BYTES=65536 --mca coll_gpuring_route all "$TEST_BUILD/test/mpi/costs" five &&
        all_meet "$warm && launches + copies <= 4" &&
        as_planned 0 65536 launches --nodes 8x2 --network socket &&
        as_planned 13 65536 launches --nodes 8x2 --network socket
}
check "on 8 hosts the five at 64 KiB take at most 4 launches, as gpuring-plan counts" with_sim \
    across 2+2+2+2+2+2+2+2 takes_planned_launches
pairs_across_hosts() {
    matrix paired "$1" device -x GPURING_SIM_DEVICES=4 "${pairs[@]}" "${@:2}"
}
check "paired has the nodes as its third level" with_sim across 4+3 pairs_across_hosts
