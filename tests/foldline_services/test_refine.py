"""`foldline refine`, on the server that hosts every service."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from biotite.structure import Atom, array

from foldline.formats.traces import read_trace
from foldline.pipeline.spec import STAGES
from foldline.structure.atoms import make_backbone_atoms
from foldline.structure.backbone import CA
from foldline.structure.compare import compare_coordinates
from foldline_api.client import Client
from tests.foldline_services.servers import Server
from tests.helpers import UBIQUITIN, displace_segment, format_pdb, run_foldline, run_foldline_checked, wait_until

pytestmark = [pytest.mark.xdist_group("whole_server"), pytest.mark.usefixtures("home")]


def test_refined_model_keeps_input_numbering(whole_server, ubiquitin):
    start = displace_segment(ubiquitin.backbone, slice(22, 36))
    start[72:] += 6 * (start[72, CA] - start[71, CA]) / 3.8
    atoms = make_backbone_atoms(UBIQUITIN, start)
    atoms = atoms[~np.isin(atoms.res_id, (52, 53))]
    atoms.chain_id[:], atoms.res_id = "Q", atoms.res_id + 100
    water = Atom([0, 0, 40], chain_id="Q", res_id=301, res_name="HOH", atom_name="O", element="O", hetero=True)
    Path("start.pdb").write_text(format_pdb(atoms + array([water])))
    Path("m.a3m").write_text(f">q\n{UBIQUITIN}\n>h\n{UBIQUITIN.replace('K', 'R')}\n")
    said = run_foldline_checked(
        "refine", "start.pdb", "-o", "out", "--msa", "m.a3m", "--no-templates", "--server", whole_server.address
    ).stderr
    assert "water" in said
    assert "broken between residues 172 and 173" in said

    before, after = read_trace(Path("start.pdb")), read_trace(Path("out/model_1.pdb"))
    assert (after.chain, after.labels, after.sequence) == ("Q", before.labels, before.sequence)
    assert " CD1 ILE Q 103" in Path("out/model_1.pdb").read_text()
    assert np.linalg.norm(after.coordinates[70] - after.coordinates[69]) > 4.5
    native = np.delete(ubiquitin.backbone[:, CA], (51, 52), 0)
    assert (
        compare_coordinates(after.coordinates, native).gdt_ha > compare_coordinates(before.coordinates, native).gdt_ha
    )
    result = json.loads(Path("out/result.json").read_text())
    assert not result["refinement"]["kept_start"]
    assert (result["chain"], result["residues"][50:52]) == ("Q", ["151", "154"])
    assert result["settings"] == {"task": "refine", "engine": "tmol", "protocol": "standard", "effort": "laptop"}


def test_killed_refinement_resumes_at_same_iteration(whole_server, hairpin, home):
    home.mkdir()
    (home / "artifacts").symlink_to(whole_server.home / "artifacts")
    addresses = {f"{stage}_address": whole_server.address for stage in STAGES}

    def count_iterations():
        with closing(sqlite3.connect(home / "jobs.sqlite")) as database:
            return database.execute(
                "select count(*) from operation_outputs where output like '%proposals%'"
            ).fetchone()[0]

    with Server(home, "orchestrator", **addresses) as first, Client(first.address) as client:
        job = client.refine(
            format_pdb(make_backbone_atoms(hairpin.sequence, hairpin.backbone)).encode(), protocol="experimental"
        )
        wait_until(count_iterations)
    annealed = whole_server.get_metric("foldline_rpc_seconds_count", method="AnnealModels")
    with Server(home, "orchestrator", **addresses) as second, Client(second.address) as client:
        assert {f"model_{rank}.pdb" for rank in range(1, 6)} < set(client.wait(job).files)
    assert whole_server.get_metric("foldline_rpc_seconds_count", method="AnnealModels") == annealed > 0


def test_unrefinable_input_is_rejected_before_work(home, ubiquitin_atoms):
    second = ubiquitin_atoms.copy()
    second.chain_id[:] = "B"
    for atoms, reason in (
        (ubiquitin_atoms[ubiquitin_atoms.atom_name == "CA"], "it has CA atoms without the rest of the backbone"),
        (ubiquitin_atoms + second, "has the chains A, B; choose one with the chain option"),
    ):
        Path("bad.pdb").write_text(format_pdb(atoms))
        assert run_foldline("refine", "bad.pdb", "-o", "out").stderr.startswith(f"foldline: bad.pdb: {reason}")
    assert not home.exists()
