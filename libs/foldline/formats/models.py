"""Writing a model as PDB and as ModelCIF, with its sequence, secondary structure and disulfides."""

import io
import re
import textwrap
from collections.abc import Iterator
from importlib.metadata import version

import gemmi
import modelcif
import modelcif.dumper
import modelcif.model
import modelcif.protocol
import modelcif.qa_metric
import numpy as np
from biotite.structure import AtomArray, get_residue_starts, spread_residue_wise
from biotite.structure.io.pdb import PDBFile
from biotite.structure.io.pdb.hybrid36 import max_hybrid36_number

from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.confidence import compute_mean_plddt, convert_to_plddt
from foldline.formats.residue_names import STANDARD_LETTERS
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA, Floats
from foldline.structure.rebuild import find_chain_breaks
from foldline.structure.secondary_structure import assign_secondary_structure
from foldline.structure.stereochemistry import find_disulfide_bonds

_MAX_DECIMAL_NUMBER = 9999
_MAX_NAME_LENGTH = 200
_PDB_LINE_LENGTH = 80
_HELIX_CLASSES = {3: gemmi.Helix.HelixClass.R310, 4: gemmi.Helix.HelixClass.RAlpha, 5: gemmi.Helix.HelixClass.RPi}


def check_pdb_labels(atoms: AtomArray) -> None:
    """Require labels that fit PDB's columns: 1 for the chain ID, and 4 for a number (hybrid-36 if none is negative)."""
    if long_ids := [chain_id for chain_id in atoms.chain_id if len(chain_id) > 1]:
        raise InputError(f"a PDB file cannot hold the chain ID {long_ids[0]}; rename the chain to one character")
    low, high = atoms.res_id.min(), atoms.res_id.max()
    if not (-999 <= low <= high <= _MAX_DECIMAL_NUMBER or 0 <= low <= high <= max_hybrid36_number(4)):
        raise InputError(f"a PDB file cannot hold residue numbers from {low} to {high}; renumber the chain")


def _format_name(target: Target) -> str:
    """Return the name in printable ASCII. Double quotes are replaced, as biotite misreads a value with both quotes."""
    return re.sub(r'[^ -~]|"', "?", target.name[:_MAX_NAME_LENGTH])


def _build_annotations(atoms: AtomArray) -> gemmi.Structure:
    """Describe one chain for gemmi's writers: its residues, sequence, helices, sheets and disulfides."""
    starts = get_residue_starts(atoms)
    residue_indices = spread_residue_wise(atoms, np.arange(len(starts)))
    renumbered = atoms.copy()
    renumbered.res_id = residue_indices + 1
    backbone, residue_names = extract_backbone(renumbered), atoms.res_name[starts].tolist()
    disulfide_bonds = find_disulfide_bonds(atoms).tolist()

    chain = gemmi.Chain(str(atoms.chain_id[0]).strip())
    for index, start in enumerate(starts.tolist()):
        residue = gemmi.Residue()
        residue.name, residue.subchain, residue.label_seq = residue_names[index], "A", index + 1
        residue.seqid = gemmi.SeqId(int(atoms.res_id[start]), str(atoms.ins_code[start]) or " ")
        residue.entity_type = gemmi.EntityType.Polymer
        chain.add_residue(residue)
    for atom_index in (index for bond in disulfide_bonds for index in bond):
        atom = gemmi.Atom()
        atom.name, atom.element, atom.pos = "SG", gemmi.Element("S"), gemmi.Position(*atoms.coord[atom_index].tolist())
        chain[int(residue_indices[atom_index])].add_atom(atom)
    structure, model = gemmi.Structure(), gemmi.Model(1)
    model.add_chain(chain)
    structure.add_model(model)

    def get_address(index: int, atom_name: str = "") -> gemmi.AtomAddress:
        return gemmi.AtomAddress(chain.name, chain[index].seqid, chain[index].name, atom_name)

    # The sequence of a chain with missing residues is unknown, and a partial SEQRES would be wrong.
    if not (find_chain_breaks(backbone[:, CA])[1:] & (np.diff(atoms.res_id[starts]) > 1)).any():
        entity = gemmi.Entity("1")
        entity.entity_type, entity.polymer_type = gemmi.EntityType.Polymer, gemmi.PolymerType.PeptideL
        entity.subchains, entity.full_sequence = ["A"], residue_names
        structure.entities.append(entity)
    sequence = "".join(STANDARD_LETTERS.get(name, "X") for name in residue_names)
    secondary_structure = assign_secondary_structure(sequence, backbone)
    for helix in secondary_structure.helices:
        record = gemmi.Helix()
        record.start, record.end = get_address(helix.first), get_address(helix.last)
        record.pdb_helix_class, record.length = _HELIX_CLASSES[helix.turn_length], helix.last - helix.first + 1
        structure.helices.append(record)
    for number, strands in enumerate(secondary_structure.sheets, 1):
        sheet = gemmi.Sheet(str(number))
        for strand_number, strand in enumerate(strands, 1):
            strand_record = gemmi.Sheet.Strand()
            strand_record.start, strand_record.end = get_address(strand.first), get_address(strand.last)
            strand_record.name, strand_record.sense = str(strand_number), strand.sense
            sheet.strands.append(strand_record)
        structure.sheets.append(sheet)
    for number, bond in enumerate(disulfide_bonds, 1):
        connection = gemmi.Connection()
        connection.name, connection.type = f"disulf{number}", gemmi.ConnectionType.Disulf
        connection.asu = gemmi.Asu.Same
        connection.partner1, connection.partner2 = (get_address(int(residue_indices[index]), "SG") for index in bond)
        structure.connections.append(connection)
    return structure


def write_pdb(atoms: AtomArray, lddt: Floats, target: Target | None = None) -> bytes:
    """Format one chain as PDB, keeping its labels. `lddt` is (L,) from 0 to 1, for the residues that are present.

    `target` adds its name and its replaced residues. HEADER has no date, so equal models give equal files.
    """
    check_pdb_labels(atoms)
    options = gemmi.PdbWriteOptions(minimal_file=False, atom_records=False, cryst1_record=False, end_record=False)
    annotations = _build_annotations(atoms).make_pdb_string(options).splitlines()
    atoms = atoms.copy()
    atoms.set_annotation("b_factor", spread_residue_wise(atoms, convert_to_plddt(lddt)))
    atoms.chain_id[atoms.chain_id == ""] = " "  # biotite would shift the later columns
    file = PDBFile()
    file.set_structure(atoms, hybrid36=atoms.res_id.max() > _MAX_DECIMAL_NUMBER)
    remarks = ["FOLDLINE MODEL. THE B-FACTOR IS THE PREDICTED CA-LDDT, FROM 0 TO 100"]
    remarks += target.describe_replacements() if target else []
    lines = [
        "HEADER    PREDICTED MODEL",
        f"TITLE     FOLDLINE MODEL{f' OF {_format_name(target)}' if target else ''}"[:_PDB_LINE_LENGTH],
        *(f"REMARK 999 {line}" for remark in remarks for line in textwrap.wrap(remark, _PDB_LINE_LENGTH - 11)),
        *(line for line in annotations if line.startswith(("SEQRES", "HELIX", "SHEET", "SSBOND"))),
        *file.lines,
        "TER",
        "END",
    ]
    return "".join(f"{line:{_PDB_LINE_LENGTH}}\n" for line in lines).encode()


def write_modelcif(target: Target, atoms: AtomArray, lddt: Floats) -> bytes:
    """Format all residues of a one-chain `target` as ModelCIF. `lddt` is (L,) from 0 to 1.

    The `res_id` of `atoms` is the target's numbering, and becomes auth_seq_id; label_seq_id counts from 1.
    """
    plddt, name, offset = convert_to_plddt(lddt), _format_name(target), target.first_residue_number - 1
    foldline = modelcif.Software(
        name="Foldline",
        classification="model building",
        description="Structure prediction from predicted inter-residue geometry",
        location=None,
        version=version("foldline"),
    )
    # The prefix is needed because modelcif does not quote a bare LOOP_.
    details = " ".join(target.describe_replacements()) or None
    entity = modelcif.Entity(target.sequence, description=f"Target {name}", details=details)
    chain = modelcif.AsymUnit(entity, id="A", auth_seq_id_map=offset)

    # modelcif takes a metric's name and description from its class.
    class LocalLddt(modelcif.qa_metric.Local, modelcif.qa_metric.PLDDT):
        """Predicted CA-lDDT of a residue, from 0 to 100"""

        name, software = "pLDDT", foldline

    class GlobalLddt(modelcif.qa_metric.Global, modelcif.qa_metric.PLDDT):
        """Mean predicted CA-lDDT, from 0 to 100"""

        name, software = "pLDDT", foldline

    class Model(modelcif.model.AbInitioModel):
        def get_atoms(self) -> Iterator[modelcif.model.Atom]:
            columns = (atoms.res_id - offset, atoms.atom_name, atoms.element, atoms.coord.astype(float).round(3))
            for position, name, element, (x, y, z) in zip(*(column.tolist() for column in columns), strict=True):
                yield modelcif.model.Atom(
                    chain, position, name, element, x, y, z, biso=float(plddt[position - 1]), occupancy=1.0
                )

    model = Model(assembly=modelcif.Assembly([chain]))
    model.qa_metrics.append(GlobalLddt(compute_mean_plddt(lddt)))
    model.qa_metrics += [LocalLddt(chain.residue(position), value) for position, value in enumerate(plddt.tolist(), 1)]
    protocol = modelcif.protocol.Protocol()
    protocol.steps.append(modelcif.protocol.ModelingStep(input_data=entity, output_data=model, software=foldline))
    system = modelcif.System(title=f"Foldline model of {name}")
    system.model_groups.append(modelcif.model.ModelGroup([model]))
    system.protocols.append(protocol)
    text = io.StringIO()
    modelcif.dumper.write(text, [system])
    # modelcif has no classes for these categories.
    groups = gemmi.MmcifOutputGroups(False, conn=True, struct_conf=True, struct_sheet=True)
    annotations = _build_annotations(atoms).make_mmcif_block(groups).as_string().partition("\n")[2]
    return (text.getvalue() + annotations).encode()
