# shellcheck shell=bash source=test/tap.sh
# gpuring-bench, gpuring-doctor, and what every tool must have.
. "$(dirname "$0")/tap.sh"

describes_itself() {
    "$1" --help >"$output" && prints "^Usage: .*$1" &&
        "$1" --version >"$output" && prints "^$1 \(gpuring\) [0-9]" &&
        cp "$TEST_MAN/man1/$1.1" "$output" && prints '^\.SH SYNOPSIS' && prints --version &&
        ! "$1" --nonsense >"$output" 2>&1 && prints '--nonsense'
}
for tool in gpuring-{bench,doctor,env,plan,report}; do
    check "$tool has --help, --version and a man page" describes_itself "$tool"
done

bench=("$TEST_BIN/gpuring-bench" --seconds 0.001)
sweeps() {
    job 3 "${bench[@]}" --collectives all --min 12 --max 48k --factor 64 "$@" &&
        [[ $(grep -Ec '^[a-z_]+ +(8|12|768|49152)( +[0-9.]+){4} +gpuring ' "$output") == 63 ]] &&
        [[ $(grep -Ec '^barrier +0( +[0-9.]+){4} +gpuring ' "$output") == 1 ]]
}
check "the benchmark sweeps all collectives" sweeps
on_gpu() {
    sweeps "$@" && { [[ $device == gpu ]] || prints 'not GPU times'; }
}
check "the benchmark runs on device buffers, and owns up to the software device" with_device on_gpu --memory device
check "the benchmark runs on managed buffers" with_device on_gpu --memory managed
by_hand() {
    on_gpu --memory device --method staged && lacks '^[a-z_]+ .* device '
}
check "the benchmark stages buffers by hand" with_device by_hand

names_what_ran() {
    local few=("${bench[@]}" --csv --collectives 'allreduce,gatherv' --min 8 --max 8k --factor 1024)
    job 2 --mca coll_gpuring_algorithm hierarchical/mesh/ring@1k-inf "${few[@]}" &&
        prints ',repeats,component,schedule,path$' && prints '^allreduce,8,.*,gpuring,short,shared$' &&
        prints '^allreduce,8192,.*,gpuring,hierarchical/mesh/ring,shared$' && prints '^gatherv,8,.*,point_to_point,-$' &&
        launch 2 --mca coll basic,libnbc,self "${few[@]}" && prints '^allreduce,8192,.*,basic,-,-$'
}
check "the benchmark names the component, schedule and path that ran" names_what_ran

# On four ranks, allreduce crosses a link 2 * 3/4 times, allgather 3/4 times and bcast once.
bandwidths() {
    job 4 "${bench[@]}" --csv --min 1m --max 1m --collectives ' AllReduce, allgather, bcast, ' &&
        awk -F, 'function near(a, b) { return a > 0.99 * b && a < 1.01 * b }
            $2 == 1048576 && near($4, $2 / $3 / 1000) {
                good += near($5 / $4, $1 == "allreduce" ? 1.5 : $1 == "allgather" ? 0.75 : 1) }
            END { exit good != 3 }' "$output"
}
check "the benchmark's bandwidths are those of nccl-tests" bandwidths

through_nccl() {
    mkdir -p "$scratch/nccl" && ln -sf "$TEST_BUILD/test/mpi/.libs/nccl.so" "$scratch/nccl/libnccl.so.2"
    LD_LIBRARY_PATH=$scratch/nccl:$LD_LIBRARY_PATH
    job 2 "${bench[@]}" --memory device --method nccl --collectives all --min 4k --max 4k &&
        [[ $(grep -Ec '^[a-z_]+ +4096 ' "$output") == 6 ]] &&
        ! job 2 -x NCCL_IS_WRONG=1 "${bench[@]}" --memory device --method nccl --min 4k --max 4k &&
        prints 'allreduce of 4096 bytes: the result is wrong: element'
}
check "the benchmark drives a stand-in for NCCL, and notices a wrong result" with_device through_nccl

in_a_graph() {
    mkdir -p "$scratch/nccl" && ln -sf "$TEST_BUILD/test/mpi/.libs/nccl.so" "$scratch/nccl/libnccl.so.2"
    LD_LIBRARY_PATH=$scratch/nccl:$LD_LIBRARY_PATH
    local graph=(--memory device --graph --min 4k --max 4k)
    job 2 "${bench[@]}" "${graph[@]}" --collectives allreduce,bcast,alltoall,neighbor_alltoallw,gatherv &&
        [[ $(grep -Ec '^[a-z_]+ +4096 .* gpuring ' "$output") == 5 ]] && prints 'replayed in a graph' &&
        job 1 "${bench[@]}" "${graph[@]}" --method nccl --collectives allreduce && prints '^allreduce +4096 .* nccl ' &&
        ! launch 1 "${bench[@]}" "${graph[@]}" && prints '--graph needs --mca coll gpuring'
}
check "the benchmark times replays, gpuring's and those of a stand-in for NCCL" with_device in_a_graph

kernel() {
    job 1 "${bench[@]}" --memory device --kernel --min 64k --max 64k && prints '^ +65536( +[0-9.]+){3}$' &&
        prints '^reduce_local +kernel'
}
check "the benchmark times the kernel against a copy" with_device kernel

overlaps() {
    job 2 "${bench[@]}" --overlap --collectives all --min 256k --max 256k &&
        [[ $(grep -Ec '^[a-z_]+ +262144( +[0-9.]+){4} +gpuring ' "$output") == 21 ]] && prints 'hidden_%' &&
        prints '^barrier +0 ' && prints '^iallreduce ' && lacks '^allgather +[a-z]'
}
check "the benchmark measures the overlap of every nonblocking call" overlaps
overlaps_kernels() {
    job 2 "${bench[@]}" --memory device --overlap --collectives allreduce --min 256k --max 256k --csv &&
        prints ',path,kernels,with_kernels,kernel_hidden_%$' &&
        awk -F, '$1 == "allreduce" { good = NF == 12 && $10 > 0 && $11 > 0 && $12 >= 0 && $12 <= 100 } END { exit !good }' "$output"
}
check "the benchmark measures the overlap with computing kernels on a GPU" with_device overlaps_kernels
by_blocks() {
    job 1 "${bench[@]}" --memory device --blocks --max 384k &&
        [[ $(awk 'NF == 4 && $3 > 0 && /^ +[0-9]/ { printf "%s ", $2 }' "$output") == '1 1 2 4 8 16 24 ' ]]
}
check "the benchmark times a launch, and the kernel by its number of blocks" with_device by_blocks

refuses() {
    ! launch 2 "${bench[@]}" "${@:2}" && [[ $(grep -Ec -- "$1" "$output") == 1 ]]
}
check "the benchmark refuses a wrong collective" refuses '--collectives "alreduce".*allgather' --collectives alreduce
check "the benchmark refuses the overlap of what has no nonblocking form" refuses 'iallreduces has no nonblocking' --overlap --collectives iallreduces
check "the benchmark refuses a wrong range" refuses '--min "1g": it exceeds --max' --min 1g
check "the benchmark refuses NCCL on host buffers" refuses 'needs --memory device' --method nccl

ratios() {
    printf '%s\n' round,stack,collective,bytes,microseconds {1,2,3},b,x,8,90 1,a,x,64,8 1,b,x,64,4 \
        1,a,x,8,2 1,c,x,8,4 2,a,x,8,10 2,c,x,8,30 3,a,x,8,4 3,c,x,8,1 |
        awk -F, -v subject=a -v plot="$scratch/plot.svg" -f "$TEST_SOURCE/../bench/ratios.awk" >"$output" &&
        prints '^x +8 +90.00 +4.00 +4.00 +2.00 +0.50$' &&
        prints 'Geometric mean 1.00, least 0.50, most 2.00, in 2 cells' && grep -q polyline "$scratch/plot.svg"
}
check "a comparison's ratios are to the fastest peer, round by round" ratios

barrier_ratio() {
    printf '%s\n' round,stack,collective,bytes,microseconds 1,a,barrier,0,1 1,b,barrier,0,3 1,{a,b},x,{8,64},2 |
        awk -F, -v subject=a -v plot="$scratch/plot.svg" -f "$TEST_SOURCE/../bench/ratios.awk" >"$output" &&
        prints '^barrier +0 +1.00 +3.00 +3.00 ' && cp "$scratch/plot.svg" "$output" && prints "M60,[0-9]+ h0" && lacks 'inf|nan'
}
check "a barrier, which has no size, is compared and drawn too" barrier_ratio

doctor=$TEST_BIN/gpuring-doctor
alone() {
    PATH=$(dirname "$MPIRUN"):$PATH LD_PRELOAD=$sanitizer "$doctor" >"$output" 2>&1 &&
        prints '^ok +allreduce .* 1 rank: the sum is right'
}
check "the doctor runs alone" alone
paths() {
    launch 3 -x GPURING_SIM_DEVICES=2 "$doctor" && prints '^ok +allreduce +4 MiB of GPU memory on 3 ranks' &&
        prints '^ok +paths +rank 0: mapped to 1-2' || return
    [[ $device != sim ]] || { prints 'rank 0: .*shares its GPU with 2$' && prints 'rank 1: mapped to 0, 2$'; }
}
check "the doctor names the path to each peer, and who shares a GPU" with_device paths
idle_gpu() {
    launch 2 -x GPURING_SIM_DEVICES=2 "$doctor" && lacks idle && prints '^ +rank +host +GPU +link +network +nearest NIC +NICs used +paths' &&
        [[ $(grep -E '^ +[01] .* NVLink +1 x TCP +[-a-z0-9_:]+ +- +1 mapped$' "$output" | awk '{ print $3 }' | sort -u | wc -l) == 2 ]] &&
        launch 2 -x GPURING_SIM_DEVICES=2 -x CUDA_VISIBLE_DEVICES=1 "$doctor" &&
        prints '^warning +GPUs +the GPU at .* is shared, while 1 of the 2 on .* is idle'
}
check "the doctor has a table of ranks, and warns if they share a GPU while another is idle" with_sim idle_gpu
bounces() {
    launch 3 -x UCX_TLS=sm,tcp --mca coll_gpuring_mapping 0 "$doctor" &&
        prints '^warning +UCX .*without CUDA' && prints 'rank 0: bounced to 1-2 \(UCX has no CUDA'
}
check "the doctor says why data bounces" with_device bounces
by_default() {
    mkdir -p "$scratch/home/.openmpi" && export HOME=$scratch/home
    local file=$HOME/.openmpi/mca-params.conf
    printf 'io = ^romio321' >"$file" && echo 'coll_gpuring_enable = 1' >>"$file" &&
        launch 2 "$doctor" && prints '^ok +default .* does not get gpuring' && prints 'enable = 1" has become part of the value of io' &&
        printf '\ncoll_gpuring_enable = 1\n' >"$file" && launch 2 "$doctor" && prints '^ok +default .* one gets gpuring'
}
check "the doctor says whether gpuring is the default, and names a setting that ran into the line before" by_default
sites_components() {
    local path
    path=$(unset OMPI_MCA_opal_mca_base_component_path && export OMPI_MCA_mca_base_component_path=/site/components:SYSTEM_DEFAULT &&
        eval "$(gpuring-env)" && eval "$(gpuring-env)" && printenv OMPI_MCA_opal_mca_base_component_path)
    [[ $path == "$TEST_LIB/gpuring:/site/components:SYSTEM_DEFAULT" ]]
}
check "gpuring-env keeps a site's component path" sites_components
# finds PATTERN RANKS OPTION...
finds() {
    ! launch "${@:2}" "$doctor" && prints "^FAULT +$1"
}
check "the doctor finds that gpuring is not on the path" finds 'gpuring +Open MPI has not found it' 2 \
    env -u OMPI_MCA_opal_mca_base_component_path
check "the doctor finds that kernels fail" with_sim finds 'paths .*cuModuleLoadData failed' 3 -x GPURING_SIM_FAIL=cuModuleLoadData
check "the doctor alone finds that the kernels do not fit the GPU" with_sim \
    finds '.*cuModuleLoadData failed.*GPU is sm_[0-9]+, .* built with CUDA 1' 1 -x GPURING_SIM_FAIL=cuModuleLoadData
check "the doctor alone finds that the kernels do not run" with_sim finds 'allreduce .*cuLaunchKernel failed' 1 -x GPURING_SIM_FAIL=cuLaunchKernel

another=(env "LD_PRELOAD=$sanitizer $TEST_BUILD/test/mpi/.libs/another_release.so")
mismatch="Open MPI +.* v3.1.4, but .* $TEST_OMPI_VERSION"
check "the doctor finds another Open MPI" finds "$mismatch" 2 "${another[@]}"
# shellcheck disable=SC2016 # each rank's shell expands these
check "the doctor finds another Open MPI if rank 0 is late" finds "$mismatch" 2 \
    sh -c '[ "$PMIX_RANK" != 0 ] || sleep 3; exec "$@"' sh "${another[@]}"
check "the doctor finds another Open MPI that only rank 1 has" finds "$mismatch" 1 "$doctor" : "${exported[@]}" -n 1 "${another[@]}"
refused() {
    ! launch 3 --mca coll gpuring "${another[@]}" "$TEST_BUILD/test/mpi/matrix" host && lacks Signal &&
        [[ $(grep -c "built for Open MPI $TEST_OMPI_VERSION, but this is Open MPI 3.1.4" "$output") == 1 ]] &&
        launch 2 "${another[@]}" "$TEST_BUILD/test/mpi/matrix" host && prints 'gpuring cannot take part'
}
check "another Open MPI stops a job that asks for gpuring with one message, and no other job" refused

by_a_sites_default() {
    launch 1 --mca coll_gpuring_enable 1 "${another[@]}" "$TEST_BUILD/test/mpi/matrix" host && prints 'gpuring cannot take part'
}
check "another Open MPI does not stop a job for which gpuring is only the default" by_a_sites_default

pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$TEST_LIB/pkgconfig pkg-config --define-prefix --cflags --libs gpuring)
    printf '#include <gpuring.h>\nint main(void) { return gpuring_alltoallvc(0, 0, 0, 0, 0, 0); }' |
        OMPI_CC=cc "${MPIRUN/mpirun/mpicc}" -o "$scratch/linked" -x c - "${flags[@]}" -Wl,--allow-shlib-undefined
}
check "pkg-config gives what a program needs" pkg_config

job_script() {
    PATH=$(dirname "$MPIRUN"):$PATH bounded "$TEST_SOURCE/../examples/jobs/mpirun.sh" --oversubscribe -n 2 \
        "${exported[@]}" "$TEST_BUILD/test/mpi/matrix" host >"$output" 2>&1 && prints '^allreduce +[a-z_]+ +[1-9]'
}
check "the job script needs only environment variables" job_script
