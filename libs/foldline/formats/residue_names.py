"""The amino acid that a residue name stands for, from the Chemical Component Dictionary and common force fields."""

from functools import cache, lru_cache
from importlib.resources import files

import gemmi

from foldline.core.sequence import AMINO_ACIDS, RESIDUE_NAMES

# AMBER, CHARMM, GROMACS, GLYCAM, PDB2PQR and Rosetta name residues by their protonation or bonding.
_FORCE_FIELD_NAMES = {
    "C": "CYX CYM CYN CYD CYZ",
    "D": "ASH",
    "E": "GLH",
    "H": "HID HIE HIP HSD HSE HSP HSN",
    "K": "LYN LSN LYP",
    "N": "NLN",
    "Q": "QLN",
    "R": "ARN AR0",
    "S": "OLS S1P SP1 SP2",
    "T": "OLT T1P THP",
    "Y": "TYM Y1P",
}
FORCE_FIELD_LETTERS = {name: letter for letter, names in _FORCE_FIELD_NAMES.items() for name in names.split()}
STANDARD_LETTERS = dict(zip(RESIDUE_NAMES, AMINO_ACIDS, strict=True))
CAP_NAMES = frozenset(("ACE", "NME", "NMA", "NH2", "NHE", "CT3", "FOR"))
_WATER_NAMES = ("SOL", "TIP", "TIP3", "SPC", "T3P")  # in force fields


@cache
def load_parent_table() -> dict[str, str]:
    """Return the one-letter codes of each modified amino acid's parents, by its component ID."""
    lines = files("foldline.formats").joinpath("residue_parents.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {name: letters for letters, *names in rows for name in names}


@lru_cache(1024)
def get_parent_letters(name: str) -> str | None:
    """Return the one-letter code of a residue name; several for a fused residue, such as a chromophore.

    The result is None for a component that is known not to be an amino acid, and empty for an unknown name.
    """
    if name in CAP_NAMES:
        return None
    if letters := STANDARD_LETTERS.get(name) or FORCE_FIELD_LETTERS.get(name) or load_parent_table().get(name):
        return letters
    if not (component := gemmi.find_tabulated_residue(name)).found():
        return ""
    return (component.one_letter_code.upper().strip() or "X") if component.is_amino_acid() else None


def classify_component(name: str) -> str:
    """Return the plural class of a component that is not part of a protein chain, for a message."""
    component = gemmi.find_tabulated_residue(name)
    if component.is_water() or name in _WATER_NAMES:
        return "water"
    if name in CAP_NAMES:
        return "terminal caps"
    if name in STANDARD_LETTERS:
        return "free or incomplete amino acids"
    return "nucleotides" if component.is_nucleic_acid() else "ligands and ions"
