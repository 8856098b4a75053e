"""Predicted geometry as npz files: trRosetta's, trRosetta2's (which Foldline writes) and RoseTTAFold's."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from foldline.core.bins import ANGLES, AXES, TORSION_BINS, BinAxis
from foldline.core.geometry import Geometry
from foldline.errors import InputError
from foldline.formats.npz import open_archive, read_array, read_header, write_arrays
from foldline.structure.backbone import Floats

_TRROSETTA, _TRROSETTA2 = (37, 25, 25, 13), (37, 37, 37, 19)


@dataclass(frozen=True)
class RestraintFile:
    """Geometry in Foldline's layout, and the layout that its file had."""

    geometry: Geometry
    layout: str


def write_restraints(geometry: Geometry) -> bytes:
    """Serialize `geometry` as an npz file in trRosetta2's layout."""
    return write_arrays(**geometry.get_arrays())


@contextmanager
def _open_restraint_archive(file: BinaryIO) -> Iterator[zipfile.ZipFile]:
    with open_archive(file) as archive:
        if missing := [name for name in AXES if f"{name}.npy" not in archive.namelist()]:
            raise InputError(f"{', '.join(missing)} not found; restraints need the arrays {', '.join(AXES)}")
        yield archive


def read_restraint_length(file: BinaryIO) -> int:
    """Read the residue count of a restraint file from its headers."""
    with _open_restraint_archive(file) as archive:
        return (*_read_shape(archive, "dist"), 0)[0]


def read_restraints(file: BinaryIO, length: int) -> RestraintFile:
    """Read restraints for `length` residues. The layout is detected from the arrays; an ambiguous one is rejected."""
    arrays = _load_arrays(file, length)
    off_diagonal = ~np.eye(length, dtype=bool)
    for name, array in arrays.items():
        _check_range(name, array)
        if name != "cis":
            sums = array.sum(-1, np.float32)[off_diagonal] if name in AXES else array.sum((1, 2), np.float32)
            _check_sums(name, sums)

    layout = "trRosetta" if arrays["phi"].shape[-1] == _TRROSETTA[-1] else "trRosetta2"
    if _has_no_contact_last(arrays):
        layout = "RoseTTAFold" if layout == "trRosetta2" else "trRosetta, no-contact bin last"
        arrays |= {name: np.roll(arrays[name], 1, -1) for name in AXES}
    _check_neighbours(arrays["dist"])
    if _is_swapped(arrays["theta"]):
        layout += ", i and j swapped"
        arrays |= {name: arrays[name].transpose(1, 0, 2) for name in AXES}
    return RestraintFile(Geometry(**arrays), layout)


def _load_arrays(file: BinaryIO, length: int) -> dict[str, Floats]:
    """Load the arrays. Their shapes are validated from the headers, before decompression."""
    optional_shapes = {"torsions": (length, TORSION_BINS, TORSION_BINS), "cis": (length,)}
    with _open_restraint_archive(file) as archive:
        present = [name for name in (*AXES, *optional_shapes) if f"{name}.npy" in archive.namelist()]
        shapes = {name: _read_shape(archive, name) for name in present}
        for name in AXES:
            shape = shapes[name]
            if len(shape) != 3 or shape[0] != shape[1]:
                raise InputError(f"{name} has the shape {shape}; expected (residues, residues, bins)")
            if shape[0] != length:
                raise InputError(f"the restraints are for {shape[0]} residues, and the sequence has {length}")
        if (bins := tuple(shapes[name][2] for name in AXES)) not in (_TRROSETTA, _TRROSETTA2):
            raise InputError(f"dist, omega, theta and phi have {bins} bins; expected {_TRROSETTA} or {_TRROSETTA2}")
        # Another program's array may have the name of an optional one.
        selected_names = [name for name in present if name in AXES or shapes[name] == optional_shapes[name]]
        for name in AXES:
            _check_first_row(archive, name)
        return {name: _narrow_to_float32(read_array(archive, name)) for name in selected_names}


def _narrow_to_float32(array: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # _check_range rejects such values
        return array if array.dtype == np.float16 else array.astype(np.float32, copy=False)


def _read_shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    with archive.open(f"{name}.npy") as member:
        shape, _, dtype = read_header(member)
    if dtype.kind != "f":
        raise InputError(f"{name} holds {dtype} values; expected probabilities")
    return shape


def _check_first_row(archive: zipfile.ZipFile, name: str) -> None:
    """Reject logits or zeros from the first row, before gigabytes of arrays are read."""
    with archive.open(f"{name}.npy") as member:
        (_, length, bins), is_fortran_order, dtype = read_header(member)
        row = _narrow_to_float32(np.frombuffer(member.read(length * bins * dtype.itemsize), dtype)).reshape(
            length, bins
        )
    _check_range(name, row)
    if not is_fortran_order:
        _check_sums(name, row[1:].sum(-1, np.float32))


def _check_range(name: str, array: Floats) -> None:
    if not (array.min() >= 0 and array.max() <= 1.001):  # false for NaN too
        raise InputError(f"{name} holds values that are not probabilities")


def _check_sums(name: str, sums: Floats) -> None:
    if np.abs(sums - 1).max() > 0.05:
        raise InputError(f"the probabilities in {name} do not sum to 1")


def _has_no_contact_last(arrays: dict[str, Floats]) -> bool:
    """Locate the "no contact" bin as the end bin on which all four arrays agree."""
    pairs = np.triu_indices(len(arrays["dist"]), 3)

    def compute_disagreement(end: int) -> float:
        no_contact = arrays["dist"][..., end][pairs].astype(np.float32)
        return max(float(np.abs(arrays[name][..., end][pairs] - no_contact).mean()) for name in ANGLES)

    def compute_mass(end: int) -> float:
        return float(np.mean([arrays[name][..., end][pairs].mean(dtype=np.float32) for name in AXES]))

    # In a long chain nearly all mass is in "no contact", and the other end agrees too, at zero.
    end = (
        max((0, -1), key=compute_mass)
        if max(compute_mass(0), compute_mass(-1)) > 0.15
        else min((0, -1), key=compute_disagreement)
    )
    if compute_disagreement(end) > 0.1:
        raise InputError("dist, omega, theta and phi disagree on which bin means no contact; put it first in all four")
    return end == -1


def _average_diagonal(array: Floats, offset: int) -> Floats:
    """Return the mean distribution of the pairs (i, i + offset)."""
    return array.diagonal(offset).mean(-1, dtype=np.float32)


def _check_neighbours(dist: Floats) -> None:
    centres = AXES["dist"].centres
    if _average_diagonal(dist, 1)[1:][(centres > 4) & (centres < 7)].sum() < 0.8:
        raise InputError("dist does not put consecutive residues 4 to 7 Å apart, so its bins are not trRosetta's")


def _is_swapped(theta: Floats) -> bool:
    """Detect transposed arrays: theta is near 0 for the pairs (i, i - 1), and not for (i, i + 1)."""
    cosines = np.cos(BinAxis(-np.pi, np.pi, theta.shape[-1] - 1).centres)
    contrast = (_average_diagonal(theta, -1) - _average_diagonal(theta, 1))[1:] @ cosines  # 0.9 to 1.7 in proteins
    has_angles = np.ptp(theta[:32, :32, 1:], axis=-1).max() > 1e-3
    if has_angles and abs(contrast) < 0.3:
        raise InputError("theta is symmetric between neighbouring residues, so the order of i and j is ambiguous")
    return bool(has_angles and contrast < 0)
