"""From gemmi's residues to protein chains: which residues are amino acids, their order, and where a chain ends."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import gemmi

from foldline.formats.residue_names import get_parent_letters, load_parent_table
from foldline.formats.structures import AFTER_TERMINATOR
from foldline.structure.backbone import BACKBONE_ATOMS, CA, C, N, O
from foldline.structure.rebuild import MAX_CA_STEP

type ResidueLabel = tuple[int, str]  # the residue number and insertion code

# CHARMM and GROMACS have their own names for the two oxygens of a C-terminus.
TERMINAL_OXYGEN_NAMES = {"OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT"}

_MAX_PEPTIDE_BOND_LENGTH = 2.5  # Å; generous, for unrelaxed models
_CA_SPACING = 3.8  # Å
_MAX_GAP_LENGTH = 100  # residues; a larger jump in the numbering is not taken as a missing loop


@dataclass(frozen=True, eq=False)
class AminoAcid:
    """One residue of a protein chain."""

    label: ResidueLabel
    letter: str
    backbone: list[list[float]]  # (4, 3) N, CA, C and O in Å; NaN for an absent atom
    source: gemmi.Residue


def split_protein_chains(chain: gemmi.Chain) -> list[list[AminoAcid]]:
    """Return the protein chains that share the ID of `chain`, each in the order of its peptide bonds.

    A residue that the file has twice within one chain is returned twice, for the caller to reject.
    """
    amino_acids = list(_iter_amino_acids(chain))
    has_polymer_numbers = any(residue.source.label_seq for residue in amino_acids)  # mmCIF numbers only polymers
    residues = []
    for group in _split_at_repeated_labels(amino_acids):
        ordered = _order_by_bonds(group)
        for index, residue in enumerate(ordered):
            if not _is_ligand(residue, ordered[max(index - 1, 0) : index + 2], has_polymer_numbers):
                residues.append(residue)
    # Some programs use the segment columns for other data, which then changes within a bonded chain.
    has_segments = not any(
        first.source.segment != second.source.segment and _are_bonded(first, second)
        for first, second in pairwise(residues)
    )
    chains, labels = list[list[AminoAcid]](), set[ResidueLabel]()
    for residue in residues:
        previous = chains[-1][-1] if chains else None
        if previous is None or (
            previous is not residue
            and not _are_bonded(previous, residue)
            and (
                residue.label in labels
                or (has_segments and residue.source.segment != previous.source.segment)
                or _is_marked_as_chain_end(previous, residue, has_chain_id=bool(chain.name.strip()))
            )
        ):
            chains.append([])
            labels = set()
        chains[-1].append(residue)
        labels.add(residue.label)
    return chains


def _iter_amino_acids(chain: gemmi.Chain) -> Iterator[AminoAcid]:
    locations = dict[ResidueLabel, str]()  # the first alternate location code at each label
    for source in chain:
        if (residue := _convert_residue(source)) is None:
            continue
        codes = [atom.altloc for atom in source["CA"]]
        if codes[0] != locations.setdefault(residue.label, codes[0]) and codes[0].isalnum():
            previous_code = locations[residue.label]
            if previous_code.isalnum() or codes[0] != "A":
                continue  # an alternate residue at a position that was already read
        yield from [residue] * (1 + (len(set(codes)) < len(codes)))


def _convert_residue(source: gemmi.Residue) -> AminoAcid | None:
    if (letters := get_parent_letters(source.name)) is None:
        return None
    atoms: list[gemmi.Atom | None] = [source.find_atom(name, "*") for name in BACKBONE_ATOMS]
    if atoms[CA] is None or (not letters and (atoms[N] is None or atoms[C] is None)):
        return None
    # HSE and NLN are histidine and asparagine in force fields, and other residues (without ND) in the dictionary.
    if source.name in ("HSE", "NLN") and source.het_flag == "H" and not any(atom.name[:2] == "ND" for atom in source):
        letters = load_parent_table()[source.name]
    atoms[O] = atoms[O] or next(filter(None, (source.find_atom(name, "*") for name in ("OT1", "OC1", "O1"))), None)
    backbone = [[math.nan] * 3 if atom is None else atom.pos.tolist() for atom in atoms]
    if backbone[N] == backbone[CA]:  # modelling programs put all unbuilt atoms at one point
        return None
    return AminoAcid(
        (source.seqid.num or 0, source.seqid.icode), letters if len(letters) == 1 else "X", backbone, source
    )


def _are_bonded(first: AminoAcid, second: AminoAcid) -> bool:
    """Return whether a peptide bond joins `first` to `second`. Without C and N atoms, the CA distance decides."""
    if math.isnan(bond_length := math.dist(first.backbone[C], second.backbone[N])):
        return math.dist(first.backbone[CA], second.backbone[CA]) <= MAX_CA_STEP
    return bond_length <= _MAX_PEPTIDE_BOND_LENGTH


def _split_at_repeated_labels(residues: list[AminoAcid]) -> Iterator[list[AminoAcid]]:
    start, labels = 0, set[ResidueLabel]()
    for index, residue in enumerate(residues):
        if residue.label in labels:
            yield residues[start:index]
            start, labels = index, set()
        labels.add(residue.label)
    yield residues[start:]


def _order_by_bonds(residues: list[AminoAcid]) -> list[AminoAcid]:
    """Move residues that are bonded to their neighbours by number, and not to those in the file, into place."""
    by_label = sorted(residues, key=lambda residue: residue.label)
    if by_label == residues:
        return residues
    successors = {first: second for first, second in pairwise(residues) if _are_bonded(first, second)}
    bonded_to_previous, restored_bonds = set(successors.values()), []
    for first, second in pairwise(by_label):
        if first not in successors and second not in bonded_to_previous and _are_bonded(first, second):
            successors[first] = second
            bonded_to_previous.add(second)
            restored_bonds.append((first, second))
    fragments = [[residue] for residue in residues if residue not in bonded_to_previous]
    for fragment in fragments:
        while successor := successors.get(fragment[-1]):
            fragment.append(successor)
    if not restored_bonds or sum(map(len, fragments)) < len(residues):  # the remainder would be a cycle
        return residues
    if any(first.source.het_flag != "H" and second.source.het_flag != "H" for first, second in restored_bonds):
        fragments.sort(key=lambda fragment: fragment[0].label)
    else:
        # Only HETATM records were moved, so the order of the others holds, even where a fusion's numbers do not rise.
        file_indices = {residue: index for index, residue in enumerate(residues)}
        fragments.sort(key=lambda fragment: min((item.source.het_flag == "H", file_indices[item]) for item in fragment))
    return [residue for fragment in fragments for residue in fragment]


def _is_ligand(residue: AminoAcid, window: list[AminoAcid], has_polymer_numbers: bool) -> bool:
    """Detect a bound glutamate or SAM, which has a backbone but no neighbour in `window`."""
    source = residue.source
    is_marked = source.het_flag == "H" or source.entity_type == gemmi.EntityType.NonPolymer
    if not (is_marked or (has_polymer_numbers and source.label_seq is None)):
        return False
    return source.entity_type != gemmi.EntityType.Polymer and all(
        math.dist(residue.backbone[CA], other.backbone[CA]) > MAX_CA_STEP for other in window if other is not residue
    )


def _is_marked_as_chain_end(last: AminoAcid, following: AminoAcid, has_chain_id: bool) -> bool:
    """Return whether the file ends a chain between two residues that are not bonded, or only has a gap there."""
    if last.source.subchain != following.source.subchain and last.source.label_seq and following.source.label_seq:
        return True
    has_terminal_oxygen = any(TERMINAL_OXYGEN_NAMES.get(atom.name, atom.name) == "OXT" for atom in last.source)
    has_terminator = following.source.flag == AFTER_TERMINATOR
    if has_terminal_oxygen and has_terminator:
        return True
    # Many programs write TER at every gap, and some add OXT there.
    step_count = following.label[0] - last.label[0]
    distance = math.dist(last.backbone[CA], following.backbone[CA])
    is_gap = 1 < step_count <= _MAX_GAP_LENGTH and distance <= _CA_SPACING * step_count
    return not is_gap and (has_terminal_oxygen or (has_terminator and not has_chain_id))
