"""Batches, as searches with given alignments: the cheapest real jobs."""

import gzip
import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.pipeline.forecast import Forecast, estimate_stage_seconds
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.spec import JobSpec
from foldline.results.summary import SUMMARY_FILES
from foldline_api.client import AsyncClient
from foldline_services.cli.main import app
from foldline_services.cli.running import read_targets
from foldline_services.cli.status import run_command
from tests.foldline_services.servers import Server
from tests.helpers import DATA, FOLDLINE, UBIQUITIN, S

pytestmark = pytest.mark.usefixtures("home")
T = S[::-1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), "orchestrator", "search", max_upload_mb=1) as server:
        yield server


@pytest.fixture
def search(server, capsys, monkeypatch):
    """Runs the command in this process, and returns its exit status and what it printed."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run_search(*arguments):
        words = ["search", *map(str, arguments), "-o", "out", "--server", server.address]
        return run_command(lambda: app(words, standalone_mode=False)), capsys.readouterr().err

    return run_search


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def build_a3m(sequence, depth):
    return "".join(f">{number}\n{sequence}\n" for number in range(depth))


def read_records():
    return {path.parent.name: json.loads(path.read_text()) for path in Path("out").glob("*/search.json")}


def test_targets_from_files_directories_and_tables_get_distinct_directories(search):
    write_files(
        {
            "one.fasta": f">a\n{S}\n>Index.html\n{S}\n",
            "more/A.FA.gz": T,
            "more/._A.FA": "\0\5\x16",
            "more/notes.txt": "the second plate",
            "plate.csv": f"Name;Sequence\r\n../a;{S}U\r\na;{UBIQUITIN}\r\n",
        }
    )
    status, printed = search("one.fasta", "more", "plate.csv", "more/A.FA.gz")
    expected = {"a": S, "Index.html_2": S, "A_2": T, "_a": S + "C", "a_3": UBIQUITIN}
    assert status == 0
    assert {directory: record["target"]["sequence"] for directory, record in read_records().items()} == expected
    assert "not notes.txt" in printed
    assert printed.index("_a: U ") < printed.index("wrote")


@given(st.lists(st.sampled_from(["a", "A", "a_2", "A_2", "a_2_2", "ß", "ss", "..", "summary.tsv"]), min_size=1))
def test_target_directory_names_are_unique(tmp_path_factory, names):
    (path := tmp_path_factory.getbasetemp() / "names.fasta").write_text("".join(f">{name}\n{S}\n" for name in names))
    names_on_disk = [target.name.casefold() for target in read_targets([path], None).targets]
    assert len({*names_on_disk, *SUMMARY_FILES}) == len(names) + len(SUMMARY_FILES)


def test_msa_directory_is_matched_by_target_name(search):
    write_files(
        {
            "msas/t.fasta": f">sp|P1|X\n{S}\n>b\n{S}\n>B\n{T}\n>c\n{S}\n>d\n{S}\n>t\n{S}\n",
            "msas/sp|P1|X.a3m.gz": build_a3m(S, 2),
            "msas/b.a3m": build_a3m(S, 3),
            "msas/b.sto": f"# STOCKHOLM 1.0\nq {T}\nh {T}\n//\n",
            "msas/C/msa.a3m": build_a3m(S, 4),
            "msas/d.fasta": build_a3m(S, 1),
            "msas/stranger.a3m": "not read",
        }
    )
    status, printed = search("msas/t.fasta", "--msa", "msas")
    depths = {name: record["msa_depths"] for name, record in read_records().items()}
    assert (status, depths) == (0, {"sp_P1_X": [2], "b": [3], "B_2": [2], "c": [4], "d": [1], "t": [1]})
    assert "no alignment for d, t\n" in printed


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"z.csv": f"id,sequence\nz,{S}\ny,{S}?"}, "z.csv", "z.csv: row 3: y: '?' at position 31"),
        ({"more/z.txt": S}, "more", "more: the directory has no file that ends in .fasta"),
        ({"msas/b.a3m": build_a3m(S, 2)}, "--msa msas", "msas/b.a3m: the alignment is for another sequence"),
        ({"msas/z.a3m": build_a3m(S, 2)}, "--msa msas", "msas: no alignment there is named after a target"),
        ({"out/b/msa.a3m": "mine"}, "", "out/b/msa.a3m was not written by Foldline"),
        ({"out/b/.foldline-files.json": "{"}, "", "is damaged"),
    ],
)
def test_inputs_are_validated_before_first_job(search, files, arguments, message):
    write_files({"t.fasta": f">a\n{S}\n>b\n{T}\n"} | files)
    status, printed = search("t.fasta", *arguments.split())
    (line,) = printed.splitlines()
    assert (status, message in line, read_records()) == (1, True, {})


def test_finished_target_is_skipped_until_inputs_change(search):
    def list_recomputed(*arguments):
        before = read_records()
        assert search("t.fasta", "--msa", "msas", *arguments)[0] == 0
        return {name for name, record in read_records().items() if record != before.get(name)}

    write_files({"t.fasta": f">a\n{S}\n>b\n{T}\n", "msas/a.a3m": build_a3m(S, 2)})
    assert list_recomputed() == {"a", "b"}
    write_files({"t.fasta": f">b\r\n{T.lower()}\r\n>c\r\n{S}\r\n>a\r\n{S}*\r\n"})
    assert list_recomputed() == {"c"}
    write_files({"t.fasta": f">a\n{S}\n>b\n{T}A\n"})
    assert list_recomputed("--overwrite") == {"b"}
    write_files({"msas/a.a3m": build_a3m(S, 3)})
    assert list_recomputed() == {"a"}
    Path("out/b/msa.a3m").unlink()
    assert list_recomputed() == {"b"}
    Path("out/a/.foldline-search.json").unlink()  # as the last release left it
    assert list_recomputed() == {"a"}
    assert list_recomputed() == set()
    assert list_recomputed("--template", DATA / "ubiquitin_model.pdb") == {"a", "b"}


def test_failed_target_does_not_stop_others_and_is_retried(search, monkeypatch):
    write_files(
        {"t.fasta": f">large\n{UBIQUITIN}\n>blocked\n{S}\n>good\n{T}\n", "large.a3m": build_a3m(UBIQUITIN, 15_000)}
    )
    fetch = AsyncClient.fetch

    def fetch_after_user_writes(client, job, name):
        write_files({"out/blocked/search.json": "{}"})
        return fetch(client, job, name)

    monkeypatch.setattr(AsyncClient, "fetch", fetch_after_user_writes)
    status, printed = search("t.fasta", "--msa", "large.a3m")
    assert (status, printed.splitlines()[-1]) == (1, "foldline: 2 of 3 targets failed")
    assert "large: the upload is larger than the limit" in printed
    assert "blocked: out/blocked/search.json was not written by Foldline" in printed
    assert (read_records()["blocked"], read_records()["good"]["target"]["sequence"]) == ({}, T)

    monkeypatch.setattr(AsyncClient, "fetch", fetch)
    Path("out/blocked/search.json").unlink()
    status, printed = search("t.fasta")
    assert (status, "good: skipped" in printed, len(read_records())) == (0, True, 3)


def test_stdin_input_shows_progress_on_terminal(server):
    controller, terminal_end = pty.openpty()
    command, shown = [FOLDLINE, "search", "-", "-o", "out", "--server", server.address], b""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=terminal_end, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal_end)
        process.stdin.write(gzip.compress(f"id,sequence\na,{S}\nb,{T}\n".encode()))
        process.stdin.close()
        with os.fdopen(controller, "rb", buffering=0) as terminal, suppress(OSError):
            while more := terminal.read(4096):
                shown += more
    assert (process.returncode, sorted(read_records())) == (0, ["a", "b"])
    assert re.search(rb"\x1b\[[^\n]*2/2[^\n]*about \d+ s left", shown)


def test_forecast_adapts_to_measured_speed():
    spec = JobSpec(target={"name": "t", "sequence": S * 5}, predict={})
    costs, forecast, now = estimate_stage_seconds(spec), Forecast(0), 0
    forecast.add_jobs(dict.fromkeys(range(20), spec))
    assert forecast.estimate_remaining_seconds(0) == pytest.approx(20 * sum(costs.values()))
    for number in range(5):  # on a machine that is three times as slow
        now += 3 * sum(costs.values())
        forecast.update_job(number, JobProgress(finished_stages=[{"stage": stage} for stage in costs]), now)
        forecast.remove_job(number)
    assert forecast.estimate_remaining_seconds(now) == pytest.approx(3 * now, rel=0.1)
    assert forecast.estimate_remaining_seconds(now + 60) == pytest.approx(forecast.estimate_remaining_seconds(now) - 60)
    assert forecast.estimate_remaining_seconds(100 * now) > 3 * now
