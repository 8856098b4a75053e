import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from foldline import weights
from foldline.allatom.engine import check_engine, is_installed
from foldline.errors import SetupError
from foldline.nn.esm_files import FILES, download_esm_files, locate_esm
from foldline_services.cli import doctor
from tests.foldline_services.servers import Server
from tests.helpers import EXAMPLE, run_foldline

pytestmark = pytest.mark.usefixtures("home")
without_pyrosetta = pytest.mark.skipif(is_installed("pyrosetta"), reason="PyRosetta is installed")

# The command as the plain package has it.
_PLAIN = """
import sys
sys.modules.update(dict.fromkeys("dbos torch tmol numba scipy biotite huggingface_hub safetensors pyhmmer".split()))
from foldline_services.cli.commands.doctor import app
from foldline_services.cli.status import run_command
sys.exit(run_command(lambda: app(standalone_mode=False)))
"""


def run_plain_package(*arguments):
    return subprocess.run([sys.executable, "-c", _PLAIN, *arguments], capture_output=True, text=True, timeout=120)


def read_verdicts(capsys):
    return {topic: verdict for verdict, topic, *_ in map(str.split, capsys.readouterr().out.splitlines())}


def exclude_topics(checks, *topics):
    return [check for check in checks if check[0] not in topics]


def test_optional_components_are_reported_as_notes(capsys, monkeypatch, home):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "cache")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    doctor.run_checks(exclude_topics(doctor.list_machine_checks(None, "tmol"), "memory", "engine"))
    verdicts_by_topic = read_verdicts(capsys)
    assert verdicts_by_topic.items() >= {"weights": "ok", "device": "ok", "ESM-2": "note"}.items()
    assert verdicts_by_topic["programs"] == verdicts_by_topic["databases"] == "note"
    assert not list(home.parent.iterdir())


@without_pyrosetta
def test_all_failures_are_reported_in_one_run(capsys, monkeypatch, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(weights.RAMACHANDRAN.read_bytes()[:-1])
    monkeypatch.setattr(weights, "RAMACHANDRAN", tmp_path / "cut.safetensors")
    monkeypatch.setenv("FOLDLINE_HOME", str(tmp_path / "cut.safetensors" / "home"))
    monkeypatch.setenv("FOLDLINE_ESM", str(tmp_path))
    with pytest.raises(SetupError, match=r"fixed: disk, weights, ESM-2, databases, engine$"):
        doctor.run_checks(exclude_topics(doctor.list_machine_checks([Path("absent")], "pyrosetta"), "memory"))
    out = capsys.readouterr().out
    for advice in ("set FOLDLINE_HOME", "damaged: cut.safetensors; install", "foldline download", "pyrosetta.org"):
        assert advice in out


def test_crashed_program_is_reported_with_signal(fake_program):
    fake_program("hhblits", "kill -ILL $$")
    assert "hhblits was ended by SIGILL" in doctor.check_search_programs()


def test_memory_check_reports_max_sequence_length():
    with pytest.raises(SetupError, match=r"3\.0 GB is free, and a prediction takes 5"):
        doctor.check_memory(3e9)
    assert re.search(r"about 1,2\d\d residues", doctor.check_memory(7e9))
    assert not isinstance(doctor.check_memory(32e9), doctor.Note)


def test_offline_machine_requires_downloaded_directory(monkeypatch, tmp_path):
    cached, directory = locate_esm(), tmp_path / "my esm"
    monkeypatch.setattr("foldline.nn.esm_files.FILES", FILES[:2])  # the small ones
    download_esm_files(directory)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "cache")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SetupError, match="HF_HUB_OFFLINE forbids"):
        doctor.check_esm(None)
    with (cached / FILES[2]).open("rb") as complete_file:
        (directory / FILES[2]).write_bytes(complete_file.read(2**20))
    with pytest.raises(SetupError, match=r"damaged in .*my esm: model\.safetensors;"):
        doctor.check_esm(directory)
    (directory / FILES[2]).unlink()
    (directory / FILES[2]).symlink_to(cached / FILES[2])
    assert doctor.check_esm(directory) == f"in {directory}"


def test_plain_package_reports_missing_extra_and_checks_server(home):
    local = run_plain_package("doctor")
    assert local.returncode == 1
    assert "install foldline[all]" in local.stdout
    with Server(home, "orchestrator") as server:
        assert run_plain_package("doctor", "--server", server.address).returncode == 0
    with pytest.raises(SetupError, match="fixed: server"):
        doctor.run_checks(doctor.list_server_checks(server.address))


@without_pyrosetta
def test_missing_engine_is_rejected_before_search(family_fasta, home):
    result = run_foldline("predict", EXAMPLE, "-o", "out", "--database", family_fasta, "--engine", "pyrosetta")
    assert result.returncode == 1
    assert re.fullmatch(r"foldline: PyRosetta is not installed; .*pip install.*\n", result.stderr)
    assert not home.exists()
    assert not list(Path().glob("out/*/*"))


def test_unknown_engine_error_lists_choices():
    with pytest.raises(SetupError, match="no engine named 'rosetta'; choose from tmol, pyrosetta"):
        check_engine("rosetta")
