# shellcheck shell=bash source=test/tap.sh
# The sanitizers' options and suppressions do not hide the component: threads.sh fails, and says why,
# with a copy of it that has the faults of planted.c.
. "$(dirname "$0")/../tap.sh"

run_with_faults() {
    local root=$TEST_BUILD/test/root
    cp -a "$root" "$scratch/root" &&
        cp "$TEST_BUILD/test/sanitizers/.libs/planted.so" "$scratch/root${TEST_LIB#"$root"}/gpuring/component.so" &&
        env -u OMPI_MCA_opal_mca_base_component_path TEST_BIN="$scratch/root${TEST_BIN#"$root"}" \
            bash "$TEST_SOURCE/threads.sh"
}
[[ -z $sanitizer ]] || run_with_faults >"$scratch/verdict" 2>&1

# finds LIBRARY PATTERN
finds() {
    [[ $sanitizer == *$1* ]] || skip "built without $1"
    cp "$scratch/verdict" "$output" && prints '^not ok 1 ' && prints "$2"
}
check "a race fails the tests" finds libtsan 'ThreadSanitizer: data race .* in planted_race'
check "a block that a call drops fails the tests" finds libasan '#1 .* in planted_dropped_block'
check "a block that a variable holds to the end fails the tests" finds libasan '#1 .* in planted_kept_block'
check "a leaked string from asprintf fails the tests, although Open MPI leaks those" finds libasan 'leak of 777 byte'
