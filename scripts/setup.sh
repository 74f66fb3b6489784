# shellcheck shell=bash
# Sourced by the scripts: installs what is missing, saying so, and builds.

set -euo pipefail
source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Builds, and whatever comes from conda-forge or PyPI, go here.
work_dir=${GPURING_BUILD_DIR:-$source_dir/build}
mkdir -p "$work_dir"
work_dir=$(cd "$work_dir" && pwd)

say() {
    echo "==> $*" >&2
}

die() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# logged FILE COMMAND...: shows the command's output only if it fails.
logged() {
    "${@:2}" >"$1" 2>&1 || {
        tail -n 40 "$1" >&2
        echo "The full output is in $1" >&2
        return 1
    }
}

need_packages() {
    local package missing=() sudo=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu, so make sure yourself that it has: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    [[ $EUID == 0 ]] || sudo=(sudo)
    say "Installing with apt-get: ${missing[*]}"
    # A repository that is out of reach does not matter if the packages come from another.
    logged "$work_dir/apt.log" "${sudo[@]}" apt-get update || true
    logged "$work_dir/apt.log" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}" ||
        die "could not install ${missing[*]}; install them as root, and run this again"
}

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
    local folder=$1 tool
    [[ $(cat "$folder/.packages" 2>/dev/null) != "${*:2}" ]] || return 0
    for tool in micromamba mamba conda; do
        command -v "$tool" >/dev/null || continue
        say "Installing from conda-forge, into $folder: ${*:2}"
        rm -rf "$folder"
        logged "$folder.log" "$tool" create -y -p "$folder" --override-channels -c conda-forge "${@:2}" &&
            echo "${*:2}" >"$folder/.packages"
        return
    done
    say "conda-forge is out of reach: none of micromamba, mamba and conda is installed"
    return 1
}

has_gpu() {
    nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null
}

# Sets cuda_option, for configure.
find_cuda() {
    local nvcc version=13.0
    nvcc=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc || true)
    if [[ -n $nvcc && $("$nvcc" --version) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 12)); then
        cuda_option=--with-cuda=$(dirname "$(dirname "$nvcc")")
        return
    fi
    say "There is no nvcc of CUDA 12 or later, so trying conda-forge"
    # The toolkit must not be newer than the driver.
    if has_gpu && [[ $(nvidia-smi) =~ CUDA\ Version:\ (12\.[0-9]+) ]]; then
        version=${BASH_REMATCH[1]}
    fi
    if from_conda_forge "$work_dir/cuda" cuda-nvcc-impl cuda-cudart-dev cuda-nvtx-dev \
        "cuda-version=$version"; then
        cuda_option=--with-cuda=$work_dir/cuda
    else
        say "Building for host buffers only, without CUDA"
        cuda_option=--without-cuda
    fi
}

prepare() {
    need_packages build-essential autoconf automake libtool pkg-config python3 \
        libopenmpi-dev openmpi-bin libucx-dev "$@"
    find_cuda
    [[ -e $source_dir/configure ]] || logged "$work_dir/autogen.log" "$source_dir/autogen.sh"
}

# Sets ompi5_options, for configure: conda-forge's Open MPI, which is CUDA-aware and has no internal
# headers, with UCX 1.22, UCC 1.8 and its source from the distribution's archive.
get_ompi5() {
    local folder=$work_dir/ompi5 name=openmpi_5.0.7.orig.tar.xz pool
    local sum=97f10c04e9b9a1771db3fd005009e4c07afa3ce739f940e41eb0fc7397cb9473
    from_conda_forge "$folder" openmpi=5.0.7
    if [[ ! -e $folder/.upgraded ]]; then
        # They are newer than the package allows, and work.
        logged "$folder.log" "$(command -v micromamba mamba conda | head -n 1)" install -y -p "$folder" \
            --override-channels -c conda-forge --no-deps ucx=1.22 ucc=1.8
        touch "$folder/.upgraded"
    fi
    if ! sha256sum --check --status <<<"$sum  $work_dir/$name" 2>/dev/null; then
        say "Downloading $name"
        need_packages curl ca-certificates xz-utils
        pool=$(cd "$work_dir" && apt-get download --print-uris libopenmpi-dev | cut -d"'" -f2)
        curl -fsS --retry 3 -o "$work_dir/$name" "${pool%/*}/$name" || die "put $name into $work_dir"
        sha256sum --check --quiet <<<"$sum  $work_dir/$name"
    fi
    # shellcheck disable=SC2034 # for the caller
    ompi5_options=("--with-ompi=$folder" "--with-ucx=$folder" "--with-ompi-source=$work_dir/$name")
}

# build NAME [CONFIGURE_OPTION...]: builds in $work_dir/NAME, and installs in its folder install.
build() {
    local folder=$work_dir/$1
    local options=("--prefix=$folder/install" "$cuda_option" "${@:2}")
    say "Building in $folder"
    mkdir -p "$folder"
    if [[ $(cat "$folder/.options" 2>/dev/null) != "${options[*]}" ]]; then
        [[ ! -e $folder/Makefile ]] || make -C "$folder" clean >/dev/null 2>&1 || true
        (cd "$folder" && logged configure.log "$source_dir/configure" "${options[@]}")
        echo "${options[*]}" >"$folder/.options"
    fi
    logged "$folder/make.log" make -C "$folder" -j "$(nproc)"
    logged "$folder/install.log" make -C "$folder" install
}
