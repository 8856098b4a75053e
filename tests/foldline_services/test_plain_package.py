"""The client's manual and the commands, where nothing can be imported but what plain `foldline` installs."""

import csv
import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers import S

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.usefixtures("home"), pytest.mark.xdist_group("whole_server")]

_COMMANDS = """
from foldline_services.cli.main import app, run_command

print([run_command(lambda: app([*line.split(), "--server", ADDRESS], standalone_mode=False)) for line in {!r}])
"""


def list_dependencies(requirements):
    needed = [
        requirement
        for requirement in map(Requirement, requirements)
        if not requirement.marker or requirement.marker.evaluate({"extra": ""})
    ]
    return {
        name
        for requirement in needed
        for name in (canonicalize_name(requirement.name), *list_dependencies(requires(requirement.name) or ()))
    }


@pytest.fixture(scope="module")
def plain_python(whole_server):
    plain = list_dependencies(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    absent = [
        module
        for module, owners in packages_distributions().items()
        if not {*map(canonicalize_name, owners)} & {"foldline", *plain}
    ]
    assert {"torch", "scipy", "biotite", "dbos"} < set(absent)

    def run_program(program):
        start = f"import sys; sys.modules.update(dict.fromkeys({absent})); ADDRESS = {whole_server.address!r}\n"
        result = subprocess.run([sys.executable, "-c", start + program], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1]), result.stderr

    return run_program


def test_client_manual_examples_run(plain_python):
    examples = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S))
    report = "print(json.dumps([pdb.decode(), lddt, [table.count(b'\\n') for table in tables]]))"
    (pdb, lddt, lines), _ = plain_python(examples.replace('"127.0.0.1:50051"', "ADDRESS") + report)
    assert (pdb.count(" CA "), lines) == (20, [21, 22])
    assert pdb == Path("trp-cage/model_1.pdb").read_text()
    assert lddt[0] == pytest.approx(lddt[1], abs=0.2)


def test_every_command_runs_against_server(plain_python, whole_server):
    short = S[:16]
    Path("t.csv").write_text(f"id,sequence\nfirst,{short}\nlong,{S * 40}\nsecond,{short}\n")
    Path("s.fasta").write_text(short)
    commands = [
        "predict t.csv -o out --preset fast",
        "search s.fasta -o one --msa out/first/msa.a3m --template out/first/model_1.cif",
        "geometry s.fasta -o one",
        "fold one/s/restraints.npz s.fasta -o one/s --no-relax",
        "accuracy one/s/model_1.pdb --coarse -o one/scores",
        "refine one/s/model_1.pdb -o one/refined",
        "disorder s.fasta --method fast",
        "disorder --structures one/s/model_1.pdb out/first/model_1.cif --method consensus",
        "jobs list",
    ]
    (limit := whole_server.home / "memory.max").write_text("2000000000\n")
    try:
        statuses, printed = plain_python(_COMMANDS.format(commands))
    finally:
        limit.unlink()
    assert statuses == [1] + [0] * (len(commands) - 1), printed
    assert re.search(r"(?m)^\[\d/3\] first: relax, about \d+ (s|min) left$", printed)
    assert "foldline: 1 of 3 targets failed" in printed

    first, long, second = csv.DictReader(Path("out/summary.tsv").read_text().splitlines(), delimiter="\t")
    assert [row["status"] for row in (first, long, second)] == ["done", "failed", "done"]
    assert long["error"].startswith("geometry failed: 1,200 residues")
    assert "second/report.html" in Path("out/index.html").read_text()
    atoms = [re.findall("(?m)^ATOM.*", Path("out", name, "model_1.pdb").read_text()) for name in ("first", "second")]
    assert atoms[0] == atoms[1] != []
    assert json.loads(Path("out/second/result.json").read_text())["target"]["name"] == "second"
    assert Path("out/second/disorder.tsv").read_text().splitlines()[1].startswith("second\t")
