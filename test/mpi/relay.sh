# shellcheck shell=bash source=test/tap.sh
# Tiles that go through Open MPI, also where UCX was meant to carry them and cannot.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]]; then
    if ! reason=$("$testbed" 1 -- true 2>&1); then
        echo "1..0 # SKIP no namespaces here: ${reason//$'\n'/ }"
        exit
    fi
    exec "$testbed" 2 --links 2 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit
export UCX_NET_DEVICES=net1 OMPI_MCA_pml=ob1
no_network=(-x 'UCX_TLS=sm,self')
all_for_ucx=(--mca coll_gpuring_transport ucx)
unreachable='UCX cannot reach a peer'
all_sweeps='host device mixed requests'
[[ $device != none ]] || all_sweeps=host

# hosts LAYOUT: sets `ranks`, and the options `on_hosts`.
hosts() {
    local list
    read -r ranks list < <("$testbed" --hosts "$1")
    on_hosts=(--host "$list" --map-by node)
}

# relayed LAYOUT ALGORITHM "TEST..." PATHS NOTE OPTION...
relayed() {
    hosts "$1"
    matrix "$2" "$ranks" "$3" "${on_hosts[@]}" "${@:6}" && prints "^allreduce +$2 .* $4( .*$5|$)"
}
check "host buffers by default: hierarchical on 2+2" relayed 2+2 hierarchical host 'relayed\+shared' ''
check "no network: hierarchical on 2+2, host buffers meant for UCX" \
    relayed 2+2 hierarchical host 'direct\+relayed' "$unreachable" "${no_network[@]}" "${all_for_ucx[@]}"
check "no network: hierarchical on 2+2, device buffers" \
    relayed 2+2 hierarchical device 'mapped\+relayed' "$unreachable" "${no_network[@]}"
check "no network: mesh on 3+2, mixed buffers" relayed 3+2 mesh mixed '[a-z+]*relayed[a-z+]*' '' "${no_network[@]}"

# automatic NOTE OPTION...: the whole matrix on 1+1, with nothing else set.
automatic() {
    hosts 1+1
    default_matrix "$all_sweeps" 2 "${on_hosts[@]}" "${@:2}" && prints "^allreduce .* relayed .*$1"
}
check "no network: the default settings" with_device automatic "$unreachable" "${no_network[@]}"
check "UCX has only the loopback device" with_device automatic "$unreachable" -x UCX_NET_DEVICES=lo
check "coll_gpuring_transport=pml relays GPU data" automatic 'coll_gpuring_transport is pml' --mca coll_gpuring_transport pml
assertions() {
    hosts 1+1
    job 2 "${on_hosts[@]}" --mca coll_gpuring_transport pml ./own_messages assertions && prints '^allreduce .* relayed'
}
check "a communicator's assertions do not hold for the relay" assertions

# UCX itself warns of such settings, so these jobs are only launched.
# warned_of NOTE OPTION...
warned_of() {
    hosts 2+1
    launch 3 --mca coll gpuring --mca coll_gpuring_report all "${on_hosts[@]}" "${all_for_ucx[@]}" "${@:2}" ./matrix host &&
        prints "^allreduce .*relayed .*$1"
}
check "UCX_NET_DEVICES names no device" warned_of 'UCX' -x UCX_NET_DEVICES=mlx5_9:1
check "UCX cannot start" warned_of 'UCX could not start on a rank' -x UCX_TLS=none
one_lacks_ucx() {
    launch 2 --mca coll gpuring --mca coll_gpuring_report all "${all_for_ucx[@]}" --host h1:2 ./matrix host : \
        -n 1 --host h2 "${exported[@]}" env UCX_TLS=none ./matrix host &&
        prints '^allreduce .* direct\+relayed .*UCX could not start on a rank'
}
check "UCX cannot start on one rank" one_lacks_ucx

no_route() {
    PATH=$PATH:/usr/sbin
    ip -n h1 route add unreachable 10.99.2.2/32 && ip -n h2 route add unreachable 10.99.2.1/32 || return
    automatic "$unreachable" -x UCX_NET_DEVICES=net2 "${all_for_ucx[@]}"
}
check "UCX's network has no route between the hosts" no_route

# libfabric's TCP provider stands in for a fabric that UCX lacks.
fabric=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include tcp -x FI_TCP_IFACE=net1)
with_libfabric() {
    ompi_info --parsable | grep -q '^mca:mtl:ofi' || skip "this Open MPI has no libfabric"
    "$@"
}
check "Open MPI's fabric is preferred to UCX" with_libfabric \
    relayed 1+1 ring "$all_sweeps" relayed 'Open MPI has a faster network' "${fabric[@]}"
check "coll_gpuring_transport=ucx prefers UCX to Open MPI's fabric" with_libfabric \
    relayed 1+1 ring host direct '' "${fabric[@]}" --mca coll_gpuring_transport ucx
session_on_fabric() {
    [[ $TEST_OMPI_VERSION != 4.* ]] || skip "needs Open MPI 5"
    hosts 1+1
    errs "$ranks" "${on_hosts[@]}" "${fabric[@]}" ./neighbours in_a_session
}
check "a session's communicator on Open MPI's fabric" with_libfabric session_on_fabric

over_pml_ucx() {
    [[ $TEST_OMPI_VERSION != 4.* ]] || skip "needs the Open MPI that has gpuring's UCX"
    relayed 2+1 ring host 'relayed\+shared' '' --mca pml ucx --mca coll_gpuring_transport pml
}
check "the relay over pml/ucx" over_pml_ucx

# on_two_hosts PROGRAM...: on 2+2 ranks, whose calls may fail.
on_two_hosts() {
    hosts 2+2
    with_schedules launch 4 --mca coll gpuring "${on_hosts[@]}" "${no_network[@]}" "$@"
}
check "relayed: many calls in flight, persistent ones, and freed communicators" \
    on_two_hosts ./requests threads waits_in_reverse many_in_flight persistent_in_any_order objects_are_freed
check "relayed: mismatches are errors" on_two_hosts --mca coll_gpuring_algorithm ring ./mismatches by_default
two_roots() {
    errs 3 --host h1:2,h2:1 --mca coll_gpuring_shared_bytes 0 --mca btl self,tcp --mca coll_gpuring_algorithm ring \
        ./mismatches two_roots_then_a_call
}
check "relayed: two roots are caught by the next call" two_roots
strict() {
    ! on_two_hosts "${all_for_ucx[@]}" --mca coll_gpuring_strict 1 ./matrix host && prints "strict forbids relaying .*$unreachable"
}
check "coll_gpuring_strict forbids relaying what was meant for UCX" strict
explained() {
    on_two_hosts --mca coll_gpuring_verbose 2 ./neighbours on_host &&
        prints "path to rank .: relayed through Open MPI, as host data is" &&
        on_two_hosts "${all_for_ucx[@]}" --mca coll_gpuring_verbose 2 ./neighbours on_host &&
        prints "path to rank .: relayed through Open MPI, since $unreachable" &&
        on_two_hosts "${all_for_ucx[@]}" gpuring-doctor && prints "relayed to 1, 3 \($unreachable\)"
}
check "the log and the doctor say why data is relayed" explained
