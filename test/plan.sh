# shellcheck shell=bash source=test/tap.sh
# gpuring-plan.
. "$(dirname "$0")/tap.sh"

plan() {
    gpuring-plan "$@" >"$output" 2>&1
}

# On 8 nodes, 2 * 7/8 of 64 MiB is the bound; one ring through all 64 ranks sends 2 * 63/64.
table() {
    plan allreduce 64m --nodes 8x8 && prints '^\* .* 112 MiB' && prints '^  ring .* 126 +126 MiB' &&
        prints '^choice: [a-z]' && lacks star
}
check "a plan's table has steps, bytes and the choice" table

uneven() {
    plan --nodes '4 + 1 + 3' --pods 2+1 --size 1MiB --collective AllGather --algorithm Pipeline, &&
        prints 'on 8 ranks, 3 nodes, 2 pods' && prints 'pipeline +does not apply' &&
        prints '^choice: .*\(not pipeline: the nodes differ in size\)'
}
check "a plan for uneven nodes in pods" uneven

settings() {
    OMPI_MCA_coll_gpuring_tile_bytes=64k plan bcast 1m --nodes 2x1 --algorithm ring \
        --set rdma_bandwidth=1 --set rdma_latency=2 &&
        prints '^\* ring +1.09 ms +1 +1 MiB +16 +64 KiB' # 16 * (2 + 65.536) microseconds, and a launch
}
check "a plan's settings come from --set and from the environment" settings

listing() {
    plan reduce_scatter 3k --nodes 3 --algorithm ring --rank 1 &&
        prints 'offer +input\[0:1024\] to rank 2' &&
        prints 'combine scratch\[2048:3072\] = input\[2048:3072\], rank 0' &&
        prints 'combine output\[1024:2048\] = input\[1024:2048\], rank 0'
}
check "one rank's plan" listing

# Each node's four ranks send half of their 1 MiB to the other node.
exchange() {
    plan alltoall 1m --nodes 2x4 && prints '^. mesh .* 1 +2 MiB' &&
        prints '^. pairwise .* 7 +2 MiB' && prints '^. hierarchical/.* 2 MiB' && lacks ' ring' &&
        plan alltoall 1m --nodes 3+1 --algorithm hierarchical &&
        prints '^choice: .*\(not hierarchical: the nodes differ in size\)'
}
check "a plan for an alltoall" exchange

variable_counts() {
    plan alltoallv 64 --nodes 2x4 --algorithm 'pairwise@0-1m' && prints '^choice: mesh .*point-to-point' &&
        prints 'hierarchical .*only short blocks' && plan alltoallv 64 --nodes 2x4 --algorithm alltoall:pairwise &&
        prints '^choice: pairwise \(forced\)'
}
check "no size steers an alltoallv" variable_counts

one_block() {
    plan scatter 8k --nodes 8 --algorithm nb@1k-1k && prints '^choice: nb \(forced\)' &&
        plan gather 2k --nodes 8 && prints '^choice: short$'
}
check "the payload of a gather or scatter is one block" one_block

# chooses PATTERN ARGUMENT...
chooses() {
    plan "${@:2}" && prints "^choice: $1"
}
short_launch() {
    local collective
    for collective in allreduce allgather reduce_scatter bcast reduce; do
        chooses 'one_launch/[a-z_]+$' $collective 32 --nodes 8 && prints '^per rank: 1 launch' &&
            prints '^short: unless all ranks are on mapped GPUs' || return
    done
    chooses one_launch allreduce 16385 --nodes 8 && lacks '^short: unless' && prints '^short: on host buffers' &&
        chooses one_launch allreduce 131073 --nodes 8 && lacks '^short'
}
check "a short call on one node's GPUs takes one launch" short_launch
short_route() {
    chooses 'short$' allreduce 16k --nodes 17 && prints '^path: shared$' && lacks '^per rank' &&
        chooses 'short$' allreduce 64 --nodes 8 --set mapping=0 && chooses 'short$' alltoall 64 --nodes 8 &&
        chooses 'short$' bcast 64 --nodes 3+2 && prints '^path: shared, and relayed' &&
        chooses 'short .*a blocking call goes to the stock' bcast 64 --nodes 3x1 &&
        chooses 'short .*a blocking call goes to the stock' bcast 64 --nodes 3 --set shared_bytes=0 &&
        chooses 'short$' allreduce 64 --nodes 17 --set route=device &&
        plan bcast 64 --nodes 3+2 --rank 1 && prints '^short: .* instead of this schedule'
}
check "a short call that is not on one node's GPUs takes the short route" short_route
not_short() {
    local schedule='[a-z_/]+$' stock='.*goes to the stock components' setting
    for setting in small_bytes=63 route=all route=device reproducible=1; do
        chooses "$schedule" allreduce 64 --nodes 3+2 --set $setting && lacks '^(choice: )?short' || return
    done
    chooses 'ring \(forced\)' allreduce 64 --nodes 3+2 --algorithm ring &&
        chooses "$stock" gather 64 --nodes 3+2 && chooses "$stock" alltoall 128k --nodes 8
}
check "a short call takes another route if a setting or its function rules that one out" not_short

batches() {
    plan alltoall 3k --nodes 3 --algorithm pairwise --rank 1 &&
        prints '^ +0  offer +input\[2048:3072\] to rank 2$' && prints '^ +1  combine output\[0:1024\] = rank 0$' &&
        prints '^ +1  offer +input\[0:1024\] to rank 0$' && prints '^ +2  combine output\[2048:3072\] = rank 2$'
}
check "a plan with batches" batches

gib_in_few_launches() {
    local collective
    for collective in allreduce allgather reduce_scatter bcast reduce; do
        plan $collective 1g --nodes 8 && awk '$1 == "per" { found = $3 <= 160 } END { exit !found }' "$output" || return
    done
    plan allreduce 1024t --nodes 8 && prints 'too many launches to count'
}
check "1 GiB on 8 GPUs takes at most 160 launches" gib_in_few_launches

# Where bytes are dear, two steps beat sending the whole vector to everyone. Where launches are, not.
links() {
    plan allreduce 32k --nodes 8 && prints '^choice: one_launch/mesh_oneshot$' &&
        plan allreduce 32k --nodes 8 --link pcie && prints '^choice: one_launch/mesh$' &&
        plan allreduce 1m --nodes 8 && prints '^choice: one_launch/mesh$' && prints '^per rank: 1 launch' &&
        plan allreduce 1m --nodes 8 --link pcie && prints '^choice: rhd$' &&
        plan allreduce 64m --nodes 8 --link pcie --host-bridges 2 && prints '^choice: ring$' &&
        plan allreduce 64m --nodes 8 --link pairs && prints '^choice: paired$' &&
        plan allreduce 32k --nodes 8 --ranks-per-gpu 2 --mps && prints '^choice: one_launch' &&
        plan allreduce 32k --nodes 8 --ranks-per-gpu 2 && prints '^choice: mesh_oneshot$' &&
        plan allreduce 4m --nodes 8 && prints '^choice: mesh$' &&
        plan allreduce 4m --nodes 8 --ranks-per-gpu 8 && prints '^choice: mesh_oneshot'
}
check "the link and shared GPUs steer the choice" links

# A ring of four sends 6 messages per rank, and those of two ranks leave a node.
picture() {
    plan allreduce 16k --nodes 2+2 --algorithm ring --svg "$scratch/ring.svg" &&
        python3 -c 'import sys, xml.dom.minidom as m; m.parse(sys.argv[1])' "$scratch/ring.svg" &&
        [[ $(grep -c "class='across'><title>" "$scratch/ring.svg") == 12 ]] &&
        [[ $(grep -c "class='inside'><title>" "$scratch/ring.svg") == 12 ]]
}
check "a plan's timeline is drawn" picture

keeps_the_file() {
    echo earlier >"$scratch/kept.svg"
    ! plan allreduce 1m --nodes 2048x8 --svg "$scratch/kept.svg" && prints 'at most 256 ranks' &&
        [[ $(<"$scratch/kept.svg") == earlier ]]
}
check "a picture that is too large leaves its file alone" keeps_the_file

manual() {
    local images=$TEST_SOURCE/../docs/images picture
    mkdir "$scratch/images" && cd "$scratch/images" && sh "$images/draw.sh" || return
    for picture in *.svg; do
        cmp "$picture" "$images/$picture" || return
    done
}
check "the manual's pictures are current" manual

# refuses PATTERN ARGUMENT...
refuses() {
    plan "${@:2}"
    [[ $? == 2 ]] && prints "$1"
}
check "gpuring-plan refuses a call without arguments" refuses 'COLLECTIVE is missing'
check "gpuring-plan refuses a call without a layout" refuses '--nodes is missing' bcast 1m
check "gpuring-plan refuses an unknown collective" refuses 'COLLECTIVE "alreduce".*allgather, allreduce' alreduce 1m --nodes 2
check "gpuring-plan refuses a bad size" refuses 'SIZE "1q"' bcast 1q --nodes 2
check "gpuring-plan refuses an empty size" refuses 'SIZE "0"' bcast 0 --nodes 2
for layout in 8x 0x4 4++1 -3 2x2x2 1048576x1048576 ''; do
    check "gpuring-plan refuses the layout \"$layout\"" refuses '--nodes "' bcast 1m --nodes "$layout"
done
check "gpuring-plan refuses pods that do not add up" refuses '--pods "2\+3".*5 nodes.*has 4' bcast 1m --nodes 4x2 --pods 2+3
check "gpuring-plan refuses a rank out of range" refuses '--rank "8".*0 to 7' bcast 1m --nodes 4x2 --rank 8
check "gpuring-plan refuses an unknown link" refuses '--link "sata"' bcast 1m --nodes 2 --link sata
check "gpuring-plan refuses more ranks on a GPU than there are" refuses '--ranks-per-gpu "3".*1 to 2' bcast 1m --nodes 2 --ranks-per-gpu 3
check "gpuring-plan refuses an unknown algorithm" refuses '--algorithm "rign"' bcast 1m --nodes 2 --algorithm rign
check "gpuring-plan refuses an unknown setting" refuses '--set: "speed"' bcast 1m --nodes 2 --set speed=1
check "gpuring-plan refuses an unknown option" refuses '--nodez is not an option' bcast 1m --nodez 2
check "gpuring-plan refuses a missing value" refuses '--nodes needs a value' bcast 1m --nodes
