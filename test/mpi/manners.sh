# shellcheck shell=bash source=test/tap.sh
# Loading, starting and stopping UCX breaks no program that works without gpuring.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 2 -- bash "$0"
fi
# UCX and Open MPI stay inside one host, except in on_two_hosts.
export TEST_ON_ONE_HOST=1
. "$(dirname "$0")/../tap.sh"

manners=$TEST_BUILD/test/mpi/manners
# Otherwise Open MPI would load UCX itself.
export OMPI_MCA_pml=ob1
# So that calls on host buffers start it. host_programs.sh has the default.
export OMPI_MCA_coll_gpuring_transport=ucx
unmapped=(--mca coll_gpuring_mapping 0)
logged=(--mca coll_gpuring_verbose 2)

with_cuda_ucx() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    with_sim "$@"
}

with_late_ucx() {
    ! ldd "$manners" | grep -q libucp || skip "this Open MPI loads UCX itself"
    "$@"
}

with_namespaces() {
    [[ -n ${TESTBED_HOSTS-} ]] || skip "no namespaces here"
    "$@"
}

# on_two_hosts OPTION...: a job with a rank on each.
on_two_hosts() {
    export UCX_NET_DEVICES=net1 OMPI_MCA_btl=self,tcp
    with_namespaces job 2 --host h1,h2 "$@"
}

check "starting UCX leaves signal handlers, the mask and the stack alone" job 2 "$manners" signals
traps() {
    if [[ $device == none ]]; then
        job 2 "$manners" traps
    else
        job 2 "${unmapped[@]}" "$manners" traps
    fi
}
check "floating-point traps are not tripped" traps
check "floating-point flags and modes stay" job 2 "$manners" flags
check "starting UCX leaves the environment alone" job 2 "$manners" environment
decimal_comma() {
    printf '%s\n' LC_NUMERIC 'decimal_point ","' 'thousands_sep "."' 'grouping 3' 'END LC_NUMERIC' |
        localedef --force "$scratch/comma" 2>/dev/null
    [[ -e $scratch/comma/LC_NUMERIC ]] || skip "localedef cannot make a locale"
    job 2 -x LOCPATH="$scratch" "$manners" locale
}
check "UCX starts in a locale with a decimal comma" decimal_comma

# hears RESULT OPTION...
hears() {
    job 2 "${@:2}" "$manners" ucx_hears_munmap && prints "UCX has $1"
}
check "Open MPI still hears of munmap" job 2 "$manners" open_mpi_hears_munmap ucx_hears_munmap
check "UCX hears of munmap" hears 'a cache'
check "UCX hears of munmap after pml/ucx has declined" hears 'a cache' --mca pml ob1,ucx --mca pml_ucx_tls none
check "without Open MPI's hooks, UCX keeps no cache" with_late_ucx hears 'no cache' --mca memory ^patcher
check "new threads that unmap at once do not deadlock in UCX" job 2 "$manners" new_threads_unmap_at_once

by_default() {
    unset OMPI_MCA_coll_gpuring_transport
    "$@"
}
check "host calls do not start CUDA" with_late_ucx with_sim by_default job 2 "$manners" devices_are_chosen_late on_device
peer_lacks_cuda() {
    job 1 "${unmapped[@]}" "$manners" on_device : -n 1 "${exported[@]}" env UCX_TLS=sm,tcp "$manners" on_device &&
        prints "^allreduce .*bounced .*a peer's UCX has no CUDA support"
}
check "only one rank's UCX has CUDA" with_cuda_ucx peer_lacks_cuda
root_lacks_cuda() {
    export UCX_NET_DEVICES=net1 OMPI_MCA_btl=self,tcp
    with_namespaces job 1 --mca coll_gpuring_tcp_as_rdma 1 --host h1 env UCX_TLS=tcp "$manners" bcast_on_device : \
        -n 1 --host h2 "${exported[@]}" "$manners" bcast_on_device
}
check "only one rank's UCX has CUDA, and the other learns that from its first data" with_cuda_ucx by_default root_lacks_cuda
releases_differ() {
    job 1 "$manners" on_host : -n 1 "${exported[@]}" env SPY_RELEASE=1 "$manners" on_host &&
        prints '^allreduce .* relayed .*different releases of UCX'
}
check "ranks of a node that have different releases of UCX take the relay" releases_differ

# LD_BIND_NOW resolves what -fno-plt would.
hardened() {
    local installed=${OMPI_MCA_opal_mca_base_component_path%%:*}
    cp "$installed/mca_coll_gpuring.so" "$scratch" &&
        cp "$TEST_BUILD/test/mpi/.libs/hardened.so" "$scratch/component.so" || return
    OMPI_MCA_opal_mca_base_component_path=$scratch${OMPI_MCA_opal_mca_base_component_path#"$installed"}
    job 2 -x LD_BIND_NOW=1 "$manners" ucx_is_not_loaded on_host && prints '^allreduce +[a-z_]+ +1 '
}
check "linked with -z now, the component loads, and MPI_Init loads no UCX" with_late_ucx hardened

without_dlopen() {
    [[ $MPIRUN == /usr/bin/* ]] || skip "this Open MPI's headers would have to be derived again"
    printf '%s\n' '#include_next <ompi_config.h>' '#undef OPAL_HAVE_DL_SUPPORT' \
        '#define OPAL_HAVE_DL_SUPPORT 0' >"$scratch/ompi_config.h"
    cd "$scratch" && ! "$TEST_SOURCE/../configure" --without-cuda CPPFLAGS="-I$scratch" \
        ${TEST_UCX:+"--with-ucx=${TEST_UCX%/*}"} >"$output" 2>&1 && prints 'error: .*--disable-dlopen'
}
check "configure refuses an Open MPI that loads no components" without_dlopen

# late TEST...: on one host, and then on two.
late() {
    local options=(--mca async_mpi_finalize 1 -x FINALIZED)
    FINALIZED=$(mktemp -u -p "$scratch") job 2 "${options[@]}" "$manners" "$@" &&
        FINALIZED=$(mktemp -u -p "$scratch") on_two_hosts "${options[@]}" "$manners" "$@"
}
check "MPI_Finalize without a fence returns before a late rank reaches it" late on_host last_rank_is_late
root_leaves_first() {
    FINALIZED=$(mktemp -u -p "$scratch") on_two_hosts --mca async_mpi_finalize 1 -x FINALIZED "$manners" root_leaves_first
}
check "a rank that is late for its last calls still gets their data" root_leaves_first
check "a rank that is late for its last calls gets their data through the relay" by_default root_leaves_first
check "MPI_Finalize without a fence, where no rank is late" job 3 --mca async_mpi_finalize 1 "$manners" every_function

# small_shm RANKS SIZE OPTION...
small_shm() {
    mount -t tmpfs -o "size=$2" shm /dev/shm || return
    local status=0
    job "$1" "${@:3}" "$manners" every_function || status=$?
    umount /dev/shm && return "$status"
}
check "16 ranks with 64 MiB of /dev/shm" with_schedules with_namespaces small_shm 16 64m
check "4 ranks with 24 MiB of /dev/shm, and UCX_TLS set" with_schedules with_namespaces small_shm 4 24m -x UCX_TLS=sm,self

check "another library closes its endpoint to the peer" with_cuda_ucx \
    job 2 "$manners" another_library_closes_an_endpoint

job_size() {
    on_two_hosts -x SPY_PRINTS=1 "$manners" on_host && prints 'endpoints=2 ranks_on_node=1$'
}
check "UCX is told the job's size" job_size
site_settings() {
    printf '%s\n' UCX_MAX_EAGER_RAILS=3 UCX_TCP_CONN_NB=y >"$scratch/ucx.conf"
    cd "$scratch" && job 2 -x SPY_PRINTS=1 -x UCX_MAX_RNDV_RAILS=2 "$manners" on_host &&
        prints 'ranks_on_node=2$' && prints '^UCX_MAX_EAGER_RAILS=3$' && prints '^UCX_MAX_RNDV_RAILS=2$' &&
        prints '^UCX_RNDV_FRAG_SIZE=.*cuda:256K' && lacks CONN_NB
}
check "what ucx.conf and the environment set stands" site_settings

# Up to 1.18 UCX serves one GPU, in whose context it must be polled.
two_gpus() {
    job 2 "${unmapped[@]}" "${logged[@]}" "$manners" on_two_gpus && prints ' direct;' || return
    if ucx_info -v | grep -Eq '(Version|version:) 1\.1[3-8]\.'; then
        prints 'bounced; .*one GPU per process'
    else
        lacks bounced
    fi
}
check "a process uses two GPUs" with_cuda_ucx two_gpus
check "UCX is polled while no context is current" with_cuda_ucx \
    job 2 "${unmapped[@]}" -x UCX_RNDV_SCHEME=put_zcopy "$manners" polled_without_context

# over_rdma PATH OPTION...: the spy lists a NIC, while the data goes over TCP.
over_rdma() {
    on_two_hosts "${logged[@]}" "${@:2}" "$manners" on_device && prints "^allreduce .* device +${1%%;*}( |$)" &&
        prints "$1"
}
check "a NIC that registers GPU memory is given that memory" with_cuda_ucx over_rdma direct -x SPY_NIC=cuda_ipc
check "a NIC without GPUDirect is not given GPU memory" with_cuda_ucx over_rdma 'bounced; .*no GPUDirect RDMA' -x SPY_NIC=tcp
check "a NIC that refuses the pool is not given GPU memory" with_cuda_ucx \
    over_rdma 'bounced; .*refuses to register' -x SPY_NIC=cuda_ipc -x SPY_REFUSES=$((1 << 30))
# all_from_pools OPTION...
all_from_pools() {
    on_two_hosts -x SPY_WANTS_HANDLES=1 "$@" "$manners" every_function_on_device && prints 'has a handle'
}
check "UCX is given the pinned pool's registration" with_sim all_from_pools -x SPY_NIC=tcp
buffer_is_refused() {
    all_from_pools -x SPY_NIC=cuda_ipc -x SPY_REFUSES=$((4 << 20)) && prints ' direct' && lacks bounced
}
check "a buffer that a NIC refuses passes through the pool" with_cuda_ucx buffer_is_refused
