from dataclasses import dataclass, field

import numpy as np
import pytest

from foldline.core.alignment import Alignment
from foldline.core.msa import Msa
from foldline.formats.a3m import parse_a3m
from foldline.search import hmmer
from foldline.search.catalog import check_sources
from foldline.search.domains import find_domains
from foldline.search.hhsuite import write_database
from foldline.search.iterative_search import EVALUE_CUTOFFS, RETAINED_CUTOFFS, SearchHits, run_iterative_search
from foldline.search.searcher import DatabaseSearcher
from tests.helpers import UBIQUITIN, S, generate_family, generate_sequence, write_fasta


@dataclass
class FixedHitsSource:
    """A sequence source whose hits have fixed E-values."""

    hits: dict[float, list[str]]
    requested_evalues: list[float] = field(default_factory=list)

    def search_homologues(self, seed, evalue):
        self.requested_evalues.append(evalue)
        rows = [seed.query, *(row for hit_evalue, rows in self.hits.items() if hit_evalue <= evalue for row in rows)]
        return SearchHits(
            Alignment(["hit"] * len(rows), rows),
            min((hit_evalue for hit_evalue in self.hits if hit_evalue > evalue), default=np.inf),
        )


def generate_covering_rows(count, column_count, rng):
    return [generate_sequence(column_count, rng).ljust(len(S), "-") for _ in range(count)]


def search_databases(sequence, *paths):
    return DatabaseSearcher(check_sources(paths, None), None, 2).find_homologues(sequence)


def get_hit_names(alignment, prefix):
    return {name.split("/")[0].split()[0] for name in alignment.names if name.startswith(prefix)}


@pytest.mark.parametrize(("columns", "count", "is_deep"), [(23, 2000, True), (22, 4999, False), (15, 5000, True)])
def test_adaptive_alignment_is_first_deep_enough(columns, count, is_deep):
    rng = np.random.default_rng(0)
    hits = {
        1e-35: generate_covering_rows(count, columns, rng),
        1e-9: generate_covering_rows(3, 14, rng),
        0.05: generate_covering_rows(4, 30, rng),
    }
    result = run_iterative_search(Alignment.from_sequence(S), [source := FixedHitsSource(hits)])
    assert (result.is_deep, len(result.adaptive_alignment.rows)) == (is_deep, count + 1)
    assert [len(result.alignments_by_evalue[evalue].rows) for evalue in RETAINED_CUTOFFS] == [
        1,
        1,
        count + 1,
        count + 4,
        count + 8,
    ]
    # Cutoffs that can add no hit are skipped, as are unretained cutoffs once the MSA is deep.
    assert source.requested_evalues == [EVALUE_CUTOFFS[0], 1e-30, 1e-3 if is_deep else 1e-8, 1e-1]


@pytest.mark.parametrize("database", ["family_fasta", "hhsuite_directory"])
def test_iterative_search_finds_only_family_members(database, request):
    result = search_databases(UBIQUITIN, request.getfixturevalue(database))
    assert len(get_hit_names(result.template_search_alignment, "kin")) >= 74
    assert not get_hit_names(result.template_search_alignment, "other")
    assert len({candidate.alignment.to_a3m() for candidate in result.msas}) == len(result.msas) > 1
    for candidate in result.msas:
        assert parse_a3m(candidate.alignment.to_a3m()).query == UBIQUITIN
    residues = Msa.from_alignment(result.template_search_alignment).residues
    assert (residues == residues[0]).mean() > 0.3  # the columns are correctly aligned


@pytest.mark.parametrize("database", ["family_fasta", "hhsuite_directory"])
def test_search_without_hits_returns_query_only(database, request):
    assert [candidate.alignment.rows for candidate in search_databases(S, request.getfixturevalue(database)).msas] == [
        [S]
    ]


@pytest.mark.parametrize(
    ("first", "further_is_hhsuite"), [("family_fasta", False), ("family_fasta", True), ("hhsuite_directory", False)]
)
def test_shallow_msa_is_deepened_from_secondary_database(first, further_is_hhsuite, request, tmp_path):
    rng = np.random.default_rng(1)
    members = [
        generate_sequence(rng.integers(5, 12), rng) + sequence for sequence in generate_family(UBIQUITIN, 40, rng)
    ]
    secondary = write_fasta(
        tmp_path / "more.fasta", more=members, other=[generate_sequence(99, rng) for _ in range(50)]
    )
    if further_is_hhsuite:
        request.getfixturevalue("search_programs")
        write_database(
            secondary := tmp_path / "more", (f">more{n}\n{sequence}\n" for n, sequence in enumerate(members))
        )
    result = search_databases(UBIQUITIN, request.getfixturevalue(first), secondary)
    assert result.msas[-1].source == "deepened"
    # One hmmsearch pass misses the most distant.
    assert len(get_hit_names(result.template_search_alignment, "more")) >= 27
    assert len(get_hit_names(result.template_search_alignment, "kin")) >= 74


def test_domains_with_separate_families_are_searched_separately(tmp_path):
    rng = np.random.default_rng(2)
    second = generate_sequence(76, rng)
    path = write_fasta(tmp_path / "db", a=generate_family(UBIQUITIN, 60, rng), b=generate_family(second, 20, rng))
    second = "GSGSGS" + second
    *_, left, right = search_databases(UBIQUITIN + second, path).msas
    cut = int(left.source.removeprefix("residues 1-"))
    assert abs(cut - len(UBIQUITIN)) <= 7
    assert (right.source, get_hit_names(right.alignment, "a")) == (f"residues {cut + 1}-158", set())
    assert len(get_hit_names(right.alignment, "b")) >= 18
    assert all(row.startswith("-" * cut) for row in right.alignment.rows[1:])
    assert parse_a3m(right.alignment.to_a3m()).query == UBIQUITIN + second


def test_truncated_rows_do_not_split_domains():
    rng = np.random.default_rng(3)
    ends = rng.exponential(25, (200, 2)).astype(int).clip(0, 90)
    rows = ["A" * 200, *("-" * a + "A" * (200 - a - b) + "-" * b for a, b in ends)]
    assert find_domains(Alignment(["row"] * len(rows), rows)) == [range(200)]


def test_streamed_database_matches_cached_database(family_fasta, monkeypatch):
    expected = search_databases(UBIQUITIN, family_fasta)
    monkeypatch.setattr(hmmer, "_MAX_CACHED_RESIDUES", 0)
    assert search_databases(UBIQUITIN, family_fasta) == expected


def test_swissprot_search_finds_known_ubiquitin_homologues(swissprot):
    result = search_databases(UBIQUITIN, swissprot)
    sequences = [row.replace("-", "").upper() for row in result.template_search_alignment.rows]
    assert any("GKQMND" in sequence for sequence in sequences)  # NEDD8
    assert any("YCERQG" in sequence for sequence in sequences)  # SUMO-2, at under 20% identity
    assert 150 < len(sequences) < 3000
