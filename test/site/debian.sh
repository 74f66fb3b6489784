# shellcheck shell=bash source=test/tap.sh
# The Debian package runs its own example, outside the checkout. It is only unpacked, unless
# GPURING_TEST_INSTALL is set: then it is installed, as root, and removed again.
. "$(dirname "$0")/../tap.sh"

unset OMPI_MCA_opal_mca_base_component_path PYTHONPATH
LD_LIBRARY_PATH='' PATH=${PATH#"$TEST_BIN":}
cd "$scratch" || exit
root=$scratch/root
[[ -z ${GPURING_TEST_INSTALL-} ]] || root=

installs() {
    local package
    package=$(MAKEFLAGS=NVCC_GENCODE=-arch=compute_75 MAKELEVEL='' "$TEST_SOURCE/../scripts/package") || return
    cp "$package" gpuring.deb
    if [[ -n $root ]]; then dpkg -x "$package" "$root"; else dpkg -i "$package"; fi
}
check "the Debian package builds and installs" installs

is_clean() {
    lintian --fail-on error,warning gpuring.deb >"$output" 2>&1
}
[[ -n $root ]] || check "lintian has no complaint" is_clean

trains() {
    eval "$("$root/usr/bin/gpuring-env" --sim)"
    local flags
    read -ra flags <<<"-I${TEST_CUDA%/*}/include -L$TEST_CUDA -lcudart -lm"
    mpicc -DWITH_CUDA -o train "$root/usr/share/doc/gpuring/examples/train.c" "${flags[@]}" &&
        job 4 ./train && prints 'match a serial run' && prints '^allreduce +[a-z_]+ .* device +mapped' &&
        mpicc -o tensor_parallel "$root/usr/share/doc/gpuring/examples/tensor_parallel.c" "${flags[@]}" \
            -I"$root/usr/include" "$root"/usr/lib/*/libgpuring.so -Wl,-rpath,"$(dirname "$root"/usr/lib/*/libgpuring.so)" &&
        job 4 ./tensor_parallel && prints 'match a serial run'
}
check "the Debian package runs the examples" with_sim trains

by_itself() {
    local link
    link=$(find "$root/usr/lib" -path '*/openmpi/*' -name mca_coll_gpuring.so)
    [[ -z $root ]] || export OMPI_MCA_opal_mca_base_component_path=${link%/*}:SYSTEM_DEFAULT \
        PYTHONPATH=$root/usr/lib/python3/dist-packages
    launch 2 "$root/usr/bin/gpuring-doctor" && prints '^ok +gpuring' &&
        job 2 /usr/bin/python3 -B "$TEST_SOURCE/mpi/module.py" && prints '^allreduce +[a-z_]+ '
}
check "Open MPI and Python find the Debian package without gpuring-env" by_itself

in_a_venv() {
    python3 -m venv venv && venv/bin/pip install "$TEST_SOURCE/.." numpy >"$output" 2>&1 &&
        job 2 venv/bin/python -I "$TEST_SOURCE/mpi/module.py" && prints '^allreduce +[a-z_]+ ' &&
        eval "$(gpuring-env --sim)" && job 2 venv/bin/python -I /usr/share/doc/gpuring/examples/bucket_sort.py
}
[[ -n $root ]] || check "pip installs the Python module into a venv" with_sim in_a_venv

removes() {
    dpkg --purge gpuring && [[ -z $(find /usr/bin /usr/lib /usr/share/doc -name '*gpuring*') ]]
}
[[ -n $root ]] || check "its removal leaves nothing" removes
