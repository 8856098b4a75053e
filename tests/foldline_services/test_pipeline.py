"""Whole jobs, on one server that hosts every service."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from foldline.errors import InputError
from foldline.folding.torsions import build_backbone
from foldline.pipeline.spec import STAGES
from foldline.structure.atoms import make_atoms, make_backbone_atoms
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.common_pb2 import StructureFile, Target
from tests.foldline_services.servers import Server, wait_for_job
from tests.helpers import DATA, UBIQUITIN, S, build_trefoil, format_pdb, run_foldline, run_foldline_checked, wait_until

MODEL = DATA / "ubiquitin_model.pdb"


pytestmark = pytest.mark.xdist_group("whole_server")


@pytest.fixture
def server(whole_server):
    return whole_server


@pytest.fixture
def client(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(server.address) as client:
        yield client


def submit_prediction(client, sequence, **task):
    return client.submit(
        api.JobSpec(target=Target(sequence=sequence), predict=api.PredictTask(**task), no_templates=True)
    )


def wait_for_result(client, job):
    job = wait_for_job(client, job)
    assert job.state == api.JOB_STATE_SUCCEEDED, job.error
    return json.loads(client.fetch(job, "result.json"))


def run_accuracy(server, *arguments):
    return json.loads(run_foldline_checked("accuracy", *arguments, "--json", "--server", server.address).stdout)


def test_prediction_is_recorded_in_wall_clock_histogram(server, client):
    job = submit_prediction(client, "NLYIQWLKDGGPSSGRPPPS", preset="PRESET_FAST")
    assert client.fetch(wait_for_job(client, job), "model_1.pdb").count(b" CA ") == 20
    assert server.get_metric("foldline_wall_clock_seconds_bucket", preset="fast", le="10800.0") >= 1


def test_lost_artifact_is_recomputed_on_resume(server):
    """A second orchestrator is killed after trRefine, whose restraints are then deleted."""
    home = server.home / "second"
    home.mkdir()
    (home / "artifacts").symlink_to(server.home / "artifacts")
    addresses = {f"{stage}_address": server.address for stage in STAGES}

    def find_trrefine_step():
        with closing(sqlite3.connect(home / "jobs.sqlite")) as database:
            query = "select output from operation_outputs where output like '%\"trrefine\":%'"
            return database.execute(query).fetchone()

    with Server(home, "orchestrator", **addresses) as first, Client(first.address) as client:
        job = submit_prediction(client, S)
        lost = json.loads(wait_until(find_trrefine_step)[0])["response"]["restraints"]["sha256"]
    next(home.glob(f"artifacts/*/{lost}")).unlink()
    with Server(home, "orchestrator", **addresses) as second, Client(second.address) as client:
        result = wait_for_result(client, job)
        assert client.get(job.id).files["restraints.npz"].sha256 == lost
        assert client.fetch(client.get(job.id), "restraints.npz")

    assert result["settings"]["preset"] == "standard"
    # Without templates there is one first prediction, folded once.
    assert [backbone["prediction"] for backbone in result["backbones"]] == ["msa"] * 20 + ["trrefine"] * 20
    origins = [model["origin"] for model in result["models"]]
    assert {origin["prediction"] for origin in origins} == {"trrefine"}
    assert [origin["cluster"] for origin in origins] == [1, 2, 3, 4, 5]


def test_long_linker_has_low_confidence_and_violations_are_reported(client):
    result = wait_for_result(client, submit_prediction(client, S + "Q" * 40 + "G" * 25 + S, preset=api.PRESET_FAST))
    (model,) = result["models"]
    assert np.mean(model["plddt"][72:93]) < 50
    assert np.mean(model["plddt"][72:93]) < np.mean(model["plddt"][3:27]) - 10
    assert any(first <= 72 and last >= 93 for first, last in result["disorder"]["regions"])
    assert all(any(fault in warning for warning in result["warnings"]) for fault in model["faults"])


def test_job_exceeding_memory_fails_and_next_job_runs(server, client):
    def run_geometry(sequence):
        return wait_for_job(client, client.submit(api.JobSpec(target=Target(sequence=sequence), geometry={})))

    (limit := server.home / "memory.max").write_text("2000000000\n")
    try:
        assert re.match(r"geometry failed: 1,200 residues need .* enough for about \d+", run_geometry(S * 40).error)
        assert run_geometry(S).state == api.JOB_STATE_SUCCEEDED
    finally:
        limit.unlink()


def test_accuracy_scores_external_models_in_order(server, client, ubiquitin_atoms):
    swollen, gapped = ubiquitin_atoms.copy(), ubiquitin_atoms[~np.isin(ubiquitin_atoms.res_id, range(30, 37))]
    swollen.coord[swollen.res_id > 40] += 5
    gapped.res_id += 100
    for name, atoms in {"no b-factors": ubiquitin_atoms, "gapped": gapped, "swollen": swollen}.items():
        Path(name).write_text(format_pdb(atoms))
    good, partial, bad, same = records = run_accuracy(server, MODEL, "gapped", "swollen", "no b-factors", "-o", "out")
    assert [record["model"] for record in records] == [str(MODEL), "gapped", "swollen", "no b-factors"]
    assert same | {"model": str(MODEL)} == good
    assert good["lddt"] == pytest.approx(np.mean(good["per_residue"]), abs=1e-3)
    assert good["lddt"] > max(0.75, bad["lddt"] + 0.15)
    assert (good["faults"], bad["faults"][0]) == ([], "the chain is broken in 1 place")
    assert partial["residues"][28:30] == ["A:129", "A:137"]
    assert partial["lddt"] == pytest.approx(good["lddt"], abs=0.1)
    with np.load("out/accuracy_2.npz") as arrays:
        assert (arrays["estogram"].shape, arrays["mask"].shape) == ((69, 69, 15), (69, 69))
        np.testing.assert_allclose(arrays["lddt"], partial["per_residue"], atol=1e-4)

    Path("m.a3m").write_text(f">q\nGS{UBIQUITIN}\n>h\n--{UBIQUITIN.replace('K', 'R')}\n")
    (placed,) = run_accuracy(server, "gapped", "--msa", "m.a3m", "--coarse")
    assert placed["residues"] == partial["residues"]
    assert placed["lddt"] == pytest.approx(good["lddt"], abs=0.1)


def test_knotted_trace_has_violation(server, client):
    ca = build_trefoil()
    Path("knot").write_text(format_pdb(make_atoms("A" * len(ca), np.arange(len(ca)), np.full(len(ca), "CA"), ca)))
    (record,) = run_accuracy(server, "knot")
    assert "the chain is knotted" in record["faults"]
    assert record["lddt"] < 0.5


def test_multi_chain_file_requires_chain_option(server, client):
    first = make_backbone_atoms(S[:20], build_backbone(np.tile([-1.05, -0.8, np.pi], (20, 1))))
    second = first.copy()
    second.chain_id[:], second.coord = "B", first.coord + 15
    Path("two").write_text(format_pdb(first + second))
    assert (
        run_foldline("accuracy", "two").stderr
        == "foldline: two: has the chains A, B; choose one with the chain option\n"
    )
    assert run_accuracy(server, "two", "--chain", "B")[0]["residues"] == [f"B:{number}" for number in range(1, 21)]

    spec = api.JobSpec(
        accuracy=api.AccuracyTask(models=[StructureFile(content=client.upload(Path("two").read_bytes()))])
    )
    with pytest.raises(InputError, match=r"accuracy\.models\[0\]: has the chains A, B"):
        client.submit(spec)
    spec.accuracy.chain = "A"
    assert wait_for_job(client, client.submit(spec)).spec.target.sequence == S[:20]
