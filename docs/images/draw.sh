#!/bin/sh
# Draws the manual's pictures into the current folder.
set -eu

draw() {
    name=$1
    shift
    gpuring-plan "$@" --svg - >"$name.svg"
}

draw ring allreduce 1m --nodes 2x3 --algorithm ring --set tile_bytes=1m
draw chain bcast 1m --nodes 3x2 --algorithm ring --set tile_bytes=128k
draw tree allreduce 1m --nodes 8x1 --algorithm tree --set tile_bytes=1m
draw rhd allreduce 1m --nodes 6x1 --algorithm rhd --set tile_bytes=1m
draw nhr allreduce 1m --nodes 6x1 --algorithm nhr --set tile_bytes=1m
draw hierarchical allreduce 1m --nodes 2x3 --algorithm hierarchical/mesh/ring --set tile_bytes=1m
draw pairwise alltoall 1m --nodes 2x3 --algorithm pairwise --set tile_bytes=1m
