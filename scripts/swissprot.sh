#!/usr/bin/env bash
# Writes Swiss-Prot of 2014, the database of the tests and benchmarks, from Debian's metastudent-data (220 MB).
set -euo pipefail

output_path=$(realpath -m "${1:?usage: swissprot.sh FILE}")
mkdir -p "$(dirname "$output_path")"
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

apt-get download -qq metastudent-data 2>/dev/null || { apt-get update -qq && apt-get download -qq metastudent-data; }
dpkg-deb --fsys-tarfile ./*.deb | tar x --wildcards --transform 's|.*/||' '*dataset_201401/BPO/goasp.fasta*'
blastdbcmd -db goasp.fasta -entry all | cut -d '|' -f 1 >"$output_path.partial"
mv "$output_path.partial" "$output_path"
