#!/bin/sh
# Generates ./configure in a git checkout. Release tarballs already have it.
set -eu
cd "$(dirname "$0")"
for tool in autoconf:autoconf automake:automake libtoolize:libtool; do
    if ! command -v "${tool%:*}" >/dev/null; then
        echo "autogen.sh: ${tool%:*} was not found: install the package ${tool#*:}" >&2
        exit 1
    fi
done
exec autoreconf --install
