import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from biotite.structure.io.pdb import PDBFile

from foldline.core.files import hash_file
from foldline.formats.traces import read_trace
from foldline.structure.compare import compare_coordinates
from foldline.structure.stereochemistry import check_stereochemistry
from foldline.training.corpus import read_corpus
from foldline.weights import GEOMETRY
from tests.foldline_services.servers import get_command_line
from tests.helpers import (
    DATA,
    EXAMPLE,
    FOLDLINE,
    S,
    generate_family,
    run_foldline,
    run_foldline_checked,
    run_in_process,
    wait_until,
    write_fasta,
)

pytestmark = pytest.mark.usefixtures("home")


def test_predict_builds_valid_model_of_example(family_fasta):
    run_foldline_checked(
        "predict", EXAMPLE, "-o", "out", "--preset", "fast", "--database", family_fasta, "--no-templates", "--seed", 3
    )
    directory = Path("out/ubiquitin")
    assert {path.name for path in directory.glob("[!.]*")} == {
        "model_1.pdb",
        "model_1.cif",
        "model_1.confidence.json",
        "report.html",
        "restraints.npz",
        "msa.a3m",
        "disorder.tsv",
        "result.json",
    }

    atoms = PDBFile.read(directory / "model_1.pdb").get_structure(1, extra_fields=["b_factor"])
    assert len(atoms) == 602  # as in the crystal structure, 1UBQ
    assert check_stereochemistry(atoms).list_violations() == []
    result = json.loads((directory / "result.json").read_text())
    plddt = atoms.b_factor[atoms.atom_name == "CA"]
    np.testing.assert_allclose(result["models"][0]["plddt"], plddt, atol=1e-4)
    assert plddt[-1] < 70 < plddt[22:34].mean()  # its tail is flexible
    assert (result["seed"], result["weights"]["geometry"]) == (3, hash_file(GEOMETRY))
    assert result["msa_depths"][0] == (directory / "msa.a3m").read_text().count(">") > 70
    assert list(result["stage_seconds"]) == ["search", "geometry", "disorder", "folding", "relax", "accuracy"]
    assert (
        json.loads(
            run_foldline_checked("compare", directory / "model_1.cif", DATA / "ubiquitin_model.pdb", "--json").stdout
        )[0]["gdt_ts"]
        > 80
    )


def test_predict_uses_given_msa_template_and_restraints(hairpin, hairpin_files):
    Path("m.sto").write_text(f"# STOCKHOLM 1.0\nq {hairpin.sequence}\nh --{hairpin.sequence[2:]}\n//\n")
    inputs = ("--msa", "m.sto", "--template", DATA / "ubiquitin_model.pdb", "--restraints", hairpin_files[0])
    run_foldline_checked("predict", hairpin_files[1], "-o", "out", *inputs)
    result = json.loads(Path("out/hairpin/result.json").read_text())
    assert result["msas"] == [{"source": "given", "depth": 2}]
    (region,) = result["template_regions"]
    assert (region["first"], region["last"], list(region["shares"])) == (1, 18, ["ubiquitin_model.pdb"])
    assert [model["origin"]["prediction"] for model in result["models"]] == ["trrefine"] * 3 + ["msa", "templates"]
    assert result["settings"]["backbones"] == 60
    model = read_trace(Path("out/hairpin/model_1.pdb"))
    assert compare_coordinates(model.coordinates, hairpin.backbone[:, 1]).rmsd < 1


def test_geometry_processes_every_record_and_fold_reads_its_output():
    Path("two.fasta").write_text(f">../a\n{S}\n>b\n{S[:20]}\n")
    Path("b.fasta").write_text(S[:20])
    run_foldline_checked("geometry", "two.fasta", "-o", "out")
    assert sorted(str(path) for path in Path("out").glob("*/[!.]*")) == [
        "out/_a/restraints.npz",
        "out/b/restraints.npz",
    ]
    run_foldline_checked("fold", "out/b/restraints.npz", "b.fasta", "-o", "out/b", "--no-relax")
    assert {path.name for path in Path("out/b").glob("[!.]*")} == {
        "restraints.npz",
        "model_1.pdb",
        "model_1.cif",
        "model_1.confidence.json",
        "report.html",
        "result.json",
    }


def test_concurrent_runs_agree_for_any_worker_count(hairpin_files):
    runs = [
        subprocess.Popen([FOLDLINE, "fold", *hairpin_files, "-o", workers, "--models", "2", "--workers", workers])
        for workers in "12"
    ]
    assert [run.wait(600) for run in runs] == [0, 0]
    for name in ("model_1.pdb", "model_2.pdb"):
        assert Path("1", name).read_bytes() == Path("2", name).read_bytes()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopped_run_leaves_no_process_and_resumes(hairpin_files, home, stop):
    arguments = [FOLDLINE, "fold", *hairpin_files, "-o", "out", "--models", "200"]
    run = subprocess.Popen(
        arguments, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: len(list(home.glob("cache/steps/[!.]*"))) > 3)
    children = psutil.Process(run.pid).children(recursive=True)
    assert children
    os.kill(run.pid, stop)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode != 0
    wait_until(lambda: not any(map(get_command_line, children)), timeout_seconds=30)
    assert not list(Path("out").glob("[!.]*"))
    if stop == signal.SIGKILL:
        # A task that ran again would write a new file.
        entries = [json.loads(path.read_text()) for path in home.glob("cache/steps/[!.]*")]
        paths = [next(home.glob(f"cache/artifacts/*/{entry['model']['sha256']}")) for entry in entries]
        inodes = [path.stat().st_ino for path in paths]
        run_foldline_checked(*arguments[1:-1], 40, "--no-relax")
        assert [path.stat().st_ino for path in paths] == inodes != []
        assert len(list(home.glob("cache/steps/*"))) < len(entries)


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", "predict x -o out", "x: the file is empty"),
        (f">a\n{S}\n>b\n{S}?\n", "predict x -o out", "x: b: '?' at position 31"),
        ("MDELAKR", "geometry x -o out", "7 residues is outside the limits"),
        (S * 70, "predict x -o out", "2,100 residues is outside the limits"),
        (S, "fold hairpin.npz x -o out", "hairpin.npz: the restraints are for 18 residues, and the sequence has 30"),
        (S, "fold absent.npz x -o out", "absent.npz: No such file"),
        (S, "predict absent -o out", "absent: No such file"),
        (S, "predict x -o x", "x is not a directory"),
        (S, "predict x -o out --msa hairpin.fasta", "hairpin.fasta: the alignment is for another sequence"),
        (S, "predict x -o out --template x", "x: "),
        (S, "geometry x -o out --restraints hairpin.npz", "hairpin.npz: the restraints are for 18 residues"),
        (f">a\n{S[:18]}\n>b\n{S[1:19]}", "predict x -o out --restraints hairpin.npz", "could be for any of a, b"),
        (S, "predict x -o out --database absent", "absent: there is no such database"),
        (S, "predict x -o out --database .", "holds no database"),
        (S, "predict x -o out --database x", "x: not a FASTA file"),
        (S, "predict x -o out --msa-server localhost", "must be a URL"),
        (
            S,
            "search x -o out --database a/hairpin.fasta --server unix:none",
            "give paths and --msa-server to `serve`",
        ),
        (S, "search x -o out --no-templates", "there is nothing to search"),
        (S, "database build x -o out", "x: "),
        (S, "predict x -o out --engine amber", "no engine named 'amber'"),
        (S, "predict x -o out --preset slow", "--preset"),
        (S, "predict x -o out --workers 0", "--workers"),
        (S, "predict x", "--output"),
        (S, "compare x x", "x: "),
        ("HETATM    1  O   HOH A   1       0.000   0.000   0.000\n", "accuracy x", "x: no protein"),
        ("ATOM      1  CA  ALA A   1         nan   0.000   0.000\n", "accuracy x", "x: has coordinates that are not"),
        ("ATOM      1  CA  ALA A   1       0.000   0.000   0.000\n", "accuracy x", "x: 1 residues is outside"),
        (S, "train --data . -o out", "no index.tsv"),
        (S * 7, "disorder x --method energy -o out", "x: x: 210 residues is past the limit of 200"),
        (S, "disorder x -o x", "x is an input"),
        (S, "disorder x --format rosetta -o out", "needs the method energy"),
        (S, f"disorder x --structures {DATA}/ubiquitin_model.pdb -o out", "x: the sequence differs"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_fails_with_one_line_before_work(hairpin_files, home, content, arguments, message):
    Path("x").write_text(content)
    # Only the real entry point reports a wrong option.
    result = (run_foldline if message.startswith("--") else run_in_process)(*arguments.split())
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert line.startswith("foldline: ")
    assert message in line
    assert not home.exists()
    assert not Path("out").exists()


def test_corrupt_language_model_error_names_cause(monkeypatch, tmp_path):
    for name in ("config.json", "vocab.txt", "model.safetensors"):
        Path(name).write_text("half a download")
    monkeypatch.setenv("FOLDLINE_ESM", str(tmp_path))
    result = run_foldline("geometry", EXAMPLE, "-o", "out")
    *_, line = result.stderr.splitlines()
    assert (result.returncode, "could not load ESM-2" in line) == (1, True)
    assert not list(Path("out").glob("*/[!.]*"))


@pytest.mark.parametrize(
    "command",
    [
        "predict",
        "search",
        "geometry",
        "fold",
        "accuracy",
        "refine",
        "disorder",
        "compare",
        "clean",
        "database build",
        "serve",
        "train",
    ],
)
def test_help_includes_example(command):
    assert f"Example: foldline {command}" in run_in_process(*command.split(), "--help").stdout


def test_train_runs_every_target_and_resumes(shared, search_programs):
    """On a small copy of the corpus's index."""
    source, corpus = shared / "data/structures", Path("corpus")
    header, *rows = (line.split("\t") for line in (source / "index.tsv").read_text().splitlines())
    small = [row for row in rows if 50 <= int(row[3]) < 70 and row[5] == "0" and float(row[11]) > 0.5]
    chosen = [
        row for split, count in (("train", 6), ("validation", 2)) for row in [r for r in small if r[2] == split][:count]
    ]
    corpus.mkdir()
    (corpus / "index.tsv").write_text("".join("\t".join(row) + "\n" for row in (header, *chosen)))
    for shard in {row[1] for row in chosen}:
        (corpus / shard).symlink_to(source / shard)

    Path("aligned/pfam").mkdir(parents=True)
    Path("aligned/pfam/1UCS_A").symlink_to(shared / "data/alignments/pfam/1UCS_A")
    rng = np.random.default_rng(0)
    write_fasta(
        Path("db.fasta"), **{chain.id: generate_family(chain.sequence, 30, rng) for chain in read_corpus(corpus)}
    )

    size = ("--steps", 2, "--chains", 3, "--labels", shared / "data/disorder")
    options = ("--data", corpus, "--alignments", "aligned", "--database", "db.fasta", "-o", "run", *size)
    run_foldline_checked("train", "features", "homologues", "geometry", "library", *options)
    # The later targets fold its predictions, and those of a network with two training steps are rejected as invalid.
    shutil.copyfile(GEOMETRY, Path("run") / GEOMETRY.name)
    later_targets = "ramachandran background decoys accuracy trrefine corrector margins fragments order-score disorder"
    run_foldline_checked("train", *later_targets.split(), *options)
    assert len(list(Path("run/alignments").glob("*.a3m"))) == 9
    assert {path.name for path in GEOMETRY.parent.glob("*.[sj]*")} < {path.name for path in Path("run").iterdir()}
    run_foldline_checked("train", "geometry", "--data", corpus, "-o", "run", "--steps", 4)
    assert [line[0] for line in Path("run/curve.tsv").read_text().splitlines() if "\tmsa\t" in line] == ["2", "4"]


@pytest.mark.parametrize(
    ("services", "unused"),
    [
        ("orchestrator search folding", "torch tmol transformers kubernetes aiohttp"),
        ("accuracy trrefine refinement disorder", "tmol transformers dbos pyhmmer"),
    ],
)
def test_service_imports_only_required_libraries(services, unused):
    imports = "".join(
        f"import foldline.pipeline.stages.{name}; " for name in services.split() if name != "orchestrator"
    )
    imports += "import foldline_services.orchestrator.service; " * ("orchestrator" in services)
    loaded = subprocess.check_output([sys.executable, "-c", f"{imports}import sys; print(*sys.modules)"], text=True)
    assert not {*unused.split()} & {*loaded.split()}
