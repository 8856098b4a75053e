"""Synthetic constructs: folded domains joined to tails, linkers, tags and transmembrane helices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldline.disorder.calls import find_runs
from foldline.disorder.windows import WINDOW
from foldline.training.disorder_examples import (
    DISORDER,
    HELIX_MARGIN,
    TRANSMEMBRANE,
    Example,
    create_example,
    select_examples,
)

TAGS = (
    "MGSSHHHHHHSSGLVPRGSH",
    "MHHHHHHSSGVDLGTENLYFQS",
    "LEHHHHHH",
    "DYKDDDDK",
    "EQKLISEEDL",
    "YPYDVPDYA",
    "SAWSHPQFEK",
    "GKPIPNPLLGLDST",
    "GGGGSGGGGS",
    "GGGGSGGGGSGGGGSGGGGS",
    "GSAGSAAGSGEF",
)
# D is a domain, T a tail or linker, G a tag and M a transmembrane helix.
_LAYOUTS = ("DT", "TD", "TDT", "TDT", "DTD", "TDTDT", "GD", "DG", "DGD", "GTD", "TMT", "TMT", "DTMT", "TMTD")
_SHUFFLED_COPY_COUNT = 4
_MIN_TAIL_LENGTH, _MAX_TAIL_LENGTH, _MIN_TAIL_DISORDER = 20, 250, 0.8


@dataclass(frozen=True)
class SegmentLibrary:
    """The segments that constructs are made of."""

    domains: list[Example]
    tails: list[Example]
    helices: list[Example]

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> Self:
        """Collect the domains, disordered regions and transmembrane helices of `examples`."""
        tails, helices = [], []
        for example in (example for example in examples if example.source != "domain"):
            is_disordered = example.targets[:, DISORDER] >= _MIN_TAIL_DISORDER
            tails += [crop_example(example, run) for run in find_runs(is_disordered, _MIN_TAIL_LENGTH)]
            if (is_helix := example.targets[:, TRANSMEMBRANE] == 1).any():
                helices += [crop_example(example, _extend_run(run, HELIX_MARGIN)) for run in find_runs(is_helix)]
        return cls([example for example in examples if example.source == "domain"], tails, helices)

    def sample_segment(self, kind: str, rng: np.random.Generator) -> Example:
        """Return a random segment of the `kind` D, T, G or M."""
        if kind == "G":
            tag = TAGS[rng.integers(len(TAGS))]
            return create_example("tag", "tag", "train", tag, {DISORDER: np.full(len(tag), 0.95)})
        segments = {"D": self.domains, "T": self.tails, "M": self.helices}[kind]
        segment = segments[rng.integers(len(segments))]
        if kind == "D":  # small domains are the ones that a tail dominates, so the shorter of two is used
            return min(segment, segments[rng.integers(len(segments))], key=lambda domain: len(domain.sequence))
        if kind == "M":
            return segment
        length = min(len(segment.sequence), int(rng.integers(_MIN_TAIL_LENGTH, _MAX_TAIL_LENGTH)))
        start = int(rng.integers(len(segment.sequence) - length + 1))
        return crop_example(segment, slice(start, start + length))

    def add_shuffled_tails(self, rng: np.random.Generator) -> Self:
        """Return a library that also has shuffled copies of each tail, so that a network cannot memorize the tails."""
        copies = [
            replace(tail, sequence="".join(rng.permutation([*tail.sequence])))
            for tail in self.tails * _SHUFFLED_COPY_COUNT
        ]
        return replace(self, tails=self.tails * _SHUFFLED_COPY_COUNT + copies)

    def sample_constructs(self, count: int, split: str, rng: np.random.Generator) -> list[Example]:
        """Return `count` constructs with random layouts, each of at most one ESM-2 window."""
        kinds = {
            kind
            for kind, segments in zip("GDTM", (TAGS, self.domains, self.tails, self.helices), strict=True)
            if segments
        }
        possible = [layout for layout in _LAYOUTS if kinds.issuperset(layout)] or ["G"]
        layouts = [possible[index] for index in rng.integers(len(possible), size=count)]
        return [
            join_examples(layout, "construct", split, [self.sample_segment(kind, rng) for kind in layout])
            for layout in layouts
        ]


def _extend_run(run: slice, margin: int) -> slice:
    return slice(max(run.start - margin, 0), run.stop + margin)


def crop_example(example: Example, region: slice) -> Example:
    """Return the residues of `example` in `region`."""
    return Example(example.id, example.source, example.split, example.sequence[region], example.targets[region])


def join_examples(name: str, source: str, split: str, segments: Sequence[Example]) -> Example:
    """Concatenate `segments`, truncated to one ESM-2 window. Only the disorder target is valid in the new context."""
    sequence = "".join(segment.sequence for segment in segments)[:WINDOW]
    disorder = np.concatenate([segment.targets[:, DISORDER] for segment in segments])[:WINDOW]
    return create_example(name, source, split, sequence, {DISORDER: disorder})


def add_constructs(
    examples: Sequence[Example], split: str, count_per_example: float, seed: int, shuffles_tails: bool = False
) -> list[Example]:
    """Return the labelled proteins of `split`, followed by constructs that are made of the segments of `split`."""
    labelled = select_examples(examples, split, "predicted", "chezod", "pdb_missing", "distilled")
    library = SegmentLibrary.from_examples(labelled + select_examples(examples, split, "domain"))
    if shuffles_tails:
        library = library.add_shuffled_tails(np.random.default_rng(seed))
    count = int(len(labelled) * count_per_example)
    return labelled + library.sample_constructs(count, split, np.random.default_rng(seed))
