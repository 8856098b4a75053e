"""A compact encoding of backbones, of about three bytes per residue after compression.

Each of N, CA and C is one bond angle and one torsion, with an ideal bond length. The encoder aims each atom at its true
position from the atoms as they will be decoded, so errors do not accumulate along the chain. The first residue of each
unbroken segment is stored as Cartesian coordinates.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldline.structure.backbone import CA, C, Floats, N, O, has_frame

MISSING, ANCHOR, CONTINUED = 0, 1, 2
_BOND_LENGTHS = (1.329, 1.458, 1.525)  # Å, of the bond that ends at N, CA and C
_CARBONYL_LENGTH, _MAX_PEPTIDE_LENGTH, _ANCHOR_STEP = 1.231, 1.9, 0.02  # Å


@dataclass(frozen=True)
class EncodedBackbone:
    """One chain, or several that are concatenated."""

    kinds: NDArray[np.uint8]  # (L,) MISSING, ANCHOR or CONTINUED
    angles: NDArray[np.uint8]  # (6, L): the bond angle and the torsion of N, CA and C, in steps
    anchors: NDArray[np.int16]  # (anchor count, 3, 3): N, CA and C in units of _ANCHOR_STEP


def encode_backbone(backbone: Floats, steps_per_turn: int) -> EncodedBackbone:
    """Encode (L, 4, 3) coordinates in Å, which are NaN where unknown. `steps_per_turn` is at most 256."""
    peptide_lengths = np.linalg.norm(backbone[1:, N] - backbone[:-1, C], axis=1)
    is_resolved = has_frame(backbone)
    is_continued = np.append(False, (peptide_lengths < _MAX_PEPTIDE_LENGTH) & is_resolved[:-1])
    kinds = (is_resolved * np.where(is_continued, CONTINUED, ANCHOR)).astype(np.uint8)
    anchors = np.round(backbone[kinds == ANCHOR, :O] / _ANCHOR_STEP).astype(np.int16)
    angles = np.zeros((6, len(backbone)), np.uint8)
    _trace_chain(kinds, angles, anchors, steps_per_turn, np.ascontiguousarray(backbone[:, :O], np.float64))
    return EncodedBackbone(kinds, angles, anchors)


def decode_backbone(encoded: EncodedBackbone, steps_per_turn: int) -> Floats:
    """Return (L, 4, 3) coordinates in Å. O is placed in the plane of the peptide, or of N, CA and C at an end."""
    angles = np.ascontiguousarray(encoded.angles)
    atoms = _trace_chain(encoded.kinds, angles, encoded.anchors, steps_per_turn, np.empty((0, 3, 3)))
    to_carbon = (atoms[:, C] - atoms[:, CA]) / _BOND_LENGTHS[C]
    has_successor = np.append(encoded.kinds[1:] == CONTINUED, False)[:, None]
    peptide = np.where(has_successor, np.roll(atoms[:, N], -1, 0) - atoms[:, C], atoms[:, CA] - atoms[:, N])
    bisector = to_carbon - peptide / np.linalg.norm(peptide, axis=1, keepdims=True)
    oxygen = atoms[:, C] + _CARBONYL_LENGTH * bisector / np.linalg.norm(bisector, axis=1, keepdims=True)
    return np.concatenate([atoms, oxygen[:, None]], 1).astype(np.float32)


@njit(cache=True, nogil=True)
def _trace_chain(
    kinds: NDArray[np.uint8],
    angles: NDArray[np.uint8],
    anchors: NDArray[np.int16],
    steps_per_turn: int,
    targets: Floats,
) -> Floats:
    """Return the decoded (L, 3, 3) atoms. Unless `targets` is empty, first write the `angles` that aim at them."""
    atoms, anchor_index, step = np.full((3 * len(kinds), 3), np.nan), 0, 2 * np.pi / steps_per_turn
    frame, offset = np.empty((3, 3)), np.empty(3)
    for residue in range(len(kinds)):
        for atom in range(3 if kinds[residue] != MISSING else 0):
            index = 3 * residue + atom
            if kinds[residue] == ANCHOR:
                for axis in range(3):
                    atoms[index, axis] = anchors[anchor_index, atom, axis] * _ANCHOR_STEP
                continue
            _fill_frame(atoms, index, frame)
            if len(targets):
                offset[:] = 0
                for row in range(3):
                    for axis in range(3):
                        offset[row] += frame[row, axis] * (targets[residue, atom, axis] - atoms[index - 1, axis])
                angles[2 * atom, residue] = max(round(np.arctan2(np.hypot(offset[1], offset[2]), offset[0]) / step), 1)
                angles[2 * atom + 1, residue] = round(np.arctan2(offset[2], offset[1]) / step) % steps_per_turn
            bend, torsion = angles[2 * atom, residue] * step, angles[2 * atom + 1, residue] * step
            for axis in range(3):
                sideways = np.cos(torsion) * frame[1, axis] + np.sin(torsion) * frame[2, axis]
                direction = np.cos(bend) * frame[0, axis] + np.sin(bend) * sideways
                atoms[index, axis] = atoms[index - 1, axis] + _BOND_LENGTHS[atom] * direction
        anchor_index += kinds[residue] == ANCHOR
    return atoms.reshape(-1, 3, 3)


@njit(cache=True, nogil=True)
def _fill_frame(atoms: Floats, index: int, frame: Floats) -> None:
    """Fill `frame` with orthonormal rows from the three atoms before `index`; the first row is along the last bond."""
    for axis in range(3):
        frame[0, axis] = atoms[index - 1, axis] - atoms[index - 2, axis]
        frame[1, axis] = atoms[index - 3, axis] - atoms[index - 2, axis]
    for row in range(2):
        overlap = row * (frame[0, 0] * frame[1, 0] + frame[0, 1] * frame[1, 1] + frame[0, 2] * frame[1, 2])
        for axis in range(3):
            frame[row, axis] -= overlap * frame[0, axis]
        norm = np.sqrt(frame[row, 0] ** 2 + frame[row, 1] ** 2 + frame[row, 2] ** 2) + 1e-12
        for axis in range(3):
            frame[row, axis] /= norm
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        frame[2, axis] = frame[0, second] * frame[1, third] - frame[0, third] * frame[1, second]
