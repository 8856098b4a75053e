"""Conversion between the content of artifacts and arrays. docs/services.md gives the formats."""

import io
from typing import Any

import numpy as np
from biotite.structure import AtomArray

from foldline.accuracy.estogram import AccuracyEstimate
from foldline.errors import InputError
from foldline.formats.npz import read_arrays, write_arrays
from foldline.formats.restraints import RestraintFile, read_restraints
from foldline.structure.atoms import extract_backbone, make_atoms, make_backbone_atoms
from foldline.structure.backbone import Floats

MODEL_FORMAT = ESTIMATE_FORMAT = ENERGIES_FORMAT = 1


def _decode_arrays(content: bytes, version: int, *required_names: str) -> dict[str, Any]:
    """Return the arrays of an npz file that has this format and these arrays, and otherwise none."""
    arrays = read_arrays(content) if content.startswith(b"PK") else {}
    return arrays if np.array_equal(arrays.get("format", ()), version) and {*required_names} <= {*arrays} else {}


def _is_model(arrays: dict[str, Any], sequence: str) -> bool:
    residues, names, coordinates = arrays["residue"], arrays["atom_name"], arrays["coordinates"]
    return (
        arrays["sequence"].tolist() == sequence.encode()
        and (residues.dtype.kind in "iu" and names.dtype.kind in "SU" and coordinates.dtype.kind == "f")
        and residues.shape == names.shape == (residues.size,)
        and coordinates.shape == (residues.size, 3)
        and residues.size > 0
        and 0 <= residues.min() <= residues.max() < len(sequence)
        and (names.dtype.kind == "U" or names.tobytes().isascii())
    )


def encode_model(sequence: str, atoms: AtomArray) -> bytes:
    """Encode atoms whose residues are numbered by their position in `sequence`, from 1."""
    return write_arrays(
        format=MODEL_FORMAT,
        sequence=np.bytes_(sequence),
        residue=(atoms.res_id - 1).astype(np.int16),
        atom_name=atoms.atom_name.astype("S4"),
        coordinates=atoms.coord,
    )


def decode_model(content: bytes, sequence: str) -> AtomArray:
    """Decode a model of `sequence`, or raise InputError."""
    arrays = _decode_arrays(content, MODEL_FORMAT, "sequence", "residue", "atom_name", "coordinates")
    if not arrays or not _is_model(arrays, sequence):
        raise InputError(f"the artifact is not a model of this sequence in format {MODEL_FORMAT}")
    return make_atoms(sequence, arrays["residue"], arrays["atom_name"].astype(str), arrays["coordinates"])


def encode_backbone(sequence: str, backbone: Floats) -> bytes:
    """Encode (L, 4, 3) coordinates in Å as a model, without the atoms that are NaN."""
    atoms = make_backbone_atoms(sequence, backbone)
    return encode_model(sequence, atoms[np.isfinite(atoms.coord).all(1)])


def decode_backbone(content: bytes, sequence: str) -> Floats:
    """Decode a model's (L, 4, 3) backbone in Å, with NaN for absent atoms."""
    return extract_backbone(decode_model(content, sequence), len(sequence))


def decode_complete_backbone(content: bytes, sequence: str, field: str) -> Floats:
    """Decode a model's (L, 4, 3) backbone in Å. An absent atom raises an InputError that names `field`."""
    backbone = decode_backbone(content, sequence)
    if (incomplete := np.flatnonzero(~np.isfinite(backbone).all((1, 2)))).size:
        raise InputError(f"{field}: residue {incomplete[0] + 1} lacks coordinates for a backbone atom")
    return backbone


def encode_estimate(estimate: AccuracyEstimate) -> bytes:
    """Encode an accuracy estimate."""
    arrays = {name: array for name, array in vars(estimate).items() if array is not None}
    return write_arrays(format=ESTIMATE_FORMAT, **arrays)


def decode_estimate(content: bytes) -> AccuracyEstimate:
    """Decode an accuracy estimate, or raise InputError."""
    arrays = _decode_arrays(content, ESTIMATE_FORMAT, "lddt")
    if not arrays:
        raise InputError(f"the artifact is not an estimate of accuracy in format {ESTIMATE_FORMAT}")
    return AccuracyEstimate(lddt=arrays["lddt"], estogram=arrays.get("estogram"), mask=arrays.get("mask"))


def encode_energies(energies: Floats) -> bytes:
    """Encode (L,) per-residue energies."""
    return write_arrays(format=ENERGIES_FORMAT, energies=energies)


def decode_energies(content: bytes, sequence: str) -> Floats:
    """Decode the (L,) per-residue energies of `sequence`, or raise InputError."""
    arrays = _decode_arrays(content, ENERGIES_FORMAT, "energies")
    if not arrays or arrays["energies"].shape != (len(sequence),):
        raise InputError(f"the artifact does not hold this sequence's energies in format {ENERGIES_FORMAT}")
    return arrays["energies"]


def decode_restraints(content: bytes, sequence: str) -> RestraintFile:
    """Decode a restraint file of any supported layout."""
    return read_restraints(io.BytesIO(content), len(sequence))
