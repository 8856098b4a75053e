"""The search stage: homologues and templates."""

import asyncio
import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from contextvars import copy_context
from copy import replace

from foldline.core.alignment import Alignment
from foldline.core.artifacts import ArtifactStore, find_artifacts
from foldline.core.diagnostics import Notice
from foldline.core.files import write_atomically
from foldline.core.msa import Msa
from foldline.core.template import (
    MAX_TEMPLATES,
    MIN_MATCHED_RESIDUES,
    Template,
    select_complementary_templates,
    select_covering_templates,
)
from foldline.errors import FoldlineError
from foldline.formats.alignment_matching import select_best_matches
from foldline.formats.templates import write_templates
from foldline.formats.text import decode_text
from foldline.formats.traces import parse_template_chains
from foldline.pipeline import operations as ops
from foldline.pipeline.fingerprint import compute_installation_fingerprint, compute_search_fingerprint
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.stages.base import PipelineStage
from foldline.pipeline.validation import check_database_names, read_alignment_match
from foldline.results.records import TemplateHit
from foldline.search.catalog import Database, check_sources
from foldline.search.colabfold import MsaServer
from foldline.search.library import LIBRARY_NAME, load_template_library
from foldline.search.programs import cancellation_event
from foldline.search.searcher import DatabaseSearcher, HomologueSearchResult, MsaCandidate
from foldline.search.templates import SIGNIFICANT_PVALUE, align_file

_SLOTS_FOR_OTHER_DOMAINS = 9


def make_template_names_unique(templates: Sequence[Template]) -> list[Template]:
    """Number repeated names, since one chain can align in two places and two files can share a name."""
    names = [template.name for template in templates]
    return [
        replace(template, name=f"{template.name} ({count + 1})")
        if (count := names[:index].count(template.name))
        else template
        for index, template in enumerate(templates)
    ]


def list_template_hits(templates: Sequence[Template], sequence: str) -> tuple[TemplateHit, ...]:
    """Return the name, P-value, identity and coverage of each template."""
    return tuple(
        TemplateHit(
            name=template.name,
            pvalue=template.pvalue,
            identity=round(template.compute_identity(sequence), 3),
            coverage=round(template.matched.mean(), 3),
        )
        for template in templates
    )


class SearchStage(PipelineStage):
    """Searches the databases of the settings. A finished search is cached until a database changes."""

    def __init__(self, settings: PipelineSettings, store: ArtifactStore) -> None:
        super().__init__(settings, store)
        self._offered = check_sources(settings.databases, settings.msa_server)
        self._fingerprint: str | None = None

    async def list_databases(self, request: ops.ListDatabasesRequest) -> ops.ListDatabasesResponse:
        """List the databases, without waiting for a running search."""
        fingerprint = await asyncio.to_thread(compute_search_fingerprint, self._offered, self.settings.msa_server)
        names = tuple(dict.fromkeys(database.name for database in self._offered))
        installation = compute_installation_fingerprint(None)
        return ops.ListDatabasesResponse(databases=names, fingerprint=fingerprint + installation)

    async def search_databases(self, request: ops.SearchRequest) -> ops.SearchResponse:
        """Find homologues and templates. Cancelling the call ends the search program."""
        cancellation_event.set(event := threading.Event())
        try:
            return await self.run_in_thread(copy_context().run, self._search_with_cache, request)
        finally:
            event.set()

    def _select_sources(self, names: Sequence[str]) -> tuple[list[Database], str | None]:
        """Return the databases in `names` and no MSA server URL, or for no names, all databases and the URL."""
        if not names:
            return self._offered, self.settings.msa_server
        check_database_names(names, [database.name for database in self._offered])
        return [item for name in dict.fromkeys(names) for item in self._offered if item.name == name], None

    def _search_with_cache(self, request: ops.SearchRequest) -> ops.SearchResponse:
        databases, url = self._select_sources(request.databases)
        if (fingerprint := compute_search_fingerprint(databases, url)) != self._fingerprint:
            # An operator may replace a database under a running server.
            self._offered = check_sources(self.settings.databases, None)
            self._databases, self._server = self._select_sources(request.databases)[0], MsaServer(url) if url else None
            self._searcher = DatabaseSearcher(self._databases, self._server, self.settings.workers)
            self._fingerprint = fingerprint
        if not (databases or url):
            return self._run_search(request)
        key = "\n".join([request.model_dump_json(), fingerprint, compute_installation_fingerprint(None)])
        path = self.settings.home / "searches" / hashlib.sha256(key.encode()).hexdigest()
        with suppress(FileNotFoundError, ValueError, FoldlineError):  # a lost or corrupt entry is searched again
            response = ops.SearchResponse.model_validate_json(path.read_bytes())
            if all(
                self.store.has_artifact(item) and self.store.read_artifact(item) for item in find_artifacts(response)
            ):
                return response
        write_atomically(path, (response := self._run_search(request)).model_dump_json().encode())
        return response

    def _run_search(self, request: ops.SearchRequest) -> ops.SearchResponse:
        notes, notices, searched_names = list[str](), list[Notice](), list[str]()
        homologues = self._find_homologues(request, notes, notices, searched_names)
        alignments = tuple(
            ops.StoredAlignment(
                a3m=self.store.write_artifact(msa.alignment.to_a3m().encode()),
                depth=len(msa.alignment.rows),
                source=msa.source,
            )
            for msa in sorted(homologues.msas, key=lambda msa: (msa.is_permissive, -len(msa.alignment.rows)))
        )
        templates, unused_names = self._align_given_templates(request, homologues.template_search_alignment, notices)
        if not request.skip_template_databases:
            names = [database.name for database in self._databases if database.has_structures]
            searched_names += names
            hits = load_template_library().search_templates(homologues.template_search_alignment, self.settings.workers)
            # A given template states the conformation that the user wants, so the library only covers the rest.
            hits = select_complementary_templates(
                [item for item in templates if item.pvalue < SIGNIFICANT_PVALUE], hits
            )
            hits = sorted(
                self._searcher.find_templates(homologues.template_search_alignment) + hits, key=lambda hit: hit.pvalue
            )
            templates += select_covering_templates(hits, MAX_TEMPLATES - _SLOTS_FOR_OTHER_DOMAINS)
            if not templates:
                notes.append(f"No template was found by sequence in {' or '.join([*names, LIBRARY_NAME])}.")
        templates = make_template_names_unique(templates[:MAX_TEMPLATES])
        return ops.SearchResponse(
            alignments=alignments,
            notes=tuple(notes),
            notices=tuple(notices),
            databases=tuple(dict.fromkeys(searched_names)),
            templates=self.store.write_artifact(write_templates(templates)) if templates else None,
            template_hits=list_template_hits(templates, request.sequence),
            unused_templates=tuple(unused_names),
        )

    def _find_homologues(
        self, request: ops.SearchRequest, notes: list[str], notices: list[Notice], searched_names: list[str]
    ) -> HomologueSearchResult:
        """Return the given MSAs or else search for some, and append to the three lists."""
        sequence = request.sequence
        names = [database.name for database in self._databases if not database.has_structures]
        names += [self._server.name] if self._server else []
        if request.msas:
            matches = select_best_matches(read_alignment_match(self.store, msa, sequence) for msa in request.msas)
            notices += [Notice("alignment", match.note) for match in matches if match.note]
            if names:
                notes.append(f"An MSA was given, so {', '.join(names)} was not searched for homologues.")
            fullest = max(matches, key=lambda match: Msa.from_alignment(match.alignment).compute_coverage().sum())
            return HomologueSearchResult(
                [MsaCandidate("given", match.alignment) for match in matches], fullest.alignment
            )
        if not names:
            notes.append("No database was searched for homologues: the sequence runs alone.")
            return HomologueSearchResult(
                [MsaCandidate("the sequence alone", Alignment.from_sequence(sequence))],
                Alignment.from_sequence(sequence),
            )
        homologues = self._searcher.find_homologues(sequence)
        searched_names += names
        if all(len(msa.alignment.rows) == 1 for msa in homologues.msas):
            notes.append("No homologue was found: the sequence runs alone.")
        return homologues

    def _align_given_templates(
        self, request: ops.SearchRequest, alignment: Alignment, notices: list[Notice]
    ) -> tuple[list[Template], list[str]]:
        """Return the aligned templates, best first, and the names of the files that were not used."""
        # A close template aligns better to the sequence itself than to a broad family's profile.
        seeds, templates, unused_names = [alignment, alignment.select_rows([0])], list[Template](), []
        for file in request.templates:
            aligned = align_file(
                file.name, parse_template_chains(decode_text(self.store.read_artifact(file.content))), seeds
            )
            if not aligned or aligned[0].pvalue >= SIGNIFICANT_PVALUE:
                problem = f"was not used: under {MIN_MATCHED_RESIDUES} residues align"
                problem = "aligns no better than an unrelated protein might" if aligned else problem
                if request.skip_unrelated_templates:
                    aligned = []
                else:
                    notices.append(Notice("template", f"Template {file.name} {problem}."))
            templates += aligned
            unused_names += [] if aligned else [file.name]
        if len(templates) > MAX_TEMPLATES:
            message = f"Of the {len(templates)} given templates, the best {MAX_TEMPLATES} were used."
            notices.append(Notice("template", message))
        return sorted(templates, key=lambda template: template.pvalue), unused_names
