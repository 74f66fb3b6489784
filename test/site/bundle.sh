# shellcheck shell=bash source=test/tap.sh
# The bundle runs in a clean root, without MPI and without a network.
. "$(dirname "$0")/../tap.sh"

archive=$scratch/bundle.tar.xz root=$scratch/root
packs() {
    env -u LD_LIBRARY_PATH -u MAKEFLAGS -u MAKELEVEL "$TEST_SOURCE/../scripts/bundle" "$archive"
}
check "the bundle packs under 60 MiB" packs

runs() {
    # shellcheck disable=SC2016 # for the inner shell
    debootstrap --variant=minbase "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root" >/dev/null &&
        tar -C "$root/root" -xf "$archive" &&
        timeout 3000 unshare --net --mount --pid --fork bash -ec 'ip link set lo up
            mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" && mount -t sysfs sys "$0/sys"
            exec env -i GPURING_SIM_CONTEXT_MS=1000 HOME=/root PATH=/usr/bin:/bin "$(command -v chroot)" "$0" /root/gpuring-bundle/run /root/results
        ' "$root" >"$output" 2>&1
    local status=$?
    cp -r "$root/root/results" "$TEST_BUILD/test/site" && ((status == 0)) && prints '^allreduce .* device +mapped' &&
        prints '^All passed \(basics, constants, timings, graphs, tests, more-tests '
}
check "each stage of the bundle passes within its limits, although a context takes a second" runs
sed 's/^/# /' "$output"
