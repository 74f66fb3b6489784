# shellcheck shell=bash source=test/tap.sh
# A whole GPU program, with halos by MPI_Isend: gpuring-env --point-to-point, and the doctor's verdict.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 2 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

solver=$TEST_BUILD/examples/conjugate_gradient
unset OMPI_MCA_pml_ucx_tls OMPI_MCA_pml_ucx_devices
export UCX_NET_DEVICES=lo
[[ -z ${TESTBED_HOSTS-} ]] || export OMPI_MCA_btl=self,vader

with_cuda_in_ucx() {
    ucx_has_cuda || skip "this UCX lacks CUDA"
    with_device "$@"
}

# Its ompi_info loads the component.
print_set_up() {
    PATH=$TEST_BIN:$(dirname "$MPIRUN"):$PATH ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=$sanitizer gpuring-env --point-to-point
}

set_up() {
    local commands
    commands=$(print_set_up) && eval "$commands"
}

# The example's problem, solved anew.
serial_residual() {
    python3 -c "
grid = [(row, column) for row in range(96) for column in range(96)]
def times(v):
    return {(i, j): 4 * v[i, j] - sum(v.get(p, 0) for p in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1))) for i, j in grid}
def dot(a, b): return sum(a[p] * b[p] for p in grid)
r = d = {(i, j): (7 * i + 3 * j) % 11 - 5 for i, j in grid}
for _ in range(60):
    q, old = times(d), dot(r, r)
    step = old / dot(d, q)
    r = {p: r[p] - step * q[p] for p in grid}
    ratio = dot(r, r) / old
    d = {p: r[p] + ratio * d[p] for p in grid}
print('%.6e' % dot(r, r) ** 0.5)"
}

# solves ALGORITHM [OPTION...]
solves() {
    set_up && job 4 "${@:2}" "$solver" && prints "on 4 ranks: residual $(serial_residual)," &&
        prints "^allreduce +$1 +122 .* device "
}
check "the solver gives the serial residual in a node" with_cuda_in_ucx solves one_launch
on_two_hosts() {
    [[ -n ${TESTBED_HOSTS-} ]] || skip "no namespaces here"
    UCX_NET_DEVICES=net1 solves short --host h1:2,h2:2
}
check "the solver gives the serial residual on 2 + 2 ranks" with_cuda_in_ucx on_two_hosts

is_cuda_aware() {
    ompi_info --parsable | grep -Eq '^mca:(accelerator:cuda|btl:smcuda)'
}

finds_what_works() {
    launch 2 gpuring-doctor || return
    is_cuda_aware || { prints '^warning +MPI_Send +it crashes on GPU memory as' && prints 'gpuring-env --point-to-point'; } || return
    set_up && launch 2 gpuring-doctor || return
    if is_cuda_aware; then
        prints '^ok +MPI_Send +it takes GPU memory too, also in datatypes with gaps'
    else
        prints '^warning +MPI_Send +it takes contiguous GPU memory, but crashes on a datatype with gaps' && prints PETSc
    fi
}
check "the doctor finds out what MPI_Send takes, with the option and without" with_cuda_in_ucx finds_what_works

says_what_is_missing() {
    if ucx_has_cuda || is_cuda_aware; then
        skip "this stack has CUDA"
    fi
    ! print_set_up >"$scratch/commands" 2>"$output" && [[ ! -s $scratch/commands ]] &&
        prints 'needs a UCX with CUDA support, and the one in /.* has none' && launch 2 gpuring-doctor &&
        prints '^warning +MPI_Send +it crashes on GPU memory, since neither Open MPI nor UCX [0-9.]+ has CUDA' &&
        prints PyTorch && lacks 'Signal|Segmentation'
}
check "with a UCX that lacks CUDA, gpuring-env and the doctor say why MPI_Send cannot take GPU memory" with_device says_what_is_missing
