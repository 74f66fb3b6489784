# shellcheck shell=bash source=test/tap.sh
# Tuning files: as gpuring-bench writes them, and as people edit and save them.
. "$(dirname "$0")/tap.sh"

cd "$scratch" || exit
mkdir -p home/.openmpi
export HOME=$scratch/home
bench=("$TEST_BIN/gpuring-bench" --seconds 0.001)
one_bcast=("${bench[@]}" --collectives bcast --min 1m --max 1m)
clean='# tuned\ncoll_gpuring_algorithm = bcast:binomial\ncoll_gpuring_peer_bandwidth = 2\n'

# named FILE COMMAND...: as the manual says.
named() {
    OMPI_MCA_mca_base_envar_file_prefix=$scratch/$1 "${@:2}"
}

plan() {
    gpuring-plan bcast 1m --nodes 2 "$@" >"$output" 2>&1
}

# 12 + 524.288 microseconds, and a launch.
plans_as_clean() {
    plan "$@" && prints '^\* binomial +546 us'
}

# acts_as_clean TEXT [MESSAGE]: in a job and in gpuring-plan. There is no other message.
acts_as_clean() {
    printf '%b' "$1" >tuned.conf
    named tuned.conf job 2 "${one_bcast[@]}" && prints '^bcast .* gpuring +binomial ' && says "${2-}" &&
        plans_as_clean --tune tuned.conf && says "${2-}"
}
says() {
    if [[ -n $1 ]]; then [[ $(grep -Ec -- "$1" "$output") == 1 ]]; else lacks '^-----'; fi
}
check "a job and gpuring-plan follow a clean tuning file" acts_as_clean "$clean"
check "a tuning file with quotes and trailing comments" acts_as_clean \
    "coll_gpuring_algorithm = \"bcast:binomial\"  # measured\ncoll_gpuring_peer_bandwidth='2' // GB/s\ncoll_gpuring_channels = auto#x"
check "a tuning file with Windows line ends" acts_as_clean "${clean//\\n/\\r\\n}"
check "a tuning file with a byte-order mark, which is named" acts_as_clean "\xef\xbb\xbf$clean" '^begins with a byte-order mark'
check "a tuning file with a misspelt name, which is named" acts_as_clean "${clean}coll_gpuring_peer_latncy = 3\n" \
    'no setting coll_gpuring_peer_latncy,'
misspelt() {
    printf '\n\ngpuring_route = all\nCOLL_GPURING_ROUTE = all\nompi_coll_gpuring_route = all\n' >tuned.conf &&
        plan --tune tuned.conf && prints 'in line 3 of .*/tuned.conf' && [[ $(grep -c 'has no setting' "$output") == 2 ]]
}
check "a misspelt name's line is named, and so are a wrong prefix and capitals" misspelt

# is_named MESSAGE: of tuned.conf.
is_named() {
    named tuned.conf job 2 "${one_bcast[@]}"
    says "$1" || return
    plan --tune tuned.conf
    says "$1"
}
in_utf16() {
    printf '%b' "$clean" | iconv -t UTF-16 >tuned.conf && is_named '^is in UTF-16'
}
check "a tuning file in UTF-16 is named as such" in_utf16
decimal_comma() {
    echo 'coll_gpuring_peer_bandwidth = 2,5' >tuned.conf && ! plan --tune tuned.conf &&
        is_named 'in /.*/tuned.conf, coll_gpuring_peer_bandwidth="2,5": .*not a number'
}
check "a wrong value names its tuning file" decimal_comma

beside_the_sites() {
    echo 'coll_gpuring_algorithm = bcast:binomial
coll_gpuring_peer_bandwidth = 9' >home/.openmpi/mca-params.conf
    echo 'coll_gpuring_peer_bandwidth = 2' >tuned.conf
    named tuned.conf job 2 "${one_bcast[@]}" && prints '^bcast .* binomial ' && named tuned.conf plans_as_clean
    local status=$?
    rm home/.openmpi/mca-params.conf
    return $status
}
check "a tuning file goes before Open MPI's usual ones, and hides none of their other settings" beside_the_sites

# As gpuring-bench --tune wrote it in the first release, and as that release named it.
first_release() {
    printf 'coll_gpuring_%s\n' 'peer_latency = 30' 'peer_bandwidth = 2' 'host_latency = 30' 'host_bandwidth = 2' \
        'message_gap = 1' 'reduce_bandwidth = 9' >tuned.conf
    export OMPI_MCA_mca_base_param_files=$scratch/tuned.conf
    # 30 + 524.288 microseconds, and a launch, whatever the link.
    plan --link nvlink && prints '^\* ring +564 us' && plan --link pcie && prints '^\* ring +564 us' &&
        job 2 --mca coll_gpuring_verbose 1 "${one_bcast[@]}" && prints 'coll_gpuring_peer_latency=30'
}
check "a tuning file of the first release keeps its meaning" first_release

tune=("${bench[@]}" --collectives 'allreduce,bcast' --min 64k --max 256k --tune)
tunes() {
    job 2 "${tune[@]}" new.conf && prints '^bcast +short ' && prints '^bcast +(ring|mesh|star) ' &&
        [[ $(grep -v algorithm new.conf | grep -c '^coll_gpuring_') == 8 ]] &&
        named new.conf job 2 --mca coll_gpuring_verbose 1 "${one_bcast[@]}" && says '' &&
        prints "peer_latency=$(sed -n 's/^coll_gpuring_peer_latency = //p' new.conf)$"
}
check "--tune measures the schedules, and writes a file that a job follows" tunes

handicap=(-x "LD_PRELOAD=$sanitizer $TEST_BUILD/test/mpi/.libs/handicap.so")

# fits CROSSOVER SMALL_BYTES [BENCH_OPTION...]: by a clock that favours the short route up to the crossover.
fits() {
    rm -f fitted.conf # mpirun would take this --tune for its own, and read the file
    job 2 "${handicap[@]}" -x CROSSOVER_BYTES="$1" "${tune[@]}" fitted.conf --collectives allreduce --min 4 --max 4 "${@:3}" &&
        cp fitted.conf "$output" && prints "^coll_gpuring_small_bytes = $2$"
}
follows_the_fit() {
    fits 10000 8192 && gpuring-plan bcast 8k --nodes 2+2 --tune fitted.conf >"$output" && prints '^choice: short'
}
check "--tune raises small_bytes while the short route wins" follows_the_fit
check "--tune does not raise small_bytes beyond what the short route holds" fits 9999999 262144
check "--tune does not raise small_bytes where that changes no route" fits 100000 16384
check "--tune lowers small_bytes while the schedules win" fits 3000 2048
check "--tune does not lower small_bytes to nothing" fits 0 256
check "--tune leaves small_bytes where both sides take one launch" with_device fits 0 16384 --memory device

writes_rules() {
    job 2 "${handicap[@]}" -x CROSSOVER_BYTES=16384 "${tune[@]}" rules.conf &&
        cp rules.conf "$output" && prints '^coll_gpuring_algorithm = allreduce:tree@131073-524288@1nodes@2ranks@host,bcast:tree@131073-524288@1nodes@2ranks@host$' &&
        named rules.conf job 2 "${bench[@]}" --collectives bcast --min 256k --max 256k && prints '^bcast .* gpuring +tree '
}
check "--tune writes rules where an algorithm beats the model's choice" writes_rules

# follows CONDITIONS RANKS [BENCH_OPTION...]: whether a rule under these conditions holds.
follows() {
    job "$2" --mca coll_gpuring_algorithm "bcast:binomial@$1" "${one_bcast[@]}" "${@:3}" || exit
    grep -Eq '^bcast .* gpuring +binomial ' "$output"
}
by_layout() {
    follows 1node@3ranks@1m-1m 3 && ! follows 1nodes@3ranks 2 && ! follows 2nodes@3ranks 3 &&
        plan --set algorithm=bcast:binomial@2ranks@device && prints '^choice: binomial \(forced\)' &&
        plan --set algorithm=bcast:binomial@2nodes && lacks forced
}
check "a rule holds only on the layout that it names" by_layout
by_memory() {
    follows host 2 && ! follows device 2 && follows device 2 --memory device && ! follows host 2 --memory device
}
check "a rule holds only for the memory that it names" with_device by_memory

refuses() {
    echo precious >old.conf
    ! job 2 "${tune[@]}" old.conf && says 'old.conf": it exists; add --force' && [[ $(<old.conf) == precious ]] &&
        ! launch 2 "${tune[@]}" other.conf && says 'has not selected' && [[ ! -e other.conf ]] &&
        ! job 2 "${tune[@]}" absent/file && says 'absent/file.*No such file' &&
        job 2 "${tune[@]}" old.conf --force --collectives bcast && grep -q peer_latency old.conf
}
check "--tune overwrites a file only if told, and does not run without gpuring" refuses
