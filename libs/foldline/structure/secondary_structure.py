"""Helices and sheets from backbone hydrogen bonds, by the rules of DSSP (Kabsch and Sander, 1983)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from foldline.structure.backbone import CA, C, Floats, N, O

_COUPLING_CONSTANT = 27.888  # kcal Å / mol
_MAX_BOND_ENERGY = -0.5  # kcal / mol
_MAX_CA_DISTANCE = 9.0  # Å
_MAX_PEPTIDE_BOND_LENGTH = 2.5  # Å


@dataclass(frozen=True)
class Helix:
    """A helix from `first` to `last`, which are zero-based residue indices."""

    first: int
    last: int
    turn_length: int  # 3 for a 3-10 helix, 4 for an alpha helix and 5 for a pi helix


@dataclass(frozen=True)
class Strand:
    """A strand from `first` to `last`, which are zero-based residue indices."""

    first: int
    last: int
    sense: int  # relative to the previous strand of its sheet: 1 parallel, -1 antiparallel, 0 for the first


@dataclass(frozen=True)
class SecondaryStructure:
    """The helices of a chain, and its sheets as lists of adjacent strands. A branched sheet is several lists."""

    helices: list[Helix]
    sheets: list[list[Strand]]


def assign_secondary_structure(sequence: str, backbone: Floats) -> SecondaryStructure:
    """Assign helices and sheets to an (L, 4, 3) backbone in Å. An absent atom is NaN."""
    bond_lengths = np.linalg.norm(backbone[:-1, C] - backbone[1:, N], axis=1)
    fragment_ids = np.r_[0, np.cumsum(~(bond_lengths <= _MAX_PEPTIDE_BOND_LENGTH))].tolist()
    bonds = _find_hydrogen_bonds(sequence, backbone)
    ladders = _find_ladders(bonds, fragment_ids)
    is_strand = np.zeros(len(sequence), bool)
    for first_range, second_range, _ in ladders:
        is_strand[first_range] = is_strand[second_range] = True
    # Each residue's turn length; -1 for a strand. Alpha helices override strands, and pi helices override alpha.
    states = -is_strand.astype(int)
    for turn_length, replaceable in ((4, (-1, 0, 4)), (3, (0, 3)), (5, (0, 4, 5))):
        starts = {i for i, j in bonds if j - i == turn_length and fragment_ids[i] == fragment_ids[j]}
        for start in sorted(starts):
            if start - 1 in starts and np.isin(states[start : start + turn_length], replaceable).all():
                states[start : start + turn_length] = turn_length
    edges = np.flatnonzero(np.diff(states, prepend=0, append=0)).tolist()
    runs = [(first, stop - 1, int(states[first])) for first, stop in pairwise(edges)]
    helices = [Helix(*run) for run in runs if run[2] > 0]
    return SecondaryStructure(helices, _group_strands([run[:2] for run in runs if run[2] < 0], ladders))


def _find_hydrogen_bonds(sequence: str, backbone: Floats) -> set[tuple[int, int]]:
    """Return the (acceptor, donor) residue indices. Each donor keeps its two strongest bonds."""
    indices = np.flatnonzero(np.isfinite(backbone).all((1, 2)))
    pairs = indices[KDTree(backbone[indices, CA]).query_pairs(_MAX_CA_DISTANCE, output_type="ndarray")]
    acceptors, donors = np.concatenate([pairs, pairs[:, ::-1]]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        carbonyls = np.roll(backbone[:, C] - backbone[:, O], 1, 0)
        hydrogens = backbone[:, N] + carbonyls / np.linalg.norm(carbonyls, axis=1, keepdims=True)
        hydrogens[[index == 0 or letter == "P" for index, letter in enumerate(sequence)]] = np.nan
        energies = _COUPLING_CONSTANT * sum(
            acceptor_sign * donor_sign / np.linalg.norm(backbone[acceptors, atom] - points[donors], axis=1)
            for atom, acceptor_sign in ((O, 1), (C, -1))
            for points, donor_sign in ((backbone[:, N], 1), (hydrogens, -1))
        )
    selected = np.flatnonzero((energies < _MAX_BOND_ENERGY) & (donors != acceptors + 1))
    acceptors_by_donor: dict[int, list[int]] = {}
    for index in selected[np.argsort(np.asarray(energies)[selected])].tolist():
        acceptors_by_donor.setdefault(int(donors[index]), []).append(int(acceptors[index]))
    return {(acceptor, donor) for donor, partners in acceptors_by_donor.items() for acceptor in partners[:2]}


def _find_ladders(bonds: set[tuple[int, int]], fragment_ids: list[int]) -> list[tuple[range, range, int]]:
    """Return the two residue ranges and the sense of each ladder of two or more bridges. Bulges join ladders."""
    candidates = {(min(i + a, j + b), max(i + a, j + b)) for i, j in bonds for a in (0, 1) for b in (-1, 0)}
    ladders: list[tuple[int, list[tuple[int, int]]]] = []
    for i, j in sorted(candidates):
        if i < 1 or j - i < 3 or j + 1 >= len(fragment_ids):
            continue
        if fragment_ids[i - 1] != fragment_ids[i + 1] or fragment_ids[j - 1] != fragment_ids[j + 1]:
            continue
        if {(i - 1, j), (j, i + 1)} <= bonds or {(j - 1, i), (i, j + 1)} <= bonds:
            sense = 1
        elif {(i, j), (j, i)} <= bonds or {(i - 1, j + 1), (j - 1, i + 1)} <= bonds:
            sense = -1
        else:
            continue
        for ladder_sense, bridges in reversed(ladders):
            last_i, last_j = bridges[-1]
            shorter_step, longer_step = sorted((i - last_i, sense * (j - last_j)))
            is_unbroken = (fragment_ids[i], fragment_ids[j]) == (fragment_ids[last_i], fragment_ids[last_j])
            if ladder_sense == sense and is_unbroken and i > last_i and 0 <= shorter_step <= 2 and longer_step <= 5:
                bridges.append((i, j))
                break
        else:
            ladders.append((sense, [(i, j)]))
    ranges = []
    for sense, bridges in ladders:
        if len(bridges) > 1:
            first_range, second_range = (range(min(side), max(side) + 1) for side in zip(*bridges, strict=True))
            ranges.append((first_range, second_range, sense))
    return ranges


def _group_strands(strands: list[tuple[int, int]], ladders: list[tuple[range, range, int]]) -> list[list[Strand]]:
    """Cover the graph of strands and ladders with paths, since file formats list a sheet as a row of strands."""
    strand_of_residue = {index: strand for strand in strands for index in range(strand[0], strand[1] + 1)}
    senses: dict[tuple[int, int], dict[tuple[int, int], int]] = {strand: {} for strand in strands}
    for *ranges, sense in ladders:
        first, second = (next(filter(None, map(strand_of_residue.get, side)), None) for side in ranges)
        if first and second and first != second:
            senses[first][second] = senses[second][first] = sense
    sheets = []
    while remaining := [strand for strand in strands if senses[strand]]:
        current = min(remaining, key=lambda strand: len(senses[strand]))
        sheets.append(sheet := [Strand(*current, 0)])
        while senses[current]:
            neighbour, sense = senses[current].popitem()
            del senses[neighbour][current]
            sheet.append(Strand(*neighbour, sense))
            current = neighbour
    return sheets
