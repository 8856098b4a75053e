"""The table of parent residues. Run this file with Python to rebuild the table from biotite's copy of the CCD."""

import re
import textwrap
from collections import defaultdict
from importlib.resources import files

import pytest
from biotite.structure.info import get_ccd

from foldline.formats.residue_names import STANDARD_LETTERS, get_parent_letters, load_parent_table


def derive_parent_table():
    components = get_ccd()["chem_comp"]
    columns = (
        components[name].as_array().tolist() for name in ("id", "type", "mon_nstd_parent_comp_id", "one_letter_code")
    )
    table = {}
    for name, component_type, parents, code in zip(*columns, strict=True):
        letters = [STANDARD_LETTERS.get(parent) for parent in re.split(r"[,\s]+", parents.upper().strip())]
        if "PEPTIDE" in component_type.upper() and name not in STANDARD_LETTERS:
            if all(letters):
                table[name] = "".join(letters)
            elif code in STANDARD_LETTERS.values():  # D-amino acids have a code but no parent
                table[name] = code
    return table


def test_table_agrees_with_chemical_component_dictionary():
    expected, table = derive_parent_table(), load_parent_table()
    # A later dictionary may add components, and correct a few.
    assert len(table) > 1200
    assert sum(expected.get(name) != letters for name, letters in table.items()) < 0.01 * len(table)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *zip(["SEP", "MSE", "PCA", "DAL", "SEC", "UNK", "HSE", "CYX", "NLN", "0A1"], "SMQAUXHCNY", strict=True),
        ("CRO", "TYG"),
        ("NMA", None),
        ("HOH", None),
        ("???", ""),
    ],
)
def test_get_parent_letters(name, expected):
    assert get_parent_letters(name) == expected


if __name__ == "__main__":
    names_by_letters = defaultdict(list)
    for component_id, parent_letters in sorted(derive_parent_table().items()):
        names_by_letters[parent_letters].append(component_id)
    table_lines = [
        "# Each line has the one-letter codes of parent residues, and then the IDs of components with those parents.",
        "# Derived from the wwPDB Chemical Component Dictionary (CC0 1.0), as distributed with biotite, by",
        "# tests/foldline/formats/test_residue_names.py.",
    ]
    for parent_letters, component_ids in sorted(names_by_letters.items()):
        table_lines += [f"{parent_letters} {line}" for line in textwrap.wrap(" ".join(component_ids), 110)]
    files("foldline.formats").joinpath("residue_parents.txt").write_text("\n".join([*table_lines, ""]))
