"""Each reader of untrusted bytes, with the invariants of its result and valid seed files."""

import bz2
import gzip
import io
import lzma
import zipfile
from contextlib import suppress

import gemmi
import numpy as np

from foldline.core.sequence import check_sequence
from foldline.errors import InputError
from foldline.formats.a3m import parse_a3m, remove_insertions
from foldline.formats.alignment_matching import find_alignment_match
from foldline.formats.alignments import parse_alignment, parse_alignment_file
from foldline.formats.ensembles import parse_ensemble
from foldline.formats.fasta import parse_targets
from foldline.formats.pairing import pair_residues
from foldline.formats.placement import infer_sequence, map_to_sequence
from foldline.formats.restraints import read_restraint_length, read_restraints
from foldline.formats.targets import parse_disorder_targets, parse_target_set
from foldline.formats.templates import read_templates, write_templates
from foldline.formats.text import decode_text
from foldline.formats.traces import describe_omitted_content, parse_template_chains, parse_trace
from foldline.pipeline.codecs import decode_model, encode_model
from foldline.structure.atoms import make_backbone_atoms
from tests.helpers import DATA, UBIQUITIN, Protein, S, build_geometry, build_template

PDB = "".join((DATA / "ubiquitin_model.pdb").read_text().splitlines(keepends=True)[:94])
TRACE = parse_trace(PDB)
BACKBONE, SEQUENCE = TRACE.backbone[:6], UBIQUITIN[:6]


def run_ignoring_input_errors(read, content):
    with suppress(InputError):
        read(content)


def as_mmcif(pdb):
    structure = gemmi.read_pdb_string(pdb)
    structure.setup_entities()
    structure.assign_label_seq_id(force=True)
    return structure.make_mmcif_document(gemmi.MmcifOutputGroups(False, atoms=True, block_name=True)).as_string()


def _check_fasta(content):
    text = decode_text(content)
    run_ignoring_input_errors(lambda value: list(parse_disorder_targets(value)), text)
    targets = parse_targets(text, "bare")
    assert len({target.name.casefold() for target in targets}) == len(targets)
    for target in targets:
        try:
            check_sequence(target.sequence)
        except InputError as error:
            raise AssertionError("a server would reject this target") from error


def _check_alignment(content):
    alignment = parse_alignment(decode_text(content), [S[:10]])
    assert {len(remove_insertions(row)) for row in alignment.rows} == {len(alignment.query)}
    run_ignoring_input_errors(parse_a3m, alignment.to_a3m())
    run_ignoring_input_errors(parse_target_set, decode_text(content))
    if match := find_alignment_match(parse_alignment_file(decode_text(content)), S[1:10] + "W"):
        assert {len(remove_insertions(row)) for row in match.alignment.rows} == {10}


def _check_structure(content):
    text = decode_text(content)
    run_ignoring_input_errors(parse_template_chains, text)
    run_ignoring_input_errors(parse_target_set, text)
    run_ignoring_input_errors(lambda value: parse_ensemble([("file", value)], "A", 3), text)
    trace = parse_trace(text, "A")
    assert np.isfinite(trace.coordinates).all()
    describe_omitted_content(text, "A")
    assert len(map_to_sequence(trace, infer_sequence(trace))) == len(trace.labels)
    run_ignoring_input_errors(lambda native: pair_residues(trace, native), TRACE)
    map_to_sequence(trace, UBIQUITIN)


def _check_restraints(content):
    read_restraint_length(io.BytesIO(content))
    assert len(read_restraints(io.BytesIO(content), len(SEQUENCE)).geometry) == len(SEQUENCE)


def _check_artifact(content):
    run_ignoring_input_errors(lambda value: read_templates(value, len(SEQUENCE)), content)
    run_ignoring_input_errors(lambda value: decode_model(value, SEQUENCE), content)


def _create_member_reader(read, archive):
    """Repack each mutated array, since the zip checksum would reject nearly every mutation."""
    with zipfile.ZipFile(io.BytesIO(archive)) as original:
        members = {name: original.read(name) for name in original.namelist()}

    def read_repacked(content):
        member_name = list(members)[sum(content[:1]) % len(members)]
        with zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
            for name, member in (members | {member_name: content[1:]}).items():
                changed.writestr(name, member)
        read(file.getvalue())

    return read_repacked, [bytes([number]) + member for number, member in enumerate(members.values())]


def _save_restraints(save):
    save(
        file := io.BytesIO(),
        **{name: array.astype("f2") for name, array in build_geometry(BACKBONE).get_arrays().items()},
    )
    return file.getvalue()


def _encode_texts(*texts):
    return [text.encode() for text in texts]


_FASTA = f">a b\n{S}\n;c\n>β\r\n1 {S[:10].lower()} {S[10:]}U*\n"
_LIGAND = "TER\nHETATM  999  CA  GLU A 101       0.000   0.000   0.000\nEND\n"
_MODEL = encode_model(SEQUENCE, make_backbone_atoms(SEQUENCE, BACKBONE))
_TEMPLATES = write_templates([build_template(Protein(SEQUENCE, BACKBONE, None))])
READERS = {
    "fasta": (
        _check_fasta,
        _encode_texts(_FASTA, f"ORIGIN\n1 {S}\n//\n", f"{S}\n{S}X\n", f"id,sequence\na,{S}\n", f"a\t{S}\nb\t{S}\n"),
    ),
    "compressed": (decode_text, [module.compress(_FASTA.encode()) for module in (gzip, bz2, lzma)]),
    "alignment": (
        _check_alignment,
        _encode_texts(
            "#10\t1\n>ss_pred\nCHHHHHHHHC\n>q\nMDELA\nKRVEE\n>h\nMDDLAggKRI-E\n\0",
            ">h\nMDDLAGGKRIEE\n>q\nMDELA--KRVEE\n",
            "#6,4\t1,1\n>101\t102\nMDELAKRVEE\n>h\nMDggDLAK----\n",
            ">101\nMDElaKRVEE\n>h\nMDDKRIE-\n\0>102\nGSPE\n",
            "CLUSTAL W\n\nh MDDLAGGKRIEE 12\nq MDELA--KRVEE 10\n  **:\n",
            "key,sequence\n-1,MDELAKRVEE\n-1,MDDLAggKRI-E\n",
            "# STOCKHOLM 1.0\nq MDELA..\nh MDDLAgg\n\nq KRVEE\nh KRIEE\n//\n",
        ),
    ),
    "pdb": (_check_structure, _encode_texts(PDB + _LIGAND, f"MODEL 1\n{PDB[:810]}ENDMDL\n" * 2)),
    "mmcif": (_check_structure, _encode_texts(as_mmcif(PDB + _LIGAND), as_mmcif(PDB[:810]))),
    "restraints": (_check_restraints, [_save_restraints(np.savez), _save_restraints(np.savez_compressed)]),
    "restraint-array": _create_member_reader(_check_restraints, _save_restraints(np.savez)),
    "artifact": (_check_artifact, [_MODEL, _TEMPLATES]),
    "model-array": _create_member_reader(_check_artifact, _MODEL),
    "template-array": _create_member_reader(_check_artifact, _TEMPLATES),
}
