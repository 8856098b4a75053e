#!/usr/bin/env bash
# Runs the commands that docs/install.md prints against the last commit, outside the checkout, and predicts the example.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work_directory=$(mktemp -d)
trap 'chmod -R u+w "$work_directory"; rm -rf "$work_directory"' EXIT
cd "$work_directory"
cp "$checkout/examples/ubiquitin.fasta" .
repository_url=file://localhost$checkout

# Runs, in this shell, the code block of docs/install.md that contains the text $1. URL becomes the checkout's.
# The line with PyTorch's index uses TORCH_INDEX, and is omitted if that is empty.
run_documented_block() {
    local block
    block=$(awk -v text="$1" '
        /^```/ { if (in_block && index(block, text)) { printf "%s", block; exit }; in_block = !in_block; block = ""; next }
        { block = block $0 "\n" }' "$checkout/docs/install.md")
    [[ -n $block ]] || { echo "docs/install.md has no code block that contains '$1'" >&2; return 1; }
    [[ -n ${TORCH_INDEX:-} ]] || block=$(grep -v download.pytorch.org <<<"$block")
    block=${block//https:\/\/download.pytorch.org\/whl\/cpu/${TORCH_INDEX:-}}
    block=${block//git+URL/git+$repository_url}
    sed 's/^/$ /' <<<"$block"
    eval "$block"
}

predict_read_only_and_offline() {
    local drop_privileges=()
    # Without this, root could write to the read-only environment.
    ((EUID != 0)) || drop_privileges=(setpriv --bounding-set -dac_override --inh-caps -dac_override)
    mkdir home
    chmod -R a-w foldline-env
    time "${drop_privileges[@]}" env -i PATH=/usr/bin:/bin HOME="$PWD/home" FOLDLINE_ESM="$PWD/esm2" HF_HUB_OFFLINE=1 \
        foldline-env/bin/foldline predict ubiquitin.fasta -o home/out --preset fast
    grep -q 3Dmol home/out/ubiquitin/report.html
}

"$checkout/scripts/create_environment.sh" python-env
python_directory=$(dirname "$(realpath python-env/bin/python)")
python3 -m venv default-env

if [[ $(python3 --version) != "Python $(<"$checkout/.python-version")."* ]]; then
    echo "== pip refuses $(python3 --version) before it compiles anything"
    { timeout 120 default-env/bin/pip install "foldline[all] @ git+$repository_url" 2>&1 || true; } | grep 'requires a different Python'
fi

echo "== uv, from an environment of the default Python"
(
    . default-env/bin/activate
    export UV_TOOL_DIR=$PWD/tools UV_TOOL_BIN_DIR=$PWD/tools-bin PATH=$PWD/tools-bin:$PATH
    run_documented_block 'uv tool install'
)
rm -rf tools tools-bin

echo "== The client alone, from the wheel"
python-env/bin/pip wheel --quiet --no-deps "git+$repository_url"
"$checkout/scripts/uv.sh" pip install --quiet --python python-env ./foldline-*.whl
{ python-env/bin/foldline predict ubiquitin.fasta -o out 2>&1 || true; } | grep -F 'foldline[all]'

echo "== pip"
export PATH=$python_directory:$PATH PIP_QUIET=1
run_documented_block 'python3.14 -m venv'

echo "== pip without a network, and a prediction with read-only files"
pip uninstall --yes foldline
run_documented_block 'pip wheel'
run_documented_block 'foldline download'
echo "$(du -sh foldline-env | cut -f1) installed"
predict_read_only_and_offline
