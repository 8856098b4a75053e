#!/usr/bin/env bash
# Installs the locked version of PyTorch from INDEX into the virtual environment DIRECTORY, without its dependencies.
# A later install keeps that build. If INDEX is empty or fails, the later install takes PyPI's build.
set -euo pipefail

directory=${1:?usage: install_torch.sh DIRECTORY [INDEX]}
index=${2:-}
scripts=$(dirname "$0")
[[ -n $index ]] || exit 0

if ! UV_HTTP_RETRIES=1 "$scripts/uv.sh" pip install --python "$directory" --no-deps --default-index "$index" \
    --constraint "$scripts/../requirements.lock" torch; then
    echo "warning: could not install PyTorch from $index. Using PyPI's build, which also runs on a CPU but takes 5 GB more." >&2
fi
