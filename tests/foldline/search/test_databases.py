import gzip
import shutil
import threading
import time
from contextvars import copy_context

import gemmi
import numpy as np
import psutil
import pytest

from foldline.core.alignment import Alignment
from foldline.errors import FoldlineError, InputError, SetupError
from foldline.formats.templates import read_templates, write_templates
from foldline.formats.traces import parse_template_chains
from foldline.search import ffindex, programs
from foldline.search.build import build_database
from foldline.search.catalog import check_sources, identify_databases
from foldline.search.hhsuite import HhsuiteDatabase, parse_hits
from foldline.search.profiles import build_profile
from foldline.search.programs import ProgramError
from foldline.search.templates import SIGNIFICANT_PVALUE, TemplateDatabase, align_file
from foldline.structure.compare import compare_coordinates
from foldline.training.corpus import read_corpus
from foldline.training.homologues import build_chain_library
from tests.helpers import DATA, UBIQUITIN, S, build_template, mutate_sequence

MODEL = DATA / "ubiquitin_model.pdb"
# A homologue with a five-residue N-terminal extension and a three-residue loop insertion.
RELATIVE = mutate_sequence(UBIQUITIN, 0.3, np.random.default_rng(0))
QUERY = "GSHMA" + RELATIVE[:47] + "PGS" + RELATIVE[47:]


def check_template_alignment(template, ubiquitin):
    for start, stop, shift in ((3, 42, 5), (54, 70, 8)):
        np.testing.assert_allclose(
            template.backbone[start + shift : stop + shift], ubiquitin.backbone[start:stop], atol=1e-3
        )
        assert template.sequence[start + shift : stop + shift] == UBIQUITIN[start:stop]
        assert template.confidence[start + shift : stop + shift].mean() > 7
    assert template.matched[47:60].sum() == 10
    assert template.pvalue < 1e-9
    assert template.similarity[template.matched].mean() > 2.5


@pytest.mark.parametrize("hhsuite", [False, True])
def test_template_database_aligns_each_residue(hhsuite, ubiquitin, tmp_path, request):
    if hhsuite:
        request.getfixturevalue("search_programs")
    (directory := tmp_path / "files").mkdir()
    structure = gemmi.read_structure(str(MODEL))
    (directory / "1abc.cif.gz").write_bytes(gzip.compress(structure.make_mmcif_document().as_string().encode()))
    shutil.copy(MODEL, directory / "the same.pdb")
    (directory / "trace.pdb").write_text("".join(line for line in MODEL.read_text().splitlines(True) if " CA " in line))
    (directory / "notes.txt").write_text("not a structure")
    summary = build_database([directory], tmp_path / "db", hhsuite)
    assert (summary.chain_count, summary.sequence_count, len(summary.skipped_files)) == (1, 0, 1)

    (database,) = identify_databases(tmp_path / "db")
    (template,) = TemplateDatabase(database, 2).search_templates(Alignment.from_sequence(QUERY))
    assert template.name == "1abc"
    check_template_alignment(template, ubiquitin)
    assert all(
        template.pvalue > 1e-6
        for template in TemplateDatabase(database, 2).search_templates(Alignment.from_sequence(S))
    )


def test_template_database_reads_pdb100_layout(hhsuite_directory, ubiquitin, tmp_path):
    """PDB100 stores structures as PDB text, without unresolved residues."""
    for part in ("a3m", "hhm", "cs219"):
        for source, copy in zip(
            *map(ffindex.get_paths, (hhsuite_directory / f"templates_{part}", tmp_path / f"pdb100_{part}")), strict=True
        ):
            shutil.copy(source, copy)
    atoms = [line for line in MODEL.read_text().splitlines(True) if line.startswith("ATOM") and int(line[22:26]) > 2]
    ffindex.write_entries(tmp_path / "pdb100_pdb", [("0", "".join(atoms))])
    (database,) = identify_databases(tmp_path)
    (template,) = TemplateDatabase(database, 1).search_templates(Alignment.from_sequence(QUERY))
    check_template_alignment(template, ubiquitin)
    assert not template.matched[:7].any()


def test_parse_hits_reads_real_hhsearch_report(shared, tmp_path):
    for suffix in ("hhr", "atab"):
        (tmp_path / suffix).write_bytes(
            gzip.decompress((shared / f"data/casp/restraints/T1078/T1078.{suffix}.gz").read_bytes())
        )
    hits = parse_hits(tmp_path / "hhr", tmp_path / "atab")
    assert len(hits) == (tmp_path / "hhr").read_text().count("\n>")
    assert (hits[0].name, hits[0].matches[0].tolist()) == ("3v0r_A", [2, 0, 4, 2])
    assert [hit.pvalue for hit in hits[:2]] == [0.0015, 0.0033]


def test_corpus_search_returns_known_template_first(shared):
    corpus = {chain.id: chain for chain in read_corpus(shared / "data/structures")}
    rows = [line.split("\t") for line in (shared / "data/structures/template_pairs.tsv").read_text().splitlines()]
    pairs = [
        (corpus[row[1]], corpus[row[2]]) for row in rows if row[0] == "validation" and {*row[1:3]} <= corpus.keys()
    ][:12]
    chains = build_chain_library(
        [chain for chain in corpus.values() if chain.split == "train"] + [known for _, known in pairs]
    )
    scores = []
    for query, known in pairs:
        best = chains.search_templates(build_profile(Alignment.from_sequence(query.sequence)), 2)[0]
        assert best.name == known.id
        resolved = np.isfinite(query.backbone[:, 1, 0])
        scores.append(compare_coordinates(best.backbone[resolved, 1], query.backbone[resolved, 1]).gdt_ts)
    assert np.mean(scores) > 65


def test_align_file_returns_each_homologous_sequence_once(ubiquitin):
    (trace,) = parse_template_chains(MODEL.read_text()).values()
    reversed_chain = type(trace)(trace.chain, trace.labels, trace.sequence[::-1], trace.backbone)
    (template,) = align_file("f", {"A": reversed_chain, "B": trace, "C": trace}, [Alignment.from_sequence(QUERY)])
    assert template.name == "f:B"
    check_template_alignment(template, ubiquitin)
    assert all(
        template.pvalue > SIGNIFICANT_PVALUE for template in align_file("f", {"A": trace}, [Alignment.from_sequence(S)])
    )


def test_templates_round_trip_through_serialization(ubiquitin):
    templates = [build_template(ubiquitin, "a"), build_template(ubiquitin, "bé", slice(5, 30))]
    for before, after in zip(templates, read_templates(write_templates(templates), 76), strict=True):
        np.testing.assert_equal(vars(after), vars(before))
    with pytest.raises(InputError, match="this sequence's templates"):
        read_templates(write_templates(templates), 75)


@pytest.mark.parametrize("name", ["sequences_a3m.ffdata", "sequences_a3m.ffindex", "sequences_cs219.ffdata"])
@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("retained_fraction", [None, 0, 0.51])
def test_error_names_missing_or_truncated_file(hhsuite_directory, tmp_path, name, has_manifest, retained_fraction):
    directory = shutil.copytree(hhsuite_directory, tmp_path / "db")
    path = directory if has_manifest else directory / "sequences"
    assert identify_databases(path)[0].is_hhsuite
    content = (directory / name).read_bytes()
    (directory / name).unlink() if retained_fraction is None else (directory / name).write_bytes(
        content[: int(retained_fraction * len(content))].rstrip()
    )
    with pytest.raises(InputError, match=name):
        identify_databases(path)


def test_failed_build_leaves_no_output_and_overwrites_nothing(tmp_path):
    (tmp_path / "bad.fasta").write_text(f">a\n{S}\n>b\nMD?E\n")
    with pytest.raises(InputError, match=r"bad\.fasta: b has"):
        build_database([MODEL, tmp_path / "bad.fasta"], tmp_path / "db")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.fasta"]
    with pytest.raises(InputError, match="already exists"):
        build_database([MODEL], tmp_path)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'out of memory' >&2; exit 1", "hhblits exited with 1: out of memory"),
        (": > found.a3m", "hhblits wrote nothing"),
        ("cp query.a3m found.a3m", "no report of its hits"),
        ("kill -KILL $$", "hhblits was ended by SIGKILL"),
        ("sh -c 'kill -ILL $$' 2>/dev/null; exit", "hhblits was ended by SIGILL"),
    ],
)
def test_program_failure_raises_error(fake_program, tmp_path, script, message):
    fake_program("hhblits", script)
    (tmp_path / "db_a3m.ffindex").write_text("0\t0\t1\n")
    with pytest.raises(ProgramError, match=message):
        HhsuiteDatabase(tmp_path / "db", 1).search_homologues(Alignment.from_sequence(S), 1e-3)


def test_programs_are_checked_before_search(hhsuite_directory, fake_program, monkeypatch):
    fake_program("hhblits", "kill -ILL $$")
    with pytest.raises(SetupError, match="hhblits was ended by SIGILL on starting"):
        check_sources([hhsuite_directory], None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SetupError, match="hhblits is not installed; it is in the package hhsuite"):
        check_sources([hhsuite_directory], None)


def test_cancellation_kills_program_and_children(fake_program, tmp_path):
    fake_program("hhblits", "sleep 100 & echo $! > child; wait")
    context, event = copy_context(), threading.Event()
    context.run(programs.cancellation_event.set, event)
    threading.Timer(0.5, event.set).start()
    with pytest.raises(FoldlineError, match="cancelled"):
        context.run(programs.run_program, "hhblits", working_directory=tmp_path)
    time.sleep(0.2)
    child = int((tmp_path / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE
