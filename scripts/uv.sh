#!/usr/bin/env bash
# Runs uv with the given arguments. If uv is not on PATH, it is first installed from PyPI into .uv/ in the checkout.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
uv_directory=$checkout/.uv
required_version=0.14

has_required_version() {
    local version
    version=$("$1" --version 2>/dev/null | cut -d ' ' -f 2) && printf '%s\n' "$required_version" "$version" | sort -VC
}

# It runs outside the checkout, where .python-version makes pyenv's python3 fail if that version is not installed.
install_uv() (
    cd /
    local python
    for python in python3 "python$(<"$checkout/.python-version")"; do
        rm -rf "$uv_directory"
        if "$python" -m pip --version &>/dev/null; then
            "$python" -m pip install --quiet --no-warn-conflicts --root-user-action ignore --only-binary :all: \
                --target "$uv_directory" "uv>=$required_version" && return
        elif "$python" -m venv "$uv_directory" &>/dev/null; then
            "$uv_directory/bin/pip" install --quiet --only-binary :all: "uv>=$required_version" && return
        fi
    done
    return 1
)

# As pip does, trust the system's certificate authorities and use the index that the user configured for pip.
export UV_SYSTEM_CERTS=${UV_SYSTEM_CERTS:-true}
if [[ -z ${UV_DEFAULT_INDEX:-}${UV_INDEX_URL:-} ]]; then
    pip_index=${PIP_INDEX_URL:-$(cd / && python3 -m pip config get global.index-url 2>/dev/null || true)}
    [[ -z $pip_index ]] || export UV_DEFAULT_INDEX=$pip_index
fi

if has_required_version uv; then
    exec uv "$@"
fi
if ! has_required_version "$uv_directory/bin/uv" && ! install_uv >&2; then
    echo "error: uv $required_version or later is required, and python3 could not install it with pip or venv." >&2
    echo "Install it as https://docs.astral.sh/uv/getting-started/installation/ says, and run this again." >&2
    exit 1
fi
exec "$uv_directory/bin/uv" "$@"
