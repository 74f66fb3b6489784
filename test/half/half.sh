# shellcheck shell=bash source=test/tap.sh
# libgpuring's half-precision operators, by themselves and under the component.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/half" || exit
LD_LIBRARY_PATH=$TEST_LIB${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
ulimit -c 0

check "halves: all values and several datatypes, stock Open MPI" launch 2 ./linked host

other_abi() {
    LD_LIBRARY_PATH=$LD_LIBRARY_PATH:.libs ./other_abi >"$output" && prints '^4200 4200 4000$'
}
check "halves: an MPI whose handles are integers" other_abi

# scheduled MEMORY RANKS ...: a job whose every call took a schedule.
scheduled() {
    with_schedules job "${@:2}" && prints "^allreduce .* $1 " && lacks underlying
}
check "halves: all values and several datatypes, host buffers" scheduled host 2 ./linked host
check "halves: all values and several datatypes, device buffers" with_device scheduled device 2 ./linked device
check "halves: a program that is not PIE" scheduled host 2 ./not_pie plain
check "halves: a library loaded with RTLD_LOCAL" scheduled host 2 ./loaded plain

mesh=(4 --mca coll_gpuring_algorithm mesh ./linked)
check "a mesh accumulates in fp32, host buffers" scheduled host "${mesh[@]}" accumulates_on_host
check "a mesh accumulates in fp32, device buffers" with_device \
    scheduled device "${mesh[@]}" accumulates_on_device

left_to_open_mpi() {
    job 2 ./linked ordered plain wrapped plain && prints '^allreduce +underlying:user_operator +2 '
}
check "halves: an ordered operator and a wrapper are not recognised" left_to_open_mpi

# refused TEST MESSAGE
refused() {
    ! job 2 ./linked "$1" && prints "$2"
}
check "halves: a datatype of odd size is refused" refused odd_size '^gpuring_bf16_sum: .* size 1, extent 1 '
check "halves: a datatype with gaps is refused" refused gaps '^gpuring_fp16_sum: .* size 2, extent 4 '

library_refuses() {
    ! launch 2 ./linked "$1" && prints '^gpuring_fp16_sum: .* half precision, but the datatype has wider'
}
check "halves: floats are refused, stock Open MPI" library_refuses floats
check "halves: a type made of floats is refused, stock Open MPI" library_refuses derived_floats
check "halves: the component makes floats an MPI error" job 2 ./linked floats_are_an_error

manual_example() {
    local compiler=${MPIRUN/mpirun/mpicxx}
    "$compiler" --version >/dev/null || skip "there is no C++ compiler"
    awk '/^```/ { inside = /^```c$/; next } inside' "$TEST_SOURCE/../docs/extensions.md" >"$scratch/half.cc"
    "$compiler" -DOMPI_SKIP_MPICXX -I"$TEST_INCLUDE" -o "$scratch/half" "$scratch/half.cc" \
        -L"$TEST_LIB" -lgpuring && scheduled host 2 "$scratch/half" && prints '^0x4040$'
}
check "halves: the manual's example, as C++" manual_example
