"""Iterative search of a FASTA file with pyhmmer."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pyhmmer.easel import DigitalSequenceBlock
from pyhmmer.plan7 import Domain

from foldline.core.alignment import Alignment
from foldline.formats.fasta import read_database
from foldline.search.iterative_search import MAX_RELIABLE_EVALUE, SearchHits, filter_alignment
from foldline.search.profiles import build_profile, digitize_sequences, scan_sequences
from foldline.search.programs import check_cancellation

_MAX_CACHED_RESIDUES = 10**9  # a larger database is read again for each search
_MAX_SEQUENCE_LENGTH = 100_000  # HMMER's limit
_MAX_ROUND_COUNT = 4  # at permissive cutoffs; successive strict cutoffs act as rounds
_CONVERGENCE_RATIO = 1.01


@dataclass(frozen=True)
class DomainMatch:
    """One aligned domain of a database sequence."""

    evalue: float
    name: str
    row: str  # A3M
    sequence_name: str


class FastaDatabase:
    """A FASTA file as a sequence database. It is not thread-safe, because it caches the last search."""

    def __init__(self, path: Path, thread_count: int) -> None:
        self._path, self._thread_count = path, thread_count
        self._cached_blocks: list[DigitalSequenceBlock] | None = None
        self._last_search: tuple[list[str], list[DomainMatch]] = ([], [])

    def _iterate_blocks(self) -> Iterator[DigitalSequenceBlock]:
        if self._cached_blocks is not None:
            yield from self._cached_blocks
            return
        blocks, residue_count = [], 0
        for batch in read_database(self._path):
            blocks.append(digitize_sequences((name, sequence[:_MAX_SEQUENCE_LENGTH]) for name, sequence in batch))
            yield blocks[-1]
            if (residue_count := residue_count + blocks[-1].total_length()) > _MAX_CACHED_RESIDUES:
                blocks.clear()
        self._cached_blocks = blocks if residue_count <= _MAX_CACHED_RESIDUES else None

    def find_matches(self, seed: Alignment) -> list[DomainMatch]:
        """Return each domain that aligns to `seed` and passes HMMER's filters, best first."""
        if seed.rows != self._last_search[0]:
            profile, domains, sequence_count = build_profile(seed), [], 0
            for block in self._iterate_blocks():
                check_cancellation()
                sequence_count += len(block)
                domains += [
                    domain
                    for hit in scan_sequences(profile, block, self._thread_count, Z=1, domZ=1)
                    for domain in hit.domains
                ]
            domains.sort(key=lambda domain: -domain.score)
            self._last_search = seed.rows, [_build_match(domain, sequence_count) for domain in domains]
        return self._last_search[1]

    def read_full_sequences(self, names: Collection[str]) -> list[tuple[str, str]]:
        """Return the name and full sequence of each entry whose name is in `names`."""
        matches = (sequence for block in self._iterate_blocks() for sequence in block if sequence.name in names)
        return [(sequence.name, sequence.textize().sequence) for sequence in matches]

    def search_homologues(self, seed: Alignment, evalue: float) -> SearchHits:
        """Return the hits for `seed` with an E-value of at most `evalue`, iterating at permissive cutoffs."""
        for _ in range(_MAX_ROUND_COUNT if evalue >= MAX_RELIABLE_EVALUE else 1):
            matches = self.find_matches(seed)
            included = [match for match in matches if match.evalue <= evalue]
            alignment = seed.select_rows([0]).merge_rows(
                Alignment([match.name for match in included], [match.row for match in included])
            )
            next_seed = filter_alignment(alignment, 0.9, 0.5)
            if len(next_seed.rows) <= _CONVERGENCE_RATIO * len(seed.rows):
                return SearchHits(
                    alignment, matches[len(included)].evalue if matches[len(included) :] else float("inf")
                )
            seed = next_seed
        return SearchHits(alignment, 0)


def _build_match(domain: Domain, sequence_count: int) -> DomainMatch:
    alignment, sequence_name = domain.alignment, domain.hit.name
    row = "-" * (alignment.hmm_from - 1) + alignment.target_sequence + "-" * (alignment.hmm_length - alignment.hmm_to)
    return DomainMatch(
        domain.pvalue * sequence_count,
        f"{sequence_name}/{alignment.target_from}-{alignment.target_to}",
        row,
        sequence_name,
    )
