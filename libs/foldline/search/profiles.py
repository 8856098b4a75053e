"""Construction of profile HMMs from alignments, and searches with them, using pyhmmer."""

import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from pyhmmer.easel import Alphabet, DigitalSequenceBlock, MSAFile, TextSequence
from pyhmmer.plan7 import HMM, Background, Builder, Pipeline, TopHits

from foldline.core.alignment import Alignment
from foldline.core.msa import Msa
from foldline.structure.backbone import Floats

AMINO_ALPHABET = Alphabet.amino()
BACKGROUND_FREQUENCIES = np.array(Background(AMINO_ALPHABET).residue_frequencies)
# HMMER pads every row to the longest insertions, and more rows barely change the profile.
_MAX_ROW_COUNT = 1500


def digitize_sequences(entries: Iterable[tuple[str, str]]) -> DigitalSequenceBlock:
    """Return (name, sequence) `entries` in pyhmmer's digital format."""
    return DigitalSequenceBlock(
        AMINO_ALPHABET, (TextSequence(name=name, sequence=text).digitize(AMINO_ALPHABET) for name, text in entries)
    )


def build_profile(alignment: Alignment) -> HMM:
    """Return a profile HMM of `alignment`, with one match state per query residue."""
    builder, background = Builder(AMINO_ALPHABET, architecture="hand"), Background(AMINO_ALPHABET)
    rows = [alignment.rows[row] for row in Msa.from_alignment(alignment).select_distinct_rows(0.95, 4 * _MAX_ROW_COUNT)]
    if len(rows) == 1:
        return builder.build(TextSequence(name="query", sequence=alignment.query).digitize(AMINO_ALPHABET), background)[
            0
        ]
    # In A2M, HMMER's name for A3M, the letter O is a marker and not a residue.
    text = "".join(f">{index}\n{row}\n" for index, row in enumerate(rows[:: len(rows) // _MAX_ROW_COUNT + 1]))
    content = io.BytesIO(text.replace("O", "X").replace("o", "x").encode())
    with MSAFile(content, format="a2m", digital=True, alphabet=AMINO_ALPHABET) as file:
        msa = next(iter(file))
    msa.name = "query"
    return builder.build_msa(msa, background)[0]


def get_match_emissions(profile: HMM) -> Floats:
    """Return the (L, 20) match emission probabilities of `profile`, in the order of AMINO_ALPHABET."""
    return np.asarray(profile.match_emissions)[1:]  # type: ignore[attr-defined]


def scan_sequences(profile: HMM, sequences: DigitalSequenceBlock, thread_count: int = 1, **options: Any) -> TopHits:
    """Return the hits of `profile` in `sequences`.

    `options` go to pyhmmer's Pipeline. Pass `Z` and `domZ`, or E-values depend on the partition among threads.
    """
    chunk_size = len(sequences) // (4 * thread_count) + 1
    chunks = [sequences[start : start + chunk_size] for start in range(0, len(sequences), chunk_size)] or [sequences]
    with ThreadPoolExecutor(thread_count) as pool:
        first, *others = pool.map(lambda chunk: Pipeline(AMINO_ALPHABET, **options).search_hmm(profile, chunk), chunks)
    return first.merge(*others)
