"""A job's report."""

import base64
import gzip
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

import numpy as np
from biotite.structure import rmsd, superimpose
from biotite.structure.io.pdb import PDBFile

from foldline.core.template import Template
from foldline.formats.confidence import BANDS, CONFIDENT
from foldline.report import maps, tracks, trust
from foldline.report.rendering import render_page
from foldline.structure.backbone import CA, Floats
from foldline.structure.secondary_structure import assign_secondary_structure
from foldline.structure.stereochemistry import find_disulfide_bonds

_SCRIPTS = ("vendor/3Dmol-min.js", "assets/viewer.js", "assets/maps.js", "assets/report.js")
_STEPS_PER_ANGSTROM = 10  # a map has one byte per pair


@dataclass(frozen=True, kw_only=True)
class ReportSources:
    """What a report shows beside result.json. A field is empty if no stage of the job produced it."""

    pdbs: Sequence[bytes]  # best first
    backbones: Sequence[Floats]  # of the same models
    predicted_distances: Floats | None = None  # from `maps`
    expected_errors: Floats | None = None  # from `maps`, of model 1
    disorder: Sequence[float] = ()  # each residue's probability
    msa_coverage: Sequence[int] = ()
    templates: Sequence[Template] = ()  # in result.json's order


def render_report(result: dict[str, Any], sources: ReportSources) -> bytes:
    """Return report.html for `result`, which is the content of result.json."""
    sequence, best = result["target"]["sequence"], result["models"][0]
    length, first_number = len(sequence), result["target"].get("first_residue_number", 1)
    reference = _align_to_principal_axes(sources.backbones[0][:, CA])
    distances = maps.compute_model_distances(sources.backbones[0])
    if sources.predicted_distances is not None:
        distances = np.tril(distances) + np.triu(sources.predicted_distances, 1)
    pairs = {"distances": distances, "errors": sources.expected_errors}
    data = {
        "sequence": sequence,
        "first_number": first_number,
        "models": [
            {
                "plddt": model["plddt"],
                "pdb": _compress_base64(pdb),
                "secondary_structure": _encode_secondary_structure(sequence, backbone),
                "disulfides": _list_disulfides(pdb),
                **_superpose_model(backbone[:, CA], reference, best["plddt"]),
            }
            for model, pdb, backbone in zip(result["models"], sources.pdbs, sources.backbones, strict=True)
        ],
        "disorder": sources.disorder,
        "coverage": sources.msa_coverage,
        "maps": {name: _encode_map(values) for name, values in pairs.items() if values is not None},
        "bands": [asdict(band) for band in BANDS],
        "stride": maps.compute_stride(length),
        "steps": _STEPS_PER_ANGSTROM,
    }
    return render_page(
        "report.html",
        _SCRIPTS,
        result=result,
        sources=sources,
        data=data,
        length=length,
        first_number=first_number,
        trust=trust,
        tracks=tracks,
        max_distance=maps.MAX_DISTANCE,
    )


def _encode_secondary_structure(sequence: str, backbone: Floats) -> str:
    """Return H for each residue in a helix, E in a strand, and - otherwise."""
    structure, codes = assign_secondary_structure(sequence, backbone), np.full(len(sequence), "-")
    for helix in structure.helices:
        codes[helix.first : helix.last + 1] = "H"
    for strand in chain.from_iterable(structure.sheets):
        codes[strand.first : strand.last + 1] = "E"
    return "".join(codes)


def _list_disulfides(pdb: bytes) -> list[list[int]]:
    """Return the positions, from 1, of each pair of bonded cysteines."""
    if b" SG " not in pdb:
        return []
    atoms = PDBFile.read(io.StringIO(pdb.decode())).get_structure(model=1)
    return (atoms.res_id[find_disulfide_bonds(atoms)] - atoms.res_id[0] + 1).tolist()


def _compress_base64(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 4, mtime=0)).decode()


def _encode_map(values: Floats) -> str:
    return _compress_base64(np.round(values * _STEPS_PER_ANGSTROM).astype(np.uint8).tobytes())


def _align_to_principal_axes(ca_coordinates: Floats) -> Floats:
    """Rotate (L, 3) coordinates, without reflection, so that their extent is largest along x and smallest along z."""
    _, middle, longest = np.linalg.eigh(np.cov(ca_coordinates.T)).eigenvectors.T
    return ca_coordinates @ np.column_stack([longest, middle, np.cross(longest, middle)])


def _superpose_model(ca_coordinates: Floats, reference: Floats, plddt: list[float]) -> dict[str, Any]:
    """Return the transform onto the reference's confident residues, so that a flexible terminus does not affect it."""
    core = np.array(plddt) >= min(np.median(plddt), CONFIDENT.low)
    _, motion = superimpose(reference, ca_coordinates, core)
    deviation = float(rmsd(reference[core], motion.apply(ca_coordinates)[core]))
    return {"motion": motion.as_matrix()[0, :3].round(5).tolist(), "rmsd": round(deviation, 2)}
