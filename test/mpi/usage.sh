# shellcheck shell=bash source=test/tap.sh
# Selection, settings and the report, as a user meets them.
. "$(dirname "$0")/../tap.sh"

program=("$TEST_BUILD/test/mpi/matrix" host)
report=(--mca coll_gpuring_report 1)

# prints_all PATTERN...
prints_all() {
    local pattern
    for pattern; do
        prints "$pattern" || return
    done
}

silent() {
    launch "$@" "${program[@]}" && [[ ! -s $output ]]
}
check "the literal --mca coll gpuring prints nothing" silent 2 --mca coll gpuring
check "unless it is named, gpuring ignores even bad settings" \
    silent 2 "${report[@]}" --mca coll_gpuring_algorithm nonsense

check "gpuring works with LD_BIND_NOW" silent 2 --mca coll gpuring -x LD_BIND_NOW=1

takes_part() {
    launch 2 "${report[@]}" "$@" "${program[@]}" && prints '^allgather +[a-z_]+ +[1-9]'
}
check "coll_gpuring_enable=1 selects gpuring" takes_part --mca coll_gpuring_enable 1
check "an explicit list of components selects gpuring" takes_part --mca coll gpuring,basic,libnbc,self

excludes() {
    takes_part --mca coll gpuring --mca coll_base_verbose 9 --mca coll_gpuring_exclude ' Tuned, ' &&
        prints 'selecting +basic' && lacks 'selecting +tuned'
}
check "coll_gpuring_exclude leaves a component out" excludes

# stops NAME VALUE PATTERN
stops() {
    ! launch 2 --mca coll gpuring --mca "coll_gpuring_$1" "$2" "${program[@]}" &&
        prints_all "coll_gpuring_$1=\"$2\"" "$3" && lacks 'Signal'
}
check "an unknown algorithm stops the job" stops algorithm rnig '"rnig" is not one of: auto, ring, .*rhd'
check "an unknown route stops the job" stops route gpu 'auto, device, all'
check "a malformed size stops the job" stops small_bytes 12abc 'not a size'
check "a malformed switch stops the job" stops enable maybe '0, 1'

misspelt() {
    takes_part --mca coll gpuring --mca coll_gpuring_algoritm ring &&
        prints_all 'no setting coll_gpuring_algoritm' 'algorithm, report'
}
check "a misspelt setting is pointed out" misspelt

rules() {
    job 3 --mca coll_gpuring_algorithm ' AllReduce : RHD @ 0 - 1K , bcast:Tree, ' "${program[@]}" &&
        prints_all '^allreduce +rhd ' '^bcast +tree ' '^reduce +short ' &&
        lacks '^(allreduce|bcast) +underlying'
}
check "rules for algorithms are read whatever their case, spaces and last comma" rules

route_device() {
    job 2 --mca coll_gpuring_route device "${program[@]}" device &&
        prints_all '^allreduce +short .* host ' '^allreduce +one_launch .* device ' && lacks '^allreduce +underlying'
}
check "route=device changes nothing in one node" with_device route_device

default_threshold() {
    job 2 "${program[@]}" && prints '^allreduce +short +10 ' && prints '^gather +short ' && prints '^gather +[^s]'
}
check "by default, calls of up to 16 KiB are short, and the five on the host up to 128 KiB" default_threshold

# Of the ten allreduces, four have 1 or 3 ints, and two each have 67, 4099 and 30011.
counts() {
    launch 2 --mca coll gpuring --mca coll_gpuring_report all \
        --mca coll_gpuring_algorithm allreduce:ring@257-inf "${program[@]}" &&
        prints_all 'report for rank 0' 'report for rank 1' \
            "^allreduce +ring +6 +$((2 * 4 * (67 + 4099 + 30011))) +[0-9.]+ +host +shared$" \
            "^allreduce +short +4 +$((2 * 4 * (1 + 3))) "
}
check "the report counts calls and bytes" counts

# The manual's table has a row for exactly the settings that are registered.
listed() {
    ompi_info --param coll gpuring --level 9 --parsable >"$output" &&
        prints 'coll_gpuring_algorithm:help:.*Names.* hierarchical' &&
        diff <(grep -o 'param:coll_gpuring_[a-z_]*:help:.' "$output" | cut -d: -f2 | sort) \
            <(grep -o '^| .coll_gpuring_[a-z_]*' "$TEST_SOURCE/../docs/settings.md" | cut -c4- | sort)
}
check "ompi_info --level 9 and the manual list the same settings" listed
handful() {
    ompi_info --param coll gpuring --parsable >"$output" && prints 'coll_gpuring_report:help:' &&
        (($(grep -c 'param:coll_gpuring_[a-z_]*:help:' "$output") <= 6))
}
check "without a level, ompi_info lists a handful of settings" handful
unlisted() {
    ompi_info --param coll gpuring --level 9 --parsable >"$output" && lacks 'epochs|tcp_as_rdma' &&
        takes_part --mca coll gpuring --mca coll_gpuring_verbose 1 --mca coll_gpuring_epochs 3 --mca coll_gpuring_tcp_as_rdma 1 &&
        prints_all coll_gpuring_epochs=3 coll_gpuring_tcp_as_rdma=1 && lacks 'no setting'
}
check "the settings for tests are not listed, and work" unlisted

env_tool() {
    local once
    once=$(gpuring-env) && eval "$once" && [[ $(gpuring-env) == "$once" ]] &&
        ! gpuring-env --smi 2>"$output" && prints 'unknown argument "--smi"'
}
check "gpuring-env can be repeated, and refuses what it does not know" env_tool

# names_package PACKAGE OPTION
names_package() {
    cd "$scratch" && ! "$TEST_SOURCE/../configure" "${@:2}" >"$output" 2>&1 && prints "package.* $1"
}
check "configure without Open MPI names its package" names_package libopenmpi-dev --with-ompi=/nonexistent
ompi=--with-ompi=$(dirname "$(dirname "$MPIRUN")")
check "configure without UCX names its package" names_package libucx-dev "$ompi" --with-ucx=/nonexistent
check "configure without CUDA names its package" names_package cuda-toolkit "$ompi" --with-cuda=/nonexistent \
    ${TEST_UCX:+"--with-ucx=${TEST_UCX%/*}"}
