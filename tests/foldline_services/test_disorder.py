import json
import re
from pathlib import Path

import numpy as np
import pytest
from biotite.structure import stack

from foldline.errors import InputError
from foldline.folding.torsions import build_backbone
from foldline.structure.atoms import make_backbone_atoms
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from tests.foldline_services.servers import wait_for_job
from tests.helpers import DATA, TAIL, UBIQUITIN, format_pdb, generate_sequence, run_foldline, run_foldline_checked

pytestmark = [pytest.mark.usefixtures("home"), pytest.mark.xdist_group("whole_server")]


@pytest.fixture
def disorder(whole_server):
    return lambda *arguments: run_foldline_checked("disorder", *arguments, "--server", whole_server.address).stdout


def parse_rows(table):
    return [line.split("\t") for line in table.splitlines()[1:]]


def test_default_method_is_learned(disorder):
    Path("t.fasta").write_text(f">sp|P1|A words\n{UBIQUITIN}{TAIL}\n>peptide\nMXK\n")
    table = parse_rows(disorder("t.fasta"))
    assert [row[:3] for row in table[-3:]] == [["peptide", "1", "M"], ["peptide", "2", "X"], ["peptide", "3", "K"]]
    assert (table[30][0], table[30][4], table[110][4]) == ("sp|P1|A", "0", "1")


def test_fast_method_streams_large_file_and_reports_invalid_records():
    rng = np.random.default_rng(0)
    long = generate_sequence(40_000, rng)
    records = [f">p{n}\n{long[n:]}\n" for n in range(27)]
    Path("t.fasta").write_text("".join([">stop\nMK*K\n", *records, f">long\n{long}A\n"]))
    result = run_foldline("disorder", "t.fasta", "--method", "fast", "-o", "new/out.tsv")
    assert result.returncode == 1
    is_progress_or_annotation = re.compile(r"\[\d+\] |p\d+: ").match
    stop, too_long, omitted, summary = (
        line for line in result.stderr.splitlines() if not is_progress_or_annotation(line)
    )
    assert "signal peptides and transmembrane helices" in omitted
    assert ("stop: '*'" in stop, "long: 40,001" in too_long, "2 of the records" in summary) == (True,) * 3
    table = parse_rows(Path("new/out.tsv").read_text())
    assert [row[0] for row in table if row[1] in ("1", "position")] == [f"p{n}" for n in range(27)]
    assert len(table) == 27 * 40_000 - sum(range(27))


def test_energy_method_calls_tail_disordered(disorder):
    Path("t.fasta").write_text(f"{UBIQUITIN[:40]}X{UBIQUITIN[41:]}{TAIL[:20]}")
    table = parse_rows(disorder("t.fasta", "--method", "energy", "--models", 3, "--format", "rosetta"))
    assert table[40][:3] == ["41", "", "X"]
    assert (table[25][4], table[88][4]) == ("O", "D")
    raw = np.array([float(row[7]) for row in table])
    assert raw[:70].mean() < raw[80:].mean() - 0.5


def test_consensus_method_builds_models_from_sequence(disorder):
    Path("t.fasta").write_text(TAIL[:30])
    assert disorder("t.fasta", "--method", "consensus", "--models", 6, "--format", "casp").count(" D ") > 10


def test_consensus_method_labels_ensemble(disorder, ubiquitin_atoms):
    moved = ubiquitin_atoms.copy()
    moved.coord[moved.res_id > 70] += 5
    Path("nmr.pdb").write_text(format_pdb(stack([ubiquitin_atoms, moved])))
    table = parse_rows(disorder("--structures", "nmr.pdb", DATA / "ubiquitin_model.pdb", "--method", "consensus"))
    assert [int(row[1]) for row in table if row[4] == "1"] == list(range(71, 77))
    assert float(table[-1][3]) == pytest.approx(5 * 3**0.5 * 2**0.5 / 3, abs=0.01)


def test_trajectory_reports_unfolding_event(disorder, ubiquitin):
    extended = build_backbone(np.tile([-1.3, 2.5, np.pi], (76, 1)))
    folded, unfolded = (make_backbone_atoms(UBIQUITIN, backbone) for backbone in (ubiquitin.backbone, extended))
    Path("md.pdb").write_text(format_pdb(stack([folded] * 25 + [unfolded] * 25)))
    table = parse_rows(disorder("--structures", "md.pdb", "--events", "events.tsv"))
    assert [row[0] for row in table[::76]] == [f"md.pdb:{n}" for n in range(1, 51)]
    assert Path("events.tsv").read_text() == "Frame\tEvent\n25\tunfolding\n"


def test_client_gets_regions_and_validation_errors(whole_server):
    with Client(whole_server.address) as client:
        spec = api.JobSpec(target={"name": "t", "sequence": UBIQUITIN + TAIL}, disorder={})
        job = wait_for_job(client, client.submit(spec))
        assert set(job.files) == {"disorder.tsv", "disorder.json"}
        summary = json.loads(client.fetch(job, "disorder.json"))
        assert (summary["method"], summary["targets"][0]["regions"][-1][1]) == ("learned", len(UBIQUITIN + TAIL))
        for task, message in (
            ({"method": "DISORDER_METHOD_ENERGY", "models": 1001}, "limit of 1,000"),
            ({"events": True}, "need the method energy"),
            ({"method": 9}, "disorder.method: expected"),
            ({"fasta": client.upload(b">a\nMK\n")}, "in place of the target's"),
        ):
            with pytest.raises(InputError, match=message):
                client.submit(api.JobSpec(target=spec.target, disorder=task))
        with pytest.raises(InputError, match="limit of 50,000 residues a job"):
            client.submit(api.JobSpec(disorder={"fasta": client.upload((">a\n" + "K" * 30_000 + "\n").encode() * 2)}))
