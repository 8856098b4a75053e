#!/usr/bin/env bash
# Lists the external programs that are missing. With --install, installs them from Debian or Ubuntu.
set -euo pipefail

declare -A package_by_program=(
    [hhblits]=hhsuite [mmseqs]=mmseqs2 [clustalw]=clustalw [TMscore]=tm-align [mkdssp]=dssp [blastdbcmd]=ncbi-blast+
    [jackhmmer]=hmmer [chromium]=chromium [chromedriver]=chromium-driver [firefox-esr]=firefox-esr
)
missing_packages=()
for program in "${!package_by_program[@]}"; do
    command -v "$program" >/dev/null || missing_packages+=("${package_by_program[$program]}")
done
((${#missing_packages[@]})) || exit 0

if [[ ${1:-} == --install ]]; then
    sudo=$( ((EUID == 0)) || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing_packages[@]}"
else
    echo "Not installed: ${missing_packages[*]}. HH-suite databases, some tests and the benchmarks need them: make programs"
fi
