#!/bin/sh
# Runs the given command in the image, with the precompiled Numba kernels.
set -eu

# Kernels for one processor run on every node of that architecture, and give identical models on all of them.
if [ -z "${NUMBA_CPU_NAME:-}" ]; then
    case $(uname -m) in
    x86_64) export NUMBA_CPU_NAME=x86-64-v3 ;;
    *) export NUMBA_CPU_NAME=generic ;;
    esac
fi

# Numba reads a cache only from a directory that it can also write.
mkdir -p "$NUMBA_CACHE_DIR"
cp -r /kernels/. "$NUMBA_CACHE_DIR"
exec "$@"
