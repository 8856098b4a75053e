"""Template search with a profile HMM over a set of known chains."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from pyhmmer.easel import DigitalSequenceBlock
from pyhmmer.plan7 import HMM, Domain, Hit

from foldline.core.template import (
    MAX_TEMPLATES,
    MIN_MATCHED_RESIDUES,
    SIMILARITY_EDGES,
    Template,
    select_covering_templates,
)
from foldline.search.profiles import (
    AMINO_ALPHABET,
    BACKGROUND_FREQUENCIES,
    digitize_sequences,
    get_match_emissions,
    scan_sequences,
)
from foldline.structure.backbone import Floats

_MAX_PVALUE, _MAX_EXAMINED_HITS = 5e-4, 300


class ChainLibrary:
    """Chains of known structure. `load_backbone(index)` returns a chain's (L, 4, 3) backbone, in Å."""

    def __init__(self, names: Sequence[str], sequences: Sequence[str], load_backbone: Callable[[int], Floats]) -> None:
        self.names, self.sequences, self.load_backbone = names, sequences, load_backbone

    @cached_property
    def _digital_sequences(self) -> DigitalSequenceBlock:
        return digitize_sequences((str(index), sequence) for index, sequence in enumerate(self.sequences))

    def build_template(self, index: int, pvalue: float, length: int, matches: NDArray[np.int64]) -> Template:
        """Return chain `index` as a template for a target of `length` residues, given (n, 4) `matches`."""
        name, sequence = self.names[index], self.sequences[index]
        return Template.from_matches(name, pvalue, length, sequence, self.load_backbone(index), matches)

    def search_templates(self, profile: HMM, thread_count: int = 1, best_count: int = MAX_TEMPLATES) -> list[Template]:
        """Return the `best_count` best significant matches to `profile`, then any for other domains, best first."""
        templates = self._scan_chains(profile, thread_count, E=_MAX_PVALUE, F2=5e-3, F3=_MAX_PVALUE)
        return select_covering_templates(islice(templates, _MAX_EXAMINED_HITS), best_count)

    def align_chains(self, profile: HMM) -> list[Template]:
        """Return up to MAX_TEMPLATES chains that align to `profile`, however weakly, best first."""
        return [*islice(self._scan_chains(profile, 1, E=1.1, F1=1, F2=1, F3=1, bias_filter=False), MAX_TEMPLATES)]

    def _scan_chains(self, profile: HMM, thread_count: int, **filters: float) -> Iterator[Template]:
        similarity = np.digitize(np.log2(get_match_emissions(profile) / BACKGROUND_FREQUENCIES), SIMILARITY_EDGES)
        for hit in scan_sequences(profile, self._digital_sequences, thread_count, Z=1, domZ=1, **filters).reported:
            template = self.build_template(int(hit.name), hit.pvalue, profile.M, _extract_matches(hit, similarity))
            if template.matched.sum() >= MIN_MATCHED_RESIDUES:
                yield template


def _select_colinear_domains(hit: Hit) -> list[Domain]:
    """Return the best domain of `hit` and those colinear with it. HMMER splits an alignment at a long loop."""
    selected: list[Domain] = []
    for domain in sorted(hit.domains, key=lambda domain: -domain.score):
        pairs = (
            sorted((domain.alignment, other.alignment), key=lambda alignment: alignment.target_from)
            for other in selected
        )
        if not selected or (domain.score > 0 and all(a.hmm_to < b.hmm_from + MIN_MATCHED_RESIDUES for a, b in pairs)):
            selected.append(domain)
    return selected


def _extract_matches(hit: Hit, similarity: NDArray[np.int64]) -> NDArray[np.int64]:
    matches: dict[int, tuple[int, int, int, int]] = {}
    for domain in _select_colinear_domains(hit):
        alignment = domain.alignment
        target_index, chain_index = alignment.hmm_from - 1, alignment.target_from - 1
        for letter, posterior in zip(alignment.target_sequence, alignment.posterior_probabilities, strict=True):
            if letter.isupper():
                code = AMINO_ALPHABET.symbols.index(letter)
                score = similarity[target_index, code] if code < AMINO_ALPHABET.K else 2
                matches.setdefault(
                    target_index, (target_index, chain_index, score, 9 if posterior == "*" else int(posterior))
                )
            target_index += not letter.islower()
            chain_index += letter != "-"
    return np.array(list(matches.values()), np.int64).reshape(-1, 4)
