"""Searching the built-in template library with the profile that ESM-2 predicts for a sequence."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from foldline.core.sequence import encode_sequence
from foldline.core.template import Template, select_covering_templates
from foldline.nn.weights import load_network
from foldline.search.library import BEST_HIT_COUNT, LibraryHit, TemplateLibrary
from foldline.search.profile_network import ProfileArchitecture, ProfileNetwork
from foldline.search.score_tables import AMINO_ACID_COUNT
from foldline.weights import TEMPLATE_SEARCH

_MAX_PVALUE = 1e-10  # the fitted distribution has too light a tail, so this is far stricter than HMMER's threshold
_CLOSE_IDENTITY, _MERGED_HIT_COUNT = 0.5, 10  # the geometry network was trained on up to ten templates


def merge_templates(by_sequence: Sequence[Template], remote: Sequence[Template], sequence: str) -> list[Template]:
    """Return the hits of both searches, best first, with one alignment for an entry that both found.

    The predicted profile aligns a remote homologue far better than HMMER does, and HMMER a close one at least as well.
    """
    replaced_names = {template.name for template in remote}
    kept = [
        item
        for item in by_sequence
        if item.name not in replaced_names or item.compute_identity(sequence) >= _CLOSE_IDENTITY
    ]
    added = [template for template in remote if template.name not in {item.name for item in kept}]
    return select_covering_templates(sorted(kept + added, key=lambda template: template.pvalue), _MERGED_HIT_COUNT)


class RemoteHomologueSearcher:
    """Finds templates that sequence search misses. Threads may share it."""

    def __init__(self, library: TemplateLibrary, network_path: Path = TEMPLATE_SEARCH) -> None:
        self._library, self._network = library, load_network(network_path, ProfileNetwork, ProfileArchitecture)

    def search_templates(self, sequence: str, hidden_state: Tensor) -> list[Template]:
        """Return the best hits, and further ones that cover other domains, best first.

        `hidden_state` is ESM-2's normalized last state for `sequence`, (L, 1280).
        """
        profile = self._network.predict_profile(np.array(encode_sequence(sequence)), hidden_state)
        parameters = self._network.get_scoring_parameters()
        table = profile.build_score_table(parameters)[0]

        def build_template(hit: LibraryHit) -> Template:
            rows, columns = self._library.get_entry_rows(hit.entry_index)[hit.pairs[:, 1]], hit.pairs[:, 0]
            substitution = profile.substitution_scores[rows[:, 0] % AMINO_ACID_COUNT, columns] / 2  # in half bits
            return self._library.build_template(
                hit, len(sequence), (substitution, table[rows, columns[:, None]].sum(1))
            )

        hits = [hit for hit in self._library.find_hits(profile, parameters) if hit.pvalue <= _MAX_PVALUE]
        return select_covering_templates(map(build_template, hits), BEST_HIT_COUNT)
