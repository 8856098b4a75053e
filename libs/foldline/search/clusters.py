"""Clustering of sequences at 30% identity, into the alignments of an HHblits database."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from foldline.formats.alignments import parse_alignment
from foldline.search.programs import run_program

_MAX_CLUSTALW_SEQUENCES = 60  # its running time is quadratic in this count


def _cluster_sequences(
    sequences: Iterable[tuple[str, str]], working_directory: Path, thread_count: int, sensitivity_options: str
) -> None:
    with (working_directory / "all.fasta").open("w") as file:
        file.writelines(f">{name}\n{sequence}\n" for name, sequence in sequences)
    run_program(
        "mmseqs",
        "createdb",
        "all.fasta",
        "all",
        "--dbtype",
        1,
        working_directory=working_directory,
        expected_output="all",
    )
    options = f"--min-seq-id 0.3 -c 0.8 {sensitivity_options} --threads {thread_count}"
    run_program(
        "mmseqs",
        *f"cluster all clusters tmp {options}".split(),
        working_directory=working_directory,
        expected_output="clusters.index",
    )


def align_clusters_with_mmseqs(
    sequences: Iterable[tuple[str, str]], working_directory: Path, thread_count: int
) -> Iterator[str]:
    """Yield A3M text for each cluster, with members aligned to its representative. This scales to a full database."""
    _cluster_sequences(sequences, working_directory, thread_count, "-s 2")
    for command in (
        f"align all all clusters aligned -a -e 1e9 --threads {thread_count}",
        "result2msa all all aligned a3m --msa-format-mode 5 --threads 1",
    ):
        run_program("mmseqs", *command.split(), working_directory=working_directory)
    with (working_directory / "a3m.index").open() as index, (working_directory / "a3m").open("rb") as data:
        for _, offset, size in map(str.split, index):
            data.seek(int(offset))
            yield data.read(int(size) - 1).decode()


def align_clusters_with_clustalw(
    sequences: list[tuple[str, str]], working_directory: Path, thread_count: int
) -> list[str]:
    """Return a multiple alignment of each cluster as aligned FASTA text, as the paper's human group made for hits."""
    # Both programs truncate or rewrite names, so the sequences are named by index.
    numbered = ((str(index), sequence) for index, (_, sequence) in enumerate(sequences))
    _cluster_sequences(numbered, working_directory, thread_count, "-s 4 --single-step-clustering 1")
    run_program(
        "mmseqs",
        "createtsv",
        "all",
        "all",
        "clusters",
        "clusters.tsv",
        working_directory=working_directory,
        expected_output="clusters.tsv",
    )
    clusters = defaultdict(list)
    for line in (working_directory / "clusters.tsv").read_text().splitlines():
        representative, member = map(int, line.split())
        clusters[representative].append(member)

    def align_group(members: list[int]) -> str:
        rows = {member: sequences[member][1] for member in members}
        if len(members) > 1:
            input_name, output_name = f"{members[0]}.fasta", f"{members[0]}.aligned"
            (working_directory / input_name).write_text("".join(f">{member}\n{row}\n" for member, row in rows.items()))
            options = ("-ALIGN", "-QUICKTREE", "-TYPE=PROTEIN", "-OUTPUT=FASTA", "-OUTORDER=INPUT")
            run_program(
                "clustalw",
                f"-INFILE={input_name}",
                f"-OUTFILE={output_name}",
                *options,
                working_directory=working_directory,
                expected_output=output_name,
            )
            alignment = parse_alignment((working_directory / output_name).read_text())
            rows = dict(zip(map(int, alignment.names), alignment.rows, strict=True))
        return "".join(f">{sequences[member][0]}\n{row}\n" for member, row in rows.items())

    group_size = _MAX_CLUSTALW_SEQUENCES
    groups = [
        members[start : start + group_size]
        for members in clusters.values()
        for start in range(0, len(members), group_size)
    ]
    with ThreadPoolExecutor(thread_count) as pool:
        return [future.result() for future in [pool.submit(copy_context().run, align_group, group) for group in groups]]
