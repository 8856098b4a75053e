#!/usr/bin/env bash
# Creates the virtual environment DIRECTORY with the Python of .python-version. One that has that Python is kept.
set -euo pipefail

directory=${1:?usage: create_environment.sh DIRECTORY}
scripts=$(dirname "$0")
required_version=$(<"$scripts/../.python-version")

current_version=$("$directory/bin/python" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null || true)
[[ $current_version != "$required_version" ]] || exit 0

# uv takes an installed interpreter, or else downloads one. It clears the directory only once it has the interpreter.
"$scripts/uv.sh" --version >/dev/null
if ! "$scripts/uv.sh" venv --quiet --no-project --clear --seed --python "$required_version" "$directory"; then
    echo "error: could not create $directory with Python $required_version." >&2
    echo "If that Python is missing, install it with your package manager, conda or pyenv, or from python.org." >&2
    echo "Then put python$required_version on PATH, and run this again." >&2
    exit 1
fi
