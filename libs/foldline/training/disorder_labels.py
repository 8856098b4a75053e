"""Graded disorder labels from predicted structures."""

import csv
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter1d
from scipy.spatial import KDTree
from scipy.special import expit

from foldline.disorder.hydropathy import find_hydrophobic_segments
from foldline.errors import InputError
from foldline.structure.backbone import CA, Floats, compute_virtual_cb
from foldline.training.disorder_examples import (
    DISORDER,
    EXPOSURE,
    HELIX_MARGIN,
    LOW_PLDDT,
    TRANSMEMBRANE,
    Example,
    create_example,
)

_ANGSTROMS_PER_UNIT = 0.02
_CONTACT_DISTANCE, _MIN_SEQUENCE_SEPARATION = 10.0, 9  # Å between CB atoms; residues
_MAX_HELIX_DISTANCE = 6.9  # Å from CA(i) to CA(i + 4)
_SIGNAL_PEPTIDE_REGION = 20  # a hydrophobic segment that starts before this index may be a signal peptide
_TEST_FAMILY_MODULUS = 16


def count_contacts(backbone: Floats) -> Floats:
    """Return each residue's number of CB atoms within 10 Å that are 9 or more residues away, shape (L,)."""
    pairs = KDTree(compute_virtual_cb(backbone)).query_pairs(_CONTACT_DISTANCE, output_type="ndarray")
    pairs = pairs[pairs[:, 1] - pairs[:, 0] >= _MIN_SEQUENCE_SEPARATION]
    return np.bincount(pairs.ravel(), minlength=len(backbone)).astype(float)


def mark_transmembrane_helices(sequence: str, backbone: Floats, plddt: Floats, contacts: Floats) -> Floats:
    """Return 1 in hydrophobic segments that are helical and not buried in a globular core, and else 0, shape (L,)."""
    is_helical = np.linalg.norm(backbone[4:, CA] - backbone[:-4, CA], axis=1) < _MAX_HELIX_DISTANCE
    marks = np.zeros(len(sequence))
    for segment in find_hydrophobic_segments(sequence):
        min_plddt = 80 if segment.start < _SIGNAL_PEPTIDE_REGION else 55
        if is_helical[segment.start : segment.stop - 4].mean() >= 0.85 and plddt[segment].mean() >= min_plddt:
            marks[segment] = contacts[segment].mean() < 8
    return marks


def compute_structure_targets(sequence: str, backbone: Floats, plddt: Floats) -> dict[int, Floats]:
    """Return the target columns for a predicted (L, 4, 3) `backbone` in Å with `plddt` from 0 to 100.

    Disorder is the mean of two terms: low pLDDT, and few non-local contacts. A region that folds only on binding, and
    a domain that was predicted with low confidence, each have one of the two. Transmembrane helices are ordered.
    """
    contacts = count_contacts(backbone)
    low_confidence = expit((68 - gaussian_filter1d(plddt, 1.5)) / 6)
    isolation = expit((1.5 - gaussian_filter1d(contacts, 4)) / 0.5)
    helices = mark_transmembrane_helices(sequence, backbone, plddt, contacts)
    in_membrane = binary_dilation(helices, iterations=HELIX_MARGIN)
    return {
        DISORDER: (low_confidence + isolation) / 2 * ~in_membrane,
        LOW_PLDDT: np.where(in_membrane, np.minimum(1 - plddt / 100, 0.1), 1 - plddt / 100),
        EXPOSURE: np.minimum(np.exp(-contacts / 4), np.where(in_membrane, 0.2, 1)),
        TRANSMEMBRANE: helices,
    }


def read_predicted_examples(directory: Path) -> Iterator[Example]:
    """Yield an example for each predicted chain. One training family in 16 is moved to the test split."""
    if not (index_path := directory / "index.tsv").is_file():
        raise InputError(f"{directory} is not a corpus of predicted structures: it has no index.tsv")
    rows = {row["id"]: row for row in csv.DictReader(index_path.read_text().splitlines(), delimiter="\t")}
    for shard in sorted({row["shard"] for row in rows.values()}):
        arrays = dict(np.load(directory / shard))
        for name, start, stop in zip(arrays["ids"], arrays["offsets"][:-1], arrays["offsets"][1:], strict=True):
            if name not in rows:
                continue
            sequence, split = arrays["sequence"][start:stop].tobytes().decode(), rows[name]["split"]
            if split == "train" and zlib.crc32(rows[name]["component30"].encode()) % _TEST_FAMILY_MODULUS == 0:
                split = "test"
            backbone, plddt = arrays["backbone"][start:stop] * _ANGSTROMS_PER_UNIT, arrays["plddt"][start:stop]
            columns = compute_structure_targets(sequence, backbone, plddt.astype(float))
            yield create_example(str(name), "predicted", split, sequence, columns)
