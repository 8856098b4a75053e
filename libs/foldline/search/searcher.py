"""The complete search for one sequence: iterative search, further databases if needed, domains, then templates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldline.core.alignment import Alignment
from foldline.core.files import create_temporary_directory
from foldline.core.template import MAX_TEMPLATES, Template
from foldline.search.catalog import Database
from foldline.search.clusters import align_clusters_with_clustalw
from foldline.search.colabfold import MsaServer
from foldline.search.domains import find_domains, pad_alignment
from foldline.search.hhsuite import HhsuiteDatabase, write_database
from foldline.search.hmmer import FastaDatabase
from foldline.search.iterative_search import (
    MAX_RELIABLE_EVALUE,
    IterativeSearchResult,
    SequenceSource,
    filter_alignment,
    run_iterative_search,
)
from foldline.search.templates import TemplateDatabase

_DEEPENING_CUTOFFS = (1e-10, MAX_RELIABLE_EVALUE)
_MAX_CUSTOM_DATABASE_SIZE = 3000


@dataclass(frozen=True)
class MsaCandidate:
    """An alignment and a description of its origin."""

    source: str  # shown to the user
    alignment: Alignment
    is_permissive: bool = False  # its E-value cutoff admits false positives


@dataclass(frozen=True)
class HomologueSearchResult:
    """The distinct MSAs of one sequence."""

    msas: list[MsaCandidate]
    template_search_alignment: Alignment  # the deep MSA with the fewest expected false positives


class DatabaseSearcher:
    """A searcher over databases and an optional MSA server. It is not thread-safe.

    The first sequence database is always searched. The others are searched while the MSA is shallow.
    """

    def __init__(self, databases: Sequence[Database], server: MsaServer | None, thread_count: int) -> None:
        self._server, self._thread_count = server, thread_count
        self._template_databases = [
            TemplateDatabase(database, thread_count) for database in databases if database.has_structures
        ]
        self._sources: list[tuple[str, SequenceSource]] = [
            (database.name, (HhsuiteDatabase if database.is_hhsuite else FastaDatabase)(database.path, thread_count))
            for database in databases
            if not database.has_structures
        ]

    def find_homologues(self, sequence: str) -> HomologueSearchResult:
        """Return the distinct MSAs of `sequence` from the server, the databases and per-domain searches."""
        msas, best = list[MsaCandidate](), Alignment.from_sequence(sequence)
        if self._server:
            uniref, best = (filter_alignment(alignment, 0.95) for alignment in self._server.search_sequence(sequence))
            msas += [MsaCandidate(f"{self._server.name}, UniRef", uniref), MsaCandidate(self._server.name, best)]
        if self._sources:
            name, (result, deepened) = self._sources[0][0], self._search_databases(sequence)
            msas += [
                MsaCandidate(f"{name}, E-value {evalue:g}", alignment, evalue > MAX_RELIABLE_EVALUE)
                for evalue, alignment in result.alignments_by_evalue.items()
            ]
            msas.append(MsaCandidate(f"{name}, by depth", result.adaptive_alignment))
            if deepened:
                msas.append(MsaCandidate("deepened", deepened.alignments_by_evalue[MAX_RELIABLE_EVALUE]))
            best = max(best, (deepened or result).adaptive_alignment, key=lambda alignment: len(alignment.rows))
            msas += self._search_domains((deepened or result).alignments_by_evalue[MAX_RELIABLE_EVALUE])
        distinct: dict[frozenset[str], MsaCandidate] = {}
        for candidate in msas:
            distinct.setdefault(frozenset(candidate.alignment.rows), candidate)
        return HomologueSearchResult(list(distinct.values()), best)

    def _search_databases(self, sequence: str) -> tuple[IterativeSearchResult, IterativeSearchResult | None]:
        (_, primary), *others = self._sources
        result, deepened = run_iterative_search(Alignment.from_sequence(sequence), [primary]), None
        for _, secondary in others:
            if not (deepened or result).is_deep:
                deepened = self._deepen_alignment((deepened or result).adaptive_alignment, primary, secondary)
        return result, deepened

    def _deepen_alignment(
        self, seed: Alignment, primary: SequenceSource, secondary: SequenceSource
    ) -> IterativeSearchResult:
        """Search both databases with `seed`.

        As the paper's human group did, HHblits searches a custom database built from the target's hits in a FASTA file.
        """
        with create_temporary_directory() as name:
            if isinstance(primary, HhsuiteDatabase) and isinstance(secondary, FastaDatabase):
                hits = secondary.read_full_sequences(
                    {match.sequence_name for match in secondary.find_matches(seed)[:_MAX_CUSTOM_DATABASE_SIZE]}
                )
                if not hits:
                    return run_iterative_search(seed, [secondary], _DEEPENING_CUTOFFS)
                write_database(Path(name, "own"), align_clusters_with_clustalw(hits, Path(name), self._thread_count))
                secondary = HhsuiteDatabase(Path(name, "own"), self._thread_count)
            return run_iterative_search(seed, [primary, secondary], _DEEPENING_CUTOFFS)

    def _search_domains(self, alignment: Alignment) -> list[MsaCandidate]:
        sequence, domains, msas = alignment.query, find_domains(alignment), []
        for domain in domains if len(domains) > 1 else ():
            result, deepened = self._search_databases(sequence[domain.start : domain.stop])
            if len((domain_alignment := (deepened or result).adaptive_alignment).rows) > 1:
                msas.append(
                    MsaCandidate(
                        f"residues {domain.start + 1}-{domain.stop}", pad_alignment(domain_alignment, sequence, domain)
                    )
                )
        return msas

    def find_templates(self, alignment: Alignment) -> list[Template]:
        """Return up to MAX_TEMPLATES templates for `alignment` from all structure databases, by ascending P-value."""
        templates = [
            template for database in self._template_databases for template in database.search_templates(alignment)
        ]
        return sorted(templates, key=lambda template: template.pvalue)[:MAX_TEMPLATES]
