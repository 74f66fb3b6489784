# shellcheck shell=bash source=test/tap.sh
# Short calls in one launch: what they ask of the GPU, and that nothing changes their bits.
. "$(dirname "$0")/../tap.sh"
# shellcheck source=test/mpi/counts.sh
. "$TEST_SOURCE/mpi/counts.sh"

export GPURING_SIM_DEVICES=8
cd "$TEST_BUILD/test/mpi" || exit
forced=(--mca coll_gpuring_algorithm 'one_launch/mesh@4k-inf,one_launch/mesh_oneshot')
no_budget=(--mca coll_gpuring_spin_us 0)

# once TEST BYTES [OPTION...]: on 8 GPUs, with the settings that users have.
once() {
    costs "$1" mapped "$on_gpus && launches == 1 && copies == 0 && waits == 1 &&
        peer_read_bytes + peer_narrow_bytes == 0" 8 -x VECTOR_BYTES="$2" "${@:3}" &&
        lacks '^[a-z_]+ +(mesh|star)|resumed' && as_planned 0 "$2" all --nodes 8 && as_planned 5 "$2" all --nodes 8
}
from_small_bytes() {
    costs just_above_small_bytes mapped "$on_gpus && launches == 1 && copies == 0" 8
}
check "the five take one launch from small_bytes on" with_sim from_small_bytes
check "the five take one launch at 256 KiB, in every form" with_sim once five_in_every_form $((mib / 4))
check "the five take one launch at 1 MiB" with_sim once five $mib
check "the five take one launch with route=device, at 32 bytes" with_sim once five 32 --mca coll_gpuring_route device

# sums NOTE TEST RANKS [OPTION...]: the report has the note for the calls that ran as one_launch.
sums() {
    job "${@:3}" "${forced[@]}" ./one_launch "$2" && prints "^i?allreduce +one_launch .*$1"
}
as_mesh() {
    job 5 --mca coll_gpuring_algorithm mesh ./one_launch every_way && prints '^iallreduce +mesh '
}
check "the bits that one_launch must give are those of mesh" with_device as_mesh
check "one_launch gives mesh's bits in both shapes, also in place" with_device sums 'one_launch/mesh_oneshot; one_launch/mesh' every_way 8
check "one_launch gives mesh's bits with a budget of zero" with_device sums '' every_way 5 "${no_budget[@]}"
check "one_launch gives mesh's bits where ranks share a GPU" with_sim sums resumed every_way 4 -x GPURING_SIM_DEVICES=2
mixed() {
    sums '' mixed_memory 4 && prints '^iallreduce +mesh.* not one_launch: '
}
check "one_launch gives mesh's bits where ranks mix kinds of memory" with_device mixed
# The thread would launch for a rank that is away.
late=(--mca coll_gpuring_spin_us 10 --mca coll_gpuring_progress_thread 0)
check "one_launch with a rank that is seconds late" with_device sums resumed late_rank 4 "${late[@]}"
opposite() {
    sums '' opposite_orders 4 --mca coll_gpuring_scratch_bytes 32m "${late[@]}" && prints ' flagged words'
}
check "one_launch on two communicators in opposite orders, which fill the pool" with_device opposite
check "one_launch 10,000 times in a row" with_device sums '' in_a_row 2
for epochs in 1 3; do
    check "one_launch where every $epochs calls use the same epoch" with_device sums '' every_way 3 --mca coll_gpuring_epochs $epochs
done
check "one_launch where the epochs end while calls are in flight" with_device \
    sums '' opposite_orders 3 --mca coll_gpuring_epochs 4 "${late[@]}"
check "a rank that never launches is named, and no kernel waits on" with_device \
    sums '' absent_rank 3 --mca coll_gpuring_timeout 1 "${late[@]}"

# Every collective, type of count and alignment.
shape() {
    job "$2" --mca coll_gpuring_algorithm "one_launch/$1" "${@:3}" ./matrix device mixed && prints " one_launch/$1"
}
check "every collective by one_launch/mesh, on 16 ranks" with_sim unless_brief shape mesh 16 -x GPURING_SIM_DEVICES=16
check "every collective by one_launch/mesh, with a budget of zero" with_device shape mesh 3 "${no_budget[@]}"
check "every collective by one_launch/mesh_oneshot" with_device shape mesh_oneshot 5
check "every collective by one_launch/star" with_device shape star 4
