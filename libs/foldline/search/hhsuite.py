"""Wrappers for HHblits and HHsearch, and construction of their databases."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.core.alignment import Alignment
from foldline.core.files import create_temporary_directory
from foldline.core.sequence import AMINO_ACIDS
from foldline.core.template import SIMILARITY_EDGES
from foldline.errors import InputError
from foldline.formats.a3m import parse_a3m
from foldline.search import ffindex
from foldline.search.catalog import HHSUITE_PARTS
from foldline.search.iterative_search import SearchHits
from foldline.search.profiles import AMINO_ALPHABET, BACKGROUND_FREQUENCIES, build_profile, get_match_emissions
from foldline.search.programs import ProgramError, run_program

_HHBLITS_OPTIONS = (
    "-n 4 -mact 0.35 -maxfilt 20000 -neffmax 20 -diff 0 -id 95 -realign_max 20000 -p 0 -Z 20000 -B 0 -b 0"
)
_HHSEARCH_OPTIONS = "-b 50 -B 500 -z 50 -Z 500 -mact 0.05 -aliw 100000 -e 100 -p 5.0"
# A line of the summary: ... E-value, P-value, score, SS, columns, query range, template range (its length).
_SUMMARY_PATTERN = re.compile(r"(?m)^ *\d+ .{30} +\S+ +(\S+) +(\S+) +\S+ +\S+ +\d+ +\d+-\d+ +\d+-\d+ *\(\d+\) *$")


@dataclass(frozen=True)
class StructureHit:
    """One hit of HHsearch."""

    name: str
    pvalue: float
    matches: NDArray[np.int64]  # (n, 4), as in Template.from_matches


@contextmanager
def _create_working_directory(database: Path, query: Alignment) -> Iterator[Path]:
    with create_temporary_directory() as name:
        directory = Path(name)
        for part in HHSUITE_PARTS:
            for link, file in zip(
                *(ffindex.get_paths(Path(f"{stem}_{part}")) for stem in (directory / "db", database)), strict=True
            ):
                link.symlink_to(file.absolute())
        names = [name.split()[0][:200] for name in query.names]
        (directory / "query.a3m").write_text(Alignment(names, query.rows).to_a3m())
        yield directory


def _parse_summary(report_path: Path) -> list[tuple[float, float]]:
    """Return the E-value and P-value of each hit in an .hhr report."""
    text = report_path.read_text(errors="replace") if report_path.exists() else ""
    if " No Hit " not in text:
        raise ProgramError("HH-suite wrote no report of its hits")
    return [(float(evalue), float(pvalue)) for evalue, pvalue in _SUMMARY_PATTERN.findall(text.partition("\nNo 1")[0])]


@dataclass(frozen=True)
class HhsuiteDatabase:
    """An HH-suite database, identified by the common prefix of its files."""

    stem: Path
    thread_count: int

    @property
    def _is_empty(self) -> bool:
        """Return whether the database has no entry, in which case HH-suite crashes."""
        return not ffindex.get_paths(Path(f"{self.stem}_a3m"))[1].stat().st_size

    def search_homologues(self, seed: Alignment, evalue: float) -> SearchHits:
        """Return HHblits's hits for `seed` with an E-value of at most `evalue`."""
        if self._is_empty:
            return SearchHits(seed, float("inf"))
        with _create_working_directory(self.stem, seed) as directory:
            command = f"-i query.a3m -d db -oa3m found.a3m -o found.hhr -e {evalue} -cpu {self.thread_count} -v 1"
            run_program(
                "hhblits",
                *command.split(),
                *_HHBLITS_OPTIONS.split(),
                working_directory=directory,
                expected_output="found.a3m",
            )
            excluded_evalues = [value for value, _ in _parse_summary(directory / "found.hhr") if value > evalue]
            try:
                alignment = parse_a3m((directory / "found.a3m").read_text(errors="replace"))
                alignment.check_query(seed.query)
            except InputError as error:
                raise ProgramError(f"hhblits wrote an unusable alignment: {error}") from error
        return SearchHits(alignment, min(excluded_evalues, default=float("inf")))

    def search_structures(self, query: Alignment) -> list[StructureHit]:
        """Return HHsearch's hits for `query`, best first."""
        if self._is_empty:
            return []
        with _create_working_directory(self.stem, query) as directory:
            command = (
                f"-i query.a3m -d db -o found.hhr -atab found.atab -cpu {self.thread_count} -v 1 {_HHSEARCH_OPTIONS}"
            )
            run_program("hhsearch", *command.split(), working_directory=directory, expected_output="found.hhr")
            return parse_hits(directory / "found.hhr", directory / "found.atab")


def parse_hits(report_path: Path, table_path: Path) -> list[StructureHit]:
    """Return the hits in HHsearch's .hhr report, with the aligned columns from its -atab table."""
    summary = _parse_summary(report_path)
    entries = re.split(r"(?m)^>", table_path.read_text(errors="replace") if table_path.exists() else "")[1:]
    if len(entries) < len(summary):
        raise ProgramError(f"hhsearch listed {len(summary)} hits and aligned {len(entries)}")
    hits = []
    for (_, pvalue), entry in zip(summary, entries, strict=False):
        name, *lines = entry.splitlines()
        # Columns: i, j, score, SS, and for a realigned hit its posterior probability.
        rows = [[*words, "0"][:5] for words in map(str.split, lines) if words and words[0].isdecimal()]
        i, j, score, _, posterior = np.array(rows, float).reshape(-1, 5).T
        columns = [i - 1, j - 1, np.digitize(score, SIMILARITY_EDGES), (10 * posterior).clip(0, 9)]
        hits.append(StructureHit(name.split()[0], pvalue, np.stack(columns, 1).astype(np.int64)))
    return hits


def write_database(stem: Path, alignments: Iterable[str]) -> None:
    """Write an HH-suite database at `stem` from A3M `alignments`.

    HH-suite computes each hit's HMM from its alignment, but crashes if the `hhm` part is empty, so it gets one entry.
    """
    ffindex.write_entries(Path(f"{stem}_a3m"), ((str(index), text) for index, text in enumerate(alignments)))
    ffindex.write_entries(Path(f"{stem}_hhm"), [("none", "")])
    with tempfile.NamedTemporaryFile("w", suffix=".lib", dir=stem.parent) as context_file:
        context_file.write(_format_context_library())
        context_file.flush()
        command = f"-f -x 0.3 -c 4 -D {Path(context_file.name).name} -I a3m -i {stem.name}_a3m -o {stem.name}_cs219"
        run_program(
            "cstranslate", *command.split(), working_directory=stem.parent, expected_output=f"{stem.name}_cs219.ffdata"
        )


def _format_context_library() -> str:
    """Return BLOSUM62 pseudocounts as a library of single-residue contexts.

    With its default 4,000 contexts, cstranslate takes 50 times as long and assigns the same state to 96% of columns.
    """
    order = [AMINO_ALPHABET.symbols.index(letter) for letter in AMINO_ACIDS]
    substitutions = get_match_emissions(build_profile(Alignment.from_sequence(AMINO_ACIDS)))[:, order]
    lines = ["ContextLibrary", "SIZE\t20", "LENG\t1"]
    for index, prior in enumerate(BACKGROUND_FREQUENCIES[order]):
        millibits = np.rint(-1000 * np.log2(substitutions[index])).astype(int)
        lines += ["ContextProfile", f"NAME\t{index}", f"PRIOR\t{prior:.6f}", "ISLOG\tF", "LENG\t1", "ALPH\t20"]
        lines += ["\t".join(["PROBS", *AMINO_ACIDS]), "\t".join(map(str, [1, *millibits])), "//"]
    return "\n".join([*lines, ""])
