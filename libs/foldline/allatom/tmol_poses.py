"""Conversion between Foldline's arrays and tmol's poses."""

import contextlib
import io
from pathlib import Path

import attr
import numpy as np
import torch
from biotite.structure import AtomArray
from numpy.typing import NDArray
from torch import Tensor

from foldline.allatom.segments import ChainSegments
from foldline.core.sequence import AMINO_ACIDS, RESIDUE_NAMES
from foldline.structure.atoms import make_atoms
from foldline.structure.backbone import BACKBONE_ATOMS, Floats

# A dependency of tmol prints notices on import, about databases that Foldline does not use.
with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    import tmol.database
    from tmol.chemical import ResidueTypeSet
    from tmol.database import ChemicalDatabase, ParameterDatabase, PatchedChemicalDatabase, ScoringDatabase
    from tmol.database.chemical import RawResidueType
    from tmol.io import CanonicalOrdering, pose_stack_from_canonical_form
    from tmol.pose import PackedBlockTypes, PoseStack

CPU = torch.device("cpu")
# In degrees. tmol samples 18 hydroxyl angles, and six for tyrosine. They double the rotamer count, and the minimiser
# finds the same angles without them.
HYDROXYL_ANGLES = {"SER": (60, 180, 300), "THR": (60, 180, 300), "TYR": (0, 180)}


def _limit_hydroxyl_samples(residue: RawResidueType) -> RawResidueType:
    if not (angles := HYDROXYL_ANGLES.get(residue.name)):
        return residue
    return attr.evolve(residue, chi_samples=(attr.evolve(*residue.chi_samples, samples=angles, expansions=()),))


def _load_protein_database() -> ParameterDatabase:
    """Load only the 20 amino acids. D residues, nucleotides and metals would double tmol's start-up time."""
    database_directory = Path(tmol.database.__file__).parent / "default"
    chemical = ChemicalDatabase.from_file(str(database_directory / "chemical"))
    names = {*RESIDUE_NAMES, "CYD", "HIS_D"}
    subset = attr.evolve(
        chemical,
        residues=tuple(_limit_hydroxyl_samples(residue) for residue in chemical.residues if residue.name in names),
        variants=tuple(variant for variant in chemical.variants if variant.display_name in ("nterm", "cterm")),
    )
    return ParameterDatabase(
        scoring=ScoringDatabase.from_file(str(database_directory / "scoring")),
        chemical=PatchedChemicalDatabase.from_chem_db(subset),
    )


class _UncachedResidueTypeSet(ResidueTypeSet):
    @classmethod
    def _default_refined_cache(cls) -> dict[int, object]:
        """Return an empty cache. The base class would load tmol's full database to fill it."""
        return {}


class PoseBuilder:
    """A factory of tmol poses that holds the protein-only parameter database."""

    def __init__(self) -> None:
        self.database = _load_protein_database()
        chemical = self.database.chemical
        self._ordering = CanonicalOrdering.from_chemdb(chemical)
        types = _UncachedResidueTypeSet.from_database(chemical)
        self._block_types = PackedBlockTypes.from_restype_list(chemical, types, types.residue_types, CPU)

    def build_pose(self, sequence: str, backbone: Floats) -> PoseStack:
        """Return a pose of (L, 4, 3) `backbone`, in Å, with unpacked side chains and all feasible disulfides."""
        ordering, segments = self._ordering, ChainSegments(sequence, backbone)
        names = [RESIDUE_NAMES[AMINO_ACIDS.index(letter)] for letter in segments.sequence]
        coordinates = np.full((1, len(names), ordering.max_n_canonical_atoms, 3), np.nan, np.float32)
        for i, name in enumerate(names):
            columns = [ordering.restypes_atom_index_mapping[name][atom] for atom in BACKBONE_ATOMS]
            coordinates[0, i, columns] = segments.backbone[i]
        types = torch.tensor([[ordering.restype_io_equiv_classes.index(name) for name in names]], dtype=torch.int32)
        disulfides = np.pad(segments.disulfides, ((0, 0), (1, 0)))
        pose, _ = pose_stack_from_canonical_form(
            ordering,
            self._block_types,
            chain_id=torch.from_numpy(segments.segment_indices[None]).int(),
            res_types=types,
            coords=torch.from_numpy(coordinates),
            res_labels=None,
            res_ins_codes=None,
            chain_labels=None,
            disulfides=torch.from_numpy(disulfides).long(),
            find_additional_disulfides=False,
            find_additional_cyclic_closures=False,
            find_additional_metal_coordination=False,
            return_block_has_missing_atoms=True,
        )
        return pose


def _map_atom_indices(pose: PoseStack) -> list[dict[str, int]]:
    """Return, for each residue, a mapping from atom name to index in the pose's coordinates."""
    types = pose.packed_block_types.active_block_types
    return [
        {atom.name: offset + index for index, atom in enumerate(types[type_index].atoms)}
        for type_index, offset in zip(pose.block_type_ind[0].tolist(), pose.block_coord_offset[0].tolist(), strict=True)
    ]


def list_intra_residue_bonds(pose: PoseStack) -> NDArray[np.int64]:
    """Return the (bonds, 2) indices, in the pose's coordinates, of the bonds within residues."""
    types = pose.packed_block_types.active_block_types
    blocks = zip(pose.block_type_ind[0].tolist(), pose.block_coord_offset[0].tolist(), strict=True)
    return np.concatenate([types[type_index].bond_indices + offset for type_index, offset in blocks]).astype(np.int64)


def get_frame_indices(pose: PoseStack) -> Tensor:
    """Return the (3, L) indices of N, CA and CB in the pose's coordinates. Glycine uses HA3 for CB."""
    return torch.tensor(
        [[indices["N"], indices["CA"], indices.get("CB") or indices["HA3"]] for indices in _map_atom_indices(pose)]
    ).T


def extract_heavy_atoms(sequence: str, pose: PoseStack) -> tuple[AtomArray, Tensor]:
    """Return the heavy atoms of `pose`, in Å, and their (atoms,) indices in the pose's coordinates."""
    records = [
        (residue, name, index)
        for residue, atoms in enumerate(_map_atom_indices(pose))
        for name, index in atoms.items()
        if name[0] in "CNOS"
    ]
    residues, names, indices = map(np.array, zip(*records, strict=True))
    return make_atoms(sequence, residues, names, pose.coords[0].detach().numpy()[indices]), torch.from_numpy(indices)
