"""The Python API, and its agreement with the command and with servers."""

import _thread
import asyncio
import csv
import doctest
import json
import re
import shutil
import signal
import threading
from copy import replace
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import psutil
import pytest
from nbclient import NotebookClient

import foldline
from foldline import api
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.restraints import write_restraints
from foldline.pipeline import operations as ops
from foldline.pipeline.concurrency import run_blocking
from foldline.pipeline.job import PipelineJob
from foldline.pipeline.local import LocalRunner, close_stages
from foldline.pipeline.presets import PRESET_PLANS
from foldline.pipeline.progress import StageTracker
from foldline.pipeline.ranking import RestraintSet
from foldline.pipeline.refinement import refine_domains
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.spec import STAGES, JobSpec, RefinementOptions
from foldline.structure.backbone import CA
from foldline.structure.compare import compare_coordinates
from foldline_api.client import Client
from tests.foldline_services.servers import Server, get_command_line
from tests.helpers import DATA, EXAMPLE, UBIQUITIN, S, displace_segment, run_in_process, wait_until

pytestmark = pytest.mark.xdist_group("whole_server")
PEPTIDE = "GSEELLKKAEELLKGS"


@pytest.fixture(scope="module", autouse=True)
def module_home(tmp_path_factory):
    """One home, so that the stages are loaded once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOLDLINE_HOME", str(home := tmp_path_factory.mktemp("home")))
        patch.setenv("FOLDLINE_RELAX_WORKERS", "1")
        yield home
    close_stages()


@pytest.fixture(autouse=True)
def _work_in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_docstring_and_manual_examples_run():
    runner, examples = doctest.DocTestRunner(), doctest.DocTestFinder().find(api, globs={"foldline": foldline})
    for example in sorted(examples, key=lambda example: example.lineno or 0):
        runner.run(example)
    assert (runner.failures, sum(bool(example.examples) for example in examples)) == (0, len(foldline.__all__))
    exec(re.search(r"```python\n(.*?)```", (EXAMPLE.parents[1] / "docs/python.md").read_text(), re.S)[1], {})


@pytest.fixture(scope="module")
def separate_orchestrator(whole_server, tmp_path_factory):
    ((home := tmp_path_factory.mktemp("orchestrator")) / "artifacts").symlink_to(whole_server.home / "artifacts")
    addresses = {f"{stage}_address": whole_server.address for stage in STAGES}
    with Server(home, "orchestrator", program=whole_server.program, **addresses) as server:
        yield server


@pytest.mark.parametrize("preset", PRESET_PLANS)
def test_api_command_and_servers_give_identical_models(separate_orchestrator, monkeypatch, preset):
    monkeypatch.setitem(PRESET_PLANS, "paper", replace(PRESET_PLANS["paper"], backbone_count=6))  # as the server's
    with Client(separate_orchestrator.address) as client:
        job = client.predict(PEPTIDE, name="t", preset=preset, seed=5, no_templates=True)
        result = foldline.predict_structure(PEPTIDE, name="t", preset=preset, seed=5, no_templates=True)
        client.download(client.wait(job), "server")
    Path("t.fasta").write_text(PEPTIDE)
    assert (
        run_in_process(
            "predict", "t.fasta", "-o", "command", "--preset", preset, "--seed", 5, "--no-templates"
        ).returncode
        == 0
    )
    expected = {name: content for name, content in result.files.items() if name not in ("result.json", "report.html")}
    for other in map(foldline.load_result, ("server", "command/t")):
        assert {name: other.files[name] for name in expected} == expected
        assert (other.backbones, other.refinement) == (result.backbones, result.refinement)
    assert len(result.models) == PRESET_PLANS[preset].model_count
    if preset == "paper":
        assert [backbone.prediction for backbone in result.backbones] == ["msa"] * 6 + ["trrefine"] * 6
        assert [model.origin.stage for model in result.models[1:]] == ["relax"] * 4
        assert "relax" not in result.stage_seconds  # it is part of each round
        assert result.refinement.domains[0].start_plddt > 0


def test_sequence_folds_to_its_experimental_structure(shared):
    directory = shared / "data/casp/restraints/1guuA"
    result = foldline.predict_structure(directory / "sequence.fasta", preset="fast", no_templates=True)
    scores = foldline.compare_structures(result.models[0].structure, directory / "native.pdb.gz")
    assert (scores.gdt_ts > 75, scores.rmsd < 2.5, result.templates) == (True, True, ())
    assert result.models[0].mean_plddt / 100 == pytest.approx(scores.lddt, abs=0.15)


def test_range_of_a_design_keeps_numbering_replacements_and_reference(ubiquitin_atoms):
    sequence = f"{UBIQUITIN[:27]}X{UBIQUITIN[28:]}"
    Path("designs.fasta").write_text(f">d1 score=0.9\n{sequence}\n>broken\n{S}?\n")
    reference = ("--reference", DATA / "ubiquitin_model.pdb")
    options = ("--preset", "fast", "--residues", "21-40", "--skip-invalid", *reference)
    assert run_in_process("predict", "designs.fasta", "-o", "out", *options).returncode == 1
    result, numbers = foldline.load_result("out/d1"), list(range(21, 41))
    (model,) = result.models
    assert model.structure.res_id[model.structure.atom_name == "CA"].tolist() == numbers
    assert json.loads(result.files["model_1.confidence.json"])["residueNumber"] == numbers
    assert [int(line.split(b"\t")[1]) for line in result.files["disorder.tsv"].splitlines()[1:]] == numbers
    assert all(first >= 21 for first, _ in result.disorder.regions)
    assert re.search(r"(?m)^2[1-9] +[23]\d ", run_in_process("export", "rr", "out/d1").stdout)
    assert result.notices[0].kind == "replaced_residue"
    assert b"X (unknown) at position 28" in result.files["report.html"]

    expected = foldline.compare_structures(model, ubiquitin_atoms)
    assert (model.reference_rmsd, result.templates) == (pytest.approx(expected.rmsd, abs=0.01), ())
    done, failed = csv.DictReader(Path("out/summary.tsv").read_text().splitlines(), delimiter="\t")
    assert (done["header"], done["source_file"], done["replaced_residues"]) == ("d1 score=0.9", "designs.fasta", "X28A")
    assert float(done["reference_tm_score"]) == pytest.approx(expected.tm_score, abs=1e-3)
    assert (failed["target"], failed["status"]) == ("broken", "failed")


def test_displaced_domain_is_refined(ubiquitin):
    async def refine_displaced_model():
        spec = JobSpec(target=Target("u", UBIQUITIN), engine="tmol", predict={"preset": "paper"})
        executor = await LocalRunner(PipelineSettings.from_environment()).create_executor(spec)
        job, stage = PipelineJob("", spec, executor, StageTracker(None)), executor.stages["folding"]
        source = RestraintSet("msa", executor.store.write_artifact(write_restraints(ubiquitin.geometry)))
        peers = await job.fold_backbones([source], 5)
        model = replace(peers[0], backbone=ops.FoldBackboneResponse(model=stage.write_backbone(start, UBIQUITIN)))
        (model,) = await job.score_models([model], source)
        refined, summary = await refine_domains(job, model, source, peers, RefinementOptions())
        return refined.stage, summary.domains, stage.read_backbone(refined.artifact, UBIQUITIN)

    start = displace_segment(ubiquitin.backbone, slice(22, 36))
    stage_name, (domain,), backbone = run_blocking(refine_displaced_model())
    assert (stage_name, domain.refined, domain.stretches) == ("refinement", True, ((1, 76),))
    before, after = (compare_coordinates(model[:, CA], ubiquitin.backbone[:, CA]).gdt_ha for model in (start, backbone))
    assert after > before + 3


def test_arrays_are_scored_inside_a_running_event_loop(ubiquitin_atoms, capfd):
    async def score_in_coroutine():
        return foldline.score_models([ubiquitin_atoms[ubiquitin_atoms.res_id <= 18]], estograms=True)

    (score,) = asyncio.run(score_in_coroutine())
    assert (score.estogram.shape, score.residues[0]) == ((18, 18, 15), "A:1")
    np.testing.assert_allclose(score.per_residue.mean(), score.lddt, atol=1e-3)
    assert capfd.readouterr() == ("", "model: search\nmodel: geometry\nmodel: accuracy\n")


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (f"{S}?", {}, "'\\?' at position 31"),
        ("absent.fasta", {}, "absent.fasta: No such file"),
        (f">a\n{S}\n>b\n{S}\n", {}, "expected one sequence, got 2"),
        (7, {}, "expected a path or a biotite structure"),
        (S, {"preset": "quick"}, "preset: expected 'fast'"),
        (S, {"workers": 0}, "^workers: "),
        (S, {"no_templates": True, "templates": DATA / "ubiquitin_model.pdb"}, "cannot be combined"),
    ],
)
def test_bad_argument_raises_input_error(target, options, message):
    with pytest.raises(InputError, match=message):
        foldline.predict_structure(target, **options)


def test_interrupt_stops_the_call_and_keeps_finished_steps(module_home, request):
    def interrupt_after_folding_starts():
        wait_until(lambda: len(list(module_home.glob("cache/steps/[!.]*"))) > 4)
        _thread.interrupt_main()

    shutil.rmtree(module_home / "cache/steps", ignore_errors=True)
    # A shell starts a background job with SIGINT ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    threading.Thread(target=interrupt_after_folding_starts, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        foldline.predict_structure(S, preset="paper", no_templates=True)
    assert 4 < len(list(module_home.glob("cache/steps/[!.]*"))) < 90
    assert not list(module_home.glob("cache/leases/*"))
    close_stages()
    assert not [child for child in psutil.Process().children() if "relax_worker" in get_command_line(child)]


def test_example_notebook_runs():
    notebook = nbformat.read(EXAMPLE.with_name("predict.ipynb"), as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("$3Dmol.createViewer" in output.get("data", {}).get("text/html", "") for output in outputs)
    progress = "".join(output.text for output in outputs if output.get("name") == "stderr")
    assert "ubiquitin: folding" in progress
    assert re.fullmatch(r"(\r(\w+(\.pdb)?: \w+)? *)*", progress)
