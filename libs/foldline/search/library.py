"""The built-in template library, and its two searches: by an alignment's profile HMM, and by a predicted profile."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.core.alignment import Alignment
from foldline.core.files import open_atomically
from foldline.core.sequence import AMINO_ACIDS
from foldline.core.template import MIN_MATCHED_RESIDUES, SIMILARITY_EDGES, Template
from foldline.search.backbone_codec import ANCHOR, EncodedBackbone, decode_backbone
from foldline.search.chain_library import ChainLibrary
from foldline.search.profile_alignment import align_locally, scan_ungapped
from foldline.search.profiles import build_profile
from foldline.search.score_tables import QueryProfile, ScoringParameters, get_table_rows
from foldline.structure.backbone import Floats
from foldline.weights import TEMPLATE_LIBRARY

STEPS_PER_TURN = 128  # of the backbone encoding; atoms are within about 0.05 Å
_LETTERS = np.frombuffer(f"{AMINO_ACIDS}X".encode(), np.uint8)
_SCAN_UNITS_PER_NAT, _MAX_SCAN_SCORE, _SCAN_LANES = 8, 42, 32  # three scores must fit in a signed byte
LIBRARY_NAME, BEST_HIT_COUNT = "the built-in template library", 8
_MAX_EVALUE = 0.05
_CANDIDATE_COUNT, _NULL_SAMPLE_SIZE = 120, 32


@dataclass(frozen=True)
class LibraryHit:
    """A local alignment of the query to one entry."""

    entry_index: int
    score: float  # nats
    pvalue: float
    pairs: NDArray[np.integer]  # (n, 2) rows of query index and entry index


@dataclass(frozen=True)
class TemplateLibrary:
    """Concatenated chains. Entry i has the residues `offsets[i]:offsets[i + 1]`."""

    names: NDArray[np.str_]
    offsets: NDArray[np.int64]
    classes: NDArray[np.uint8]  # (3, residues): amino acid, profile class and structure class
    kinds: NDArray[np.uint8]  # this and the next two are the fields of an EncodedBackbone
    angles: NDArray[np.uint8]
    anchors: NDArray[np.int16]

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read a library that `write_file` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def write_file(self, path: Path) -> None:
        """Write the library as a compressed npz file."""
        with open_atomically(path) as file:
            np.savez_compressed(file, **{name: getattr(self, name) for name in self.__dataclass_fields__})

    @cached_property
    def _table_rows(self) -> NDArray[np.uint8]:
        return get_table_rows(self.classes)

    @cached_property
    def _anchor_offsets(self) -> NDArray[np.int64]:
        return np.searchsorted(np.flatnonzero(self.kinds == ANCHOR), self.offsets)

    @cached_property
    def _chains(self) -> ChainLibrary:
        letters = _LETTERS[self.classes[0]].tobytes().decode()
        sequences = [letters[start:stop] for start, stop in pairwise(self.offsets.tolist())]
        return ChainLibrary(self.names.tolist(), sequences, lambda index: self.decode_entry(index)[1])

    def search_templates(self, alignment: Alignment, thread_count: int = 1) -> list[Template]:
        """Return the templates that HMMER finds with the profile of `alignment`, best first."""
        templates = self._chains.search_templates(build_profile(alignment), thread_count, BEST_HIT_COUNT)
        return [template for template in templates if template.pvalue * len(self.names) < _MAX_EVALUE]

    def get_entry_rows(self, entry_index: int) -> NDArray[np.uint8]:
        """Return an entry's (length, 3) rows of a score table."""
        return self._table_rows[self.offsets[entry_index] : self.offsets[entry_index + 1]]

    def decode_entry(self, entry_index: int) -> tuple[str, Floats]:
        """Return an entry's sequence, and its (length, 4, 3) backbone in Å."""
        residues, anchors = (slice(*bounds[entry_index:][:2]) for bounds in (self.offsets, self._anchor_offsets))
        encoded = EncodedBackbone(self.kinds[residues], self.angles[:, residues], self.anchors[anchors])
        return _LETTERS[self.classes[0, residues]].tobytes().decode(), decode_backbone(encoded, STEPS_PER_TURN)

    def find_hits(self, profile: QueryProfile, parameters: ScoringParameters) -> list[LibraryHit]:
        """Return alignments to the entries with the best ungapped scores, best first, significant or not."""
        table, gap_open = profile.build_score_table(parameters)
        scan_table = np.round(table * _SCAN_UNITS_PER_NAT).clip(-_MAX_SCAN_SCORE, _MAX_SCAN_SCORE).astype(np.int8)
        scan_table = np.pad(scan_table, ((0, 0), (0, -table.shape[1] % _SCAN_LANES)), constant_values=-_MAX_SCAN_SCORE)
        ranking = np.argsort(-scan_ungapped(scan_table, self._table_rows, self.offsets), kind="stable")

        def align_entry(index: int) -> tuple[float, NDArray[np.int64]]:
            return align_locally(table, self.get_entry_rows(index), gap_open, parameters.gap_extension)

        # Scores of unrelated entries follow a Gumbel distribution, fitted here to evenly spaced ranks.
        null_ranks = np.linspace(0, len(ranking), _NULL_SAMPLE_SIZE + 2)[1:-1].astype(int)
        lower, median, upper = np.quantile([align_entry(index)[0] for index in ranking[null_ranks]], [0.1, 0.5, 0.9])
        scale = max((upper - lower) / 3.08, 1)
        hits = []
        for index in ranking[:_CANDIDATE_COUNT].tolist():
            score, pairs = align_entry(index)
            if len(pairs) >= MIN_MATCHED_RESIDUES:
                hits.append(
                    LibraryHit(index, score, float(-np.expm1(-np.log(2) * np.exp((median - score) / scale))), pairs)
                )
        return sorted(hits, key=lambda hit: -hit.score)

    def build_template(
        self, hit: LibraryHit, length: int, column_scores: tuple[Floats, Floats] | None = None
    ) -> Template:
        """Return `hit` as a template for a query of `length` residues.

        `column_scores` are each aligned pair's substitution score in bits and its whole score in nats. They become the
        similarity classes and the confidence, on the scales of HMMER's alignments.
        """
        substitution, total = column_scores or np.zeros((2, len(hit.pairs)))
        confidence = np.round(5 + 4.4 * np.tanh(np.convolve(total, np.ones(9) / 9, "same")))
        matches = np.column_stack([hit.pairs, np.digitize(substitution, SIMILARITY_EDGES), confidence]).astype(np.int64)
        name = str(self.names[hit.entry_index])
        return Template.from_matches(name, hit.pvalue, length, *self.decode_entry(hit.entry_index), matches)


@cache
def load_template_library() -> TemplateLibrary:
    """Return the process's one copy of the shipped library."""
    return TemplateLibrary.from_file(TEMPLATE_LIBRARY)


def compile_library_search() -> None:
    """Compile the decoder and the aligners into Numba's cache on disk."""
    library = load_template_library()
    library.decode_entry(0)
    rows, table = library.get_entry_rows(0), np.zeros((256, _SCAN_LANES), np.float32)
    scan_ungapped(table.astype(np.int8), rows, library.offsets[:2])
    align_locally(table, rows, table[0], 1.0)
