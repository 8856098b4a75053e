import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from foldline.core import files
from foldline.errors import InputError
from foldline.results.output_directory import OutputDirectory
from tests.helpers import S

OTHER_SEQUENCE = S[::-1]


def build_result(task, sequence=S, **files):
    record = {"target": {"sequence": sequence}, "settings": {"task": task}}
    return {"result.json": json.dumps(record).encode(), "model_1.pdb": task.encode()} | files


def read_visible_files(path):
    return {file.name: file.read_bytes() for file in path.glob("[!.]*")}


def test_rerun_replaces_own_files_and_keeps_user_files(tmp_path):
    directory = OutputDirectory(tmp_path, "predict", S)
    extra_files = dict.fromkeys(
        ["model_2.pdb", "model_3.pdb", "model_2.confidence.json", "report.html", "msa.a3m"], b""
    )
    directory.write_files(build_result("predict") | extra_files)
    (tmp_path / "model_3.pdb").write_text("edited")
    (tmp_path / "model_9.pdb").write_text("predict")  # a copy of model 1
    directory.write_files(build_result("predict"))
    assert set(read_visible_files(tmp_path)) == {"result.json", "model_1.pdb", "model_3.pdb", "model_9.pdb", "msa.a3m"}
    with pytest.raises(InputError, match=r"model_3\.pdb was not written by Foldline"):
        directory.check_files({"model_3.pdb": None})
    with pytest.raises(InputError, match="outside the output directory"):
        directory.write_files({"../result.json": b""})


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("input_name", ["model_1.pdb", "model_2.pdb"])
def test_input_is_never_replaced_or_deleted(tmp_path, overwrite, input_name):
    OutputDirectory(tmp_path, "refine", S).write_files(before := build_result("refine", **{"model_2.pdb": b"2"}))
    directory = OutputDirectory(tmp_path, "refine", S, overwrite, {(tmp_path / input_name).resolve()})
    with pytest.raises(InputError, match=f"{input_name} is an input"):
        directory.write_files(build_result("refine", **{"model_1.pdb": b"new"}))
    assert read_visible_files(tmp_path) == before


def test_input_may_be_rewritten_with_equal_content(tmp_path):
    OutputDirectory(tmp_path, "search", S).write_files({"msa.a3m": b"rows"})
    OutputDirectory(tmp_path, "predict", S, input_paths={(tmp_path / "msa.a3m").resolve()}).write_files(
        expected := build_result("predict", **{"msa.a3m": b"rows"})
    )
    assert read_visible_files(tmp_path) == expected


def test_other_tasks_models_need_overwrite(tmp_path):
    OutputDirectory(tmp_path, "predict", S).write_files(build_result("predict", **{"restraints.npz": b"r"}))
    with pytest.raises(InputError, match="holds the models of `predict`"):
        OutputDirectory(tmp_path, "fold", S).check_files({"result.json": None})
    OutputDirectory(tmp_path, "fold", S, overwrite=True).write_files(build_result("fold"))
    assert read_visible_files(tmp_path) == build_result("fold", **{"restraints.npz": b"r"})


@pytest.mark.parametrize("has_target_record", [True, False], ids=["current", "release 0.6.0"])
def test_directory_never_mixes_two_sequences(tmp_path, has_target_record):
    OutputDirectory(tmp_path, "predict", S).write_files(build_result("predict", **{"restraints.npz": b"old"}))
    if not has_target_record:
        (tmp_path / ".foldline-target.json").unlink()
    with pytest.raises(InputError, match="holds the result of another sequence"):
        OutputDirectory(tmp_path, "geometry", OTHER_SEQUENCE).write_files({"restraints.npz": b"new"})
    OutputDirectory(tmp_path, "geometry", OTHER_SEQUENCE, overwrite=True).write_files({"restraints.npz": b"new"})
    assert read_visible_files(tmp_path) == {"restraints.npz": b"new"}
    with pytest.raises(InputError, match="holds the result of another sequence"):
        OutputDirectory(tmp_path, "search", S).check_files({"msa.a3m": None})


def test_claim_rejects_other_sequence_until_released(tmp_path):
    other = OutputDirectory(tmp_path, "predict", OTHER_SEQUENCE, overwrite=True)
    with OutputDirectory(tmp_path, "predict", S).claim_directory({}):
        with OutputDirectory(tmp_path, "search", S).claim_directory({}):
            pass
        with pytest.raises(InputError, match="another command is writing"), other.claim_directory({}):
            pass
    (tmp_path / ".foldline-claim-of-a-killed-command").touch()
    with other.claim_directory({}):
        assert len(list(tmp_path.glob(".foldline-claim-*"))) == 1


def test_partial_file_of_killed_process_is_removed(tmp_path):
    program = "import os, pathlib, sys; from foldline.core.files import open_atomically\n"
    program += "with open_atomically(pathlib.Path(sys.argv[1])): os._exit(9)"
    subprocess.run([sys.executable, "-c", program, tmp_path / "model_1.pdb"], check=False)
    (abandoned,) = tmp_path.glob(".*.partial")
    with files.open_atomically(tmp_path / "table.tsv"):
        OutputDirectory(tmp_path).write_files({"a": b""})
        (in_use,) = tmp_path.glob(".*.partial")
    assert in_use != abandoned


def test_temporary_directory_of_killed_process_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    program = "import os; from foldline.core.files import *\nwith create_temporary_directory(): os._exit(9)"
    subprocess.run([sys.executable, "-c", program], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with files.create_temporary_directory() as first, files.create_temporary_directory() as second:
        assert set(tmp_path.iterdir()) == {Path(first), Path(second)}


def test_full_disk_error_names_the_output_path(tmp_path):
    (path := tmp_path / "model_1.pdb").write_text("old")
    with pytest.raises(OSError, match="No space left") as caught, files.open_atomically(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert (Path(caught.value.filename), read_visible_files(tmp_path)) == (path, {"model_1.pdb": b"old"})
