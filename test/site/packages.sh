# shellcheck shell=bash source=test/tap.sh
# The release tarball and a clone each install elsewhere, run a job, and uninstall.
. "$(dirname "$0")/../tap.sh"

unset OMPI_MCA_opal_mca_base_component_path MAKEFLAGS MAKELEVEL
LD_LIBRARY_PATH='' PATH=${PATH#"$TEST_BIN":}
cd "$scratch" || exit

# installs FOLDER: the sources are gone before the job starts.
installs() {
    (cd "$1" && ./configure --prefix="$scratch/opt" && make -j "$(nproc)" NVCC_GENCODE=-arch=compute_75 install) \
        >"$output" 2>&1 && cp "$1"/examples/{train,overlap} . && mv "$1" built && trains
}

trains() (
    eval "$("$scratch/opt/bin/gpuring-env" --sim)"
    job 4 ./train && prints 'match a serial run' && prints '^allreduce +[a-z_]+ .* device ' && job 2 ./overlap
)

uninstalls() {
    mv built "$1" && make -C "$1" uninstall >"$output" 2>&1 && rm -rf "$1" &&
        ! find opt ! -type d -o -name '*gpuring*' | grep .
}

from_tarball() {
    make -C "$TEST_BUILD" dist >"$output" 2>&1 && mkdir release &&
        tar -xf "$TEST_BUILD"/gpuring-*.tar.gz -C release --strip-components=1 && installs release
}
check "the release tarball installs, and runs the examples" from_tarball

by_module() {
    # shellcheck disable=SC1091
    set +u && . /usr/share/modules/init/bash && module use "$scratch/opt/share/modulefiles" &&
        module load gpuring && launch 2 gpuring-doctor && prints '^ok +gpuring' &&
        module unload gpuring && [[ -z ${OMPI_MCA_opal_mca_base_component_path-} ]] &&
        export OMPI_MCA_mca_base_component_path=/site:SYSTEM_DEFAULT && module load gpuring &&
        [[ $OMPI_MCA_opal_mca_base_component_path == "$scratch/opt/lib/gpuring:/site:SYSTEM_DEFAULT" ]] &&
        module unload gpuring && [[ -z ${OMPI_MCA_opal_mca_base_component_path-} ]]
}
check "the release's module file loads and unloads, and keeps a site's component path" by_module
check "make uninstall leaves nothing" uninstalls release

from_clone() {
    git clone -q "file://$(git -C "$TEST_SOURCE" rev-parse --show-toplevel)" clone &&
        clone/autogen.sh >"$output" 2>&1 && installs clone
}
check "a clone installs, and runs the examples" from_clone
