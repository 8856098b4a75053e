import gzip
import json
import os
from pathlib import Path

import numpy as np
import pytest

from foldline.errors import InputError
from foldline.formats.a3m import parse_a3m
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.common_pb2 import StructureFile, Target
from tests.foldline.search.test_colabfold import UNIREF, build_archive
from tests.foldline_services.servers import Server, wait_for_job
from tests.helpers import DATA, TAIL, UBIQUITIN, S, generate_family, run_foldline, run_foldline_checked, write_fasta

MODEL = DATA / "ubiquitin_model.pdb"
pytestmark = pytest.mark.usefixtures("home")


def run_search(client, sequence, **task):
    job = wait_for_job(
        client, client.submit(api.JobSpec(target=Target(sequence=sequence), search=api.SearchTask(**task)))
    )
    return job, json.loads(client.fetch(job, "search.json")) if job.files else None


def test_built_database_is_searched_by_command(family_fasta):
    Path("seqs.fa.gz").write_bytes(gzip.compress(family_fasta.read_bytes()))
    Path("t.fasta").write_text(f">u\n{UBIQUITIN}\n>s\n{TAIL}\n")
    assert (
        "380 sequences, 1 template chains"
        in run_foldline_checked("database", "build", "seqs.fa.gz", MODEL, "-o", "my:db").stderr
    )
    run_foldline_checked("search", "t.fasta", "-o", "out", "--database", "my:db")

    with_hits, nothing = (json.loads(Path("out", name, "search.json").read_text()) for name in "us")
    depths = [len(parse_a3m(Path("out/u", msa["file"]).read_text()).rows) for msa in with_hits["msas"]]
    assert depths == with_hits["msa_depths"]
    assert depths[:-1] == sorted(depths[:-1], reverse=True)
    assert "E-value 0.1" not in with_hits["msas"][0]["source"]
    assert (depths[0] > 70, with_hits["databases"]) == (True, ["my:db"])
    assert ("ubiquitin_model", 1) in [(hit["name"], hit["identity"]) for hit in with_hits["templates"]]
    assert (nothing["msa_depths"], nothing["templates"]) == ([1], [])
    assert [note.split(" was ")[0] for note in nothing["notes"]] == ["No homologue", "No template"]

    # A later search with fewer MSAs leaves none of the earlier ones.
    run_foldline_checked("search", "t.fasta", "-o", "out", "--database", write_fasta(Path("one.fasta"), a=[UBIQUITIN]))
    assert [path.name for path in Path("out/u").glob("*.a3m")] == ["msa.a3m"]


def test_empty_template_database_is_not_an_error(search_programs):
    Path("s.fasta").write_text(TAIL)
    for part in ("a3m", "hhm", "cs219", "pdb"):
        for suffix in ("ffdata", "ffindex"):
            Path(f"pdb100_{part}.{suffix}").touch()
    run_foldline_checked("search", "s.fasta", "-o", "out", "--database", "pdb100")
    result = json.loads(Path("out/s/search.json").read_text())
    assert result["templates"] == []
    assert result["notes"][-1].startswith("No template was found by sequence in pdb100 or ")


def test_search_is_cached_until_database_changes(tmp_path, home):
    rng = np.random.default_rng(0)
    database = write_fasta(tmp_path / "db.fasta", kin=generate_family(UBIQUITIN, 5, rng))
    with Server(home, "search", "orchestrator", databases=database) as server, Client(server.address) as client:
        job, first = run_search(client, UBIQUITIN)
        (entry,) = (home / "searches").iterdir()
        written = entry.stat().st_mtime_ns
        assert run_search(client, UBIQUITIN)[1]["msas"] == first["msas"]
        assert entry.stat().st_mtime_ns == written

        next(home.glob(f"artifacts/*/{job.files['msa.a3m'].sha256}")).unlink()
        assert client.fetch(run_search(client, UBIQUITIN)[0], "msa.a3m").count(b">") == 6

        write_fasta(database, kin=generate_family(UBIQUITIN, 9, rng))
        assert run_search(client, UBIQUITIN)[1]["msa_depths"][0] == 10

        _, with_msa = run_search(client, UBIQUITIN, msas=[client.upload(f">q\n{UBIQUITIN}\n".encode())])
        assert (with_msa["msa_depths"], with_msa["databases"]) == ([1], [])
        assert "was not searched" in with_msa["notes"][0]

        unrelated, _ = run_search(
            client, S, templates=[StructureFile(name="u.pdb", content=client.upload(MODEL.read_bytes()))]
        )
        assert unrelated.warnings[0].startswith("Template u.pdb ")
        with pytest.raises(InputError, match=r"search\.templates\[0\]: "):
            run_search(client, S, templates=[StructureFile(content=client.upload(b"no structure"))])


def test_failed_program_fails_stage_and_is_not_cached(hhsuite_directory, fake_program, home):
    fake_program("hhblits", '[ "$1" = -h ] || { echo "disk full" >&2; exit 1; }')
    with (
        Server(home, "search", "orchestrator", databases=hhsuite_directory) as server,
        Client(server.address) as client,
    ):
        job, _ = run_search(client, UBIQUITIN)
    assert (job.state, job.error) == (api.JOB_STATE_FAILED, "search failed: hhblits exited with 1: disk full")
    assert not job.finished_stages
    assert not list(home.glob("searches/*"))


def test_server_exits_if_search_program_cannot_run(hhsuite_directory, fake_program):
    fake_program("hhblits", "kill -ILL $$")
    result = run_foldline(
        "serve", "search", "--database", hhsuite_directory, "--listen", f"unix:/tmp/foldline-{os.getpid()}"
    )
    assert result.returncode == 1
    assert result.stderr.startswith("foldline: hhblits was ended by SIGILL")


def test_msa_server_is_queried_when_configured(httpserver):
    httpserver.expect_request("/ticket/msa").respond_with_json({"status": "COMPLETE", "id": "a"})
    httpserver.expect_request("/result/download/a").respond_with_data(
        build_archive({"uniref.a3m": UNIREF.replace(S[:10] + "gg", "A" * 10)})
    )
    Path("s.fasta").write_text(S)
    run_foldline_checked("search", "s.fasta", "-o", "out", "--msa-server", httpserver.url_for("/"))
    result = json.loads(Path("out/s/search.json").read_text())
    assert (result["msa_depths"], result["databases"]) == ([2], [f"localhost:{httpserver.port}"])
