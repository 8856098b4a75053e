"""Template search in a structure database, and alignment of the user's structure files."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from foldline.core.alignment import Alignment
from foldline.core.template import MAX_TEMPLATES, MIN_MATCHED_RESIDUES, Template
from foldline.formats.fasta import read_database
from foldline.formats.traces import Trace, parse_traces
from foldline.search import ffindex
from foldline.search.catalog import Database
from foldline.search.chain_library import ChainLibrary
from foldline.search.hhsuite import HhsuiteDatabase, StructureHit
from foldline.search.profiles import build_profile

SIGNIFICANT_PVALUE = 1e-4  # below this, a user's template counts as homologous


def get_backbones_path(stem: Path) -> Path:
    """Return the path of a built database's (residues, 4, 3) backbones, concatenated in its FASTA file's order."""
    return stem.with_suffix(".npy")


class TemplateDatabase:
    """A structure database, searched with HHsearch if it has HH-suite's format and otherwise with HMMER."""

    def __init__(self, database: Database, thread_count: int) -> None:
        self._database, self._thread_count = database, thread_count

    @cached_property
    def _chains(self) -> ChainLibrary:
        path = self._database.path.with_suffix(".fasta")
        entries = [entry for batch in read_database(path) for entry in batch]
        names, sequences = [name for name, _ in entries], [sequence for _, sequence in entries]
        offsets, backbones = np.cumsum([0, *map(len, sequences)]), np.load(get_backbones_path(path), mmap_mode="r")
        return ChainLibrary(names, sequences, lambda index: np.array(backbones[offsets[index] : offsets[index + 1]]))

    def search_templates(self, alignment: Alignment) -> list[Template]:
        """Return up to MAX_TEMPLATES templates for `alignment`, best first."""
        database, length = self._database, len(alignment.query)
        if not database.is_hhsuite:
            return self._chains.search_templates(build_profile(alignment), self._thread_count)
        hits = HhsuiteDatabase(database.path, self._thread_count).search_structures(alignment)
        hits = [hit for hit in hits if len(hit.matches) >= MIN_MATCHED_RESIDUES][: 2 * MAX_TEMPLATES]
        if ffindex.get_paths(structures := Path(f"{database.path}_pdb"))[0] in database.files:
            texts = ffindex.read_entries(structures, {hit.name for hit in hits})
            templates = [_build_pdb100_template(hit, texts[hit.name], length) for hit in hits if hit.name in texts]
        else:
            templates = [self._chains.build_template(int(hit.name), hit.pvalue, length, hit.matches) for hit in hits]
        return [template for template in templates if template.matched.sum() >= MIN_MATCHED_RESIDUES][:MAX_TEMPLATES]


def _build_pdb100_template(hit: StructureHit, text: str, length: int) -> Template:
    """Return the template of a PDB100 entry, whose residue numbers are positions in the sequence HHsearch aligned."""
    chain_length = int(hit.matches[:, 1].max()) + 1
    letters, backbone = ["X"] * chain_length, np.full((chain_length, 4, 3), np.nan)
    for trace in parse_traces(text).values():
        for (residue_number, _), letter, atoms in zip(trace.labels, trace.sequence, trace.backbone, strict=True):
            if 1 <= residue_number <= chain_length:
                letters[residue_number - 1], backbone[residue_number - 1] = letter, atoms
    return Template.from_matches(hit.name, hit.pvalue, length, "".join(letters), backbone, hit.matches)


def align_file(name: str, traces: dict[str, Trace], alignments: Sequence[Alignment]) -> list[Template]:
    """Return the significant chains in `traces`, one per sequence, or else the best chain. Empty if none aligns."""
    # Keep the first of identical chains, as in a homomer.
    labels = list({trace.sequence: label for label, trace in reversed(traces.items())}.values())[::-1]
    names = [f"{name}:{label}" if len(traces) > 1 else name for label in labels]
    chains = ChainLibrary(
        names, [traces[label].sequence for label in labels], lambda index: traces[labels[index]].backbone
    )
    templates = max(
        (chains.align_chains(build_profile(alignment)) for alignment in alignments),
        key=lambda templates: sum(int(template.confidence.sum()) for template in templates[:1]),
    )
    return [template for template in templates if template.pvalue < SIGNIFICANT_PVALUE] or templates[:1]
