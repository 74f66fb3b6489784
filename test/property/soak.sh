# shellcheck shell=bash source=test/tap.sh
# Random calls for GPURING_TEST_SOAK seconds in one job, whose memory must stay flat.
. "$(dirname "$0")/../tap.sh"

seconds=${GPURING_TEST_SOAK:-12}
memory=mixed
[[ $device != none ]] || memory=host
soak() {
    GPURING_TEST_SECONDS=$((2 * seconds + 200)) reports=0 job 8 --mca coll_gpuring_scratch_bytes 4m \
        "$TEST_BUILD/test/property/property" 1000000 "${seconds}s" "$memory" && prints '^memory'
}
check "memory stays flat over $seconds seconds of random calls on 8 ranks" soak
sed -n 's/^memory/# &/p' "$output"
