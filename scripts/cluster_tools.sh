#!/usr/bin/env bash
# Installs the programs that the chart, API, durability and browser tests run: PostgreSQL and promtool from Debian;
# Helm, SeaweedFS, Prometheus, grpcurl and geckodriver from conda-forge, through micromamba.
set -euo pipefail

tools_directory=$HOME/.cache/foldline/tools
sudo=$( ((EUID == 0)) || echo sudo)
if ! compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; then
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
fi

declare -A package_by_program=(
    [helm]=kubernetes-helm [weed]=seaweedfs [prometheus]=prometheus [grpcurl]=grpcurl [geckodriver]=geckodriver
)
missing_packages=()
for program in "${!package_by_program[@]}"; do
    [[ -x $tools_directory/bin/$program ]] || missing_packages+=("${package_by_program[$program]}")
done
if ((${#missing_packages[@]})); then
    action=$([[ -d $tools_directory/conda-meta ]] && echo install || echo create)
    micromamba "$action" -q -y -p "$tools_directory" -c conda-forge "${missing_packages[@]}"
fi

if [[ ! -x $tools_directory/bin/promtool ]]; then
    temporary_directory=$(mktemp -d)
    trap 'rm -rf "$temporary_directory"' EXIT
    cd "$temporary_directory"
    apt-get download -qq prometheus 2>/dev/null || { $sudo apt-get update -qq && apt-get download -qq prometheus; }
    dpkg-deb --fsys-tarfile ./*.deb | tar x -C "$tools_directory/bin" --strip-components 3 ./usr/bin/promtool
fi
