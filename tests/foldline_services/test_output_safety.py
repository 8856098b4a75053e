"""Commands that must lose no result and misread no input. They run in this process, mostly as searches."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from foldline.formats.restraints import write_restraints
from foldline.results.output_directory import OutputDirectory
from tests.helpers import DATA, UBIQUITIN, S, generate_sequence, run_in_process

pytestmark = pytest.mark.usefixtures("home")
MODEL = DATA / "ubiquitin_model.pdb"
MUTANT = UBIQUITIN.replace("EVEPS", "EVEAS")


def read_search(name, directory="out"):
    return json.loads(Path(directory, name, "search.json").read_text())


def read_tree(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("[!.]*") if path.is_file()}


@pytest.fixture
def wild_type_msa():
    Path("wt.a3m").write_text(f">wt\n{UBIQUITIN}\n>h\n{UBIQUITIN.replace('K', 'R')}\n")
    return "wt.a3m"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("refine d/model_1.pdb -o d", "d/model_1.pdb is an input"),
        ("refine d/model_1.pdb -o d --overwrite", "d/model_1.pdb is an input"),
        (f"refine {MODEL} -o d", "holds the models of `predict`"),
        ("fold d/restraints.npz d.fasta -o d --no-relax", "holds the models of `predict`"),
        ("predict d.fasta -o . --template d/model_1.pdb", "d/model_1.pdb is an input"),
        ("geometry d.fasta -o . --restraints d/restraints.npz", "d/restraints.npz is an input"),
        ("predict d.P19A.fasta -o .", "holds the result of another sequence"),
        ("geometry d.P19A.fasta -o .", "holds the result of another sequence"),
    ],
)
def test_finished_prediction_is_not_replaced(home, ubiquitin, arguments, message):
    record = {"target": {"sequence": UBIQUITIN}, "settings": {"task": "predict"}}
    files = {"model_1.pdb": MODEL.read_bytes(), "restraints.npz": write_restraints(ubiquitin.geometry)}
    OutputDirectory(Path("d"), "predict", UBIQUITIN).write_files(files | {"result.json": json.dumps(record).encode()})
    Path("d.fasta").write_text(UBIQUITIN)
    Path("d.P19A.fasta").write_text(MUTANT)
    before, result = read_tree("d"), run_in_process(*arguments.split())
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert (read_tree("d"), home.exists()) == (before, False)


def test_wild_type_msa_serves_mutant_and_range_and_exact_match_wins(wild_type_msa):
    other_mutant = UBIQUITIN.replace("GIPPD", "GIAPD")
    Path("own.a3m").write_text(f">m\n{MUTANT}\n")
    Path("t.fasta").write_text(f">wt\n{UBIQUITIN}\n>P19A\n{MUTANT}\n>P37A a design\n{other_mutant}\n")
    assert run_in_process("search", "t.fasta", "-o", "out", "--msa", wild_type_msa).returncode == 0
    assert (read_search("wt")["warnings"], read_search("P19A")["msa_depths"]) == ([], [3])
    assert "by P37A " in read_search("P37A")["warnings"][0]
    assert Path("out/P37A/msa.a3m").read_text().splitlines()[1] == other_mutant
    assert (read_search("P37A")["target"]["header"], read_search("wt")["target"]["source_file"]) == (
        "P37A a design",
        "t.fasta",
    )
    run_in_process("search", "t.fasta", "-o", "out", "--msa", wild_type_msa, "--msa", "own.a3m")
    assert (read_search("P19A")["warnings"], read_search("P19A")["msa_depths"]) == ([], [1])

    run_in_process("search", wild_type_msa, "-o", "range", "--residues", "19-60")
    record = read_search("wt", "range")
    assert (record["target"]["first_residue_number"], record["msa_depths"]) == (19, [2])


def test_own_msa_can_be_reused_in_place(wild_type_msa):
    Path("wt.fasta").write_text(UBIQUITIN)
    assert run_in_process("search", wild_type_msa, "-o", "out").returncode == 0
    result = run_in_process("search", "wt.fasta", "-o", "out", "--msa", "out/wt/msa.a3m", "--template", MODEL)
    assert (result.returncode, read_search("wt")["msa_depths"]) == (0, [2])


def test_template_goes_to_the_targets_that_it_aligns_to():
    Path("t.fasta").write_text(f">u\n{MUTANT}\n>s\n{S}\n")
    result = run_in_process("search", "t.fasta", "-o", "out", "--template", MODEL)
    assert (result.returncode, "warning" in result.stderr) == (0, False)
    assert [MODEL.name in [hit["name"] for hit in read_search(name)["templates"]] for name in "us"] == [True, False]
    Path("t.fasta").write_text(f">a\n{S}\n>b\n{S[::-1]}\n")
    result = run_in_process("search", "t.fasta", "-o", "out", "--template", MODEL)
    assert result.stderr.count("warning") == result.stderr.count(f"template {MODEL.name} aligns to no target") == 1


def test_structure_is_a_target():
    assert run_in_process("search", MODEL, "-o", "out", "--template", MODEL).returncode == 0
    assert read_search("ubiquitin_model")["target"]["sequence"] == UBIQUITIN


def test_invalid_records_are_named_together_or_skipped():
    Path("t.fasta").write_text(f">short\nMK\n>good\n{UBIQUITIN}\n>odd\n{S}?\n")
    result = run_in_process("search", "t.fasta", "-o", "out", "--template", MODEL)
    assert ("short: 2 residues" in result.stderr, "odd: '?'" in result.stderr, Path("out").exists()) == (1, 1, False)
    result = run_in_process("search", "t.fasta", "-o", "out", "--template", MODEL, "--skip-invalid")
    assert (result.returncode, [path.name for path in Path("out").glob("[!.]*")]) == (1, ["good"])
    assert result.stderr.endswith("foldline: 2 of 3 targets failed\n")


def test_failed_disorder_run_keeps_existing_output(monkeypatch):
    monkeypatch.setattr("foldline.pipeline.planning.DISORDER_BATCH_RESIDUES", {"fast": 5000})
    monkeypatch.setattr("foldline.pipeline.batch._STREAMED_JOBS_AHEAD", 1)
    rng = np.random.default_rng(0)
    sequences = [generate_sequence(100, rng) for _ in range(300)]
    text = "".join(f">p{number} {rng.bytes(20_000).hex()}\n{sequence}\n" for number, sequence in enumerate(sequences))
    Path("t.fasta.gz").write_bytes(gzip.compress(text.encode(), 1)[:-100])
    assert run_in_process("disorder", "t.fasta.gz", "--method", "fast").stdout.count("\n") > 5000
    Path("table.tsv").write_text("an earlier table")
    result = run_in_process("disorder", "t.fasta.gz", "--method", "fast", "-o", "table.tsv")
    assert (result.returncode, Path("table.tsv").read_text(), list(Path().glob(".*"))) == (1, "an earlier table", [])


def test_disorder_logs_progress_and_writes_a_page(monkeypatch):
    monkeypatch.setattr("foldline_services.cli.progress._STREAM_LOG_INTERVAL_SECONDS", 0)
    Path("t.tsv").write_text(f"first\t{S}\nanchored\t{S}LLIVALLAVVILLAIVLLFA{S}\n")
    result = run_in_process("disorder", "t.tsv", "--method", "fast", "-o", "page.html")
    assert "[1] first to anchored: ended" in result.stderr
    assert "anchored: Residues" in result.stderr
    assert all(name in Path("page.html").read_text() for name in ("first", "anchored", "<svg"))


def test_compare_table_survives_a_rejected_model():
    Path("empty.pdb").write_text("END\n")
    result = run_in_process("compare", "empty.pdb", MODEL, MODEL)
    heading, *lines = (line.split("\t") for line in result.stdout.splitlines())
    rejected, scored = (dict(zip(heading, line, strict=True)) for line in lines)
    assert (result.returncode, rejected["gdt_ts"], scored["gdt_ts"]) == (1, "", "100.0")
    assert (bool(rejected["error"]), bool(scored["pairing"])) == (True, True)


def test_clean_frees_the_cache_alone(home, wild_type_msa):
    run_in_process("search", wild_type_msa, "-o", "out")
    (stored := home / "jobs.sqlite").write_bytes(bytes(2 * 10**6))
    assert "MB of cache" in run_in_process("clean", "--dry-run").stdout
    assert read_tree(home / "cache")
    assert "2.0 MB of stored jobs" in run_in_process("clean").stdout
    assert (read_tree(home / "cache"), stored.exists()) == ({}, True)
