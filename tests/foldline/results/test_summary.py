import csv
import json

import pytest

from foldline.core.target import Target
from foldline.errors import InputError
from foldline.results.prediction import PredictionResult
from foldline.results.summary import update_summary
from tests.helpers import DATA, S

FIRST_RELEASE_RESULT = next(DATA.glob("home_v1/artifacts/86/*")).read_bytes()
SEQUENCE = json.loads(FIRST_RELEASE_RESULT)["target"]["sequence"]


def add_result(path, name):
    (path / name).mkdir()
    record = json.loads(FIRST_RELEASE_RESULT) | {"target": {"name": name, "sequence": SEQUENCE}}
    (path / name / "result.json").write_text(json.dumps(record))
    return Target(name, SEQUENCE), ""


def read_statuses(path):
    rows = csv.DictReader((path / "summary.tsv").read_text().splitlines(), delimiter="\t")
    return [(row["target"], row["status"], row["error"]) for row in rows]


def test_result_of_first_release_keeps_every_key():
    stored, loaded = json.loads(FIRST_RELEASE_RESULT), PredictionResult.from_json(FIRST_RELEASE_RESULT).to_dict()
    for key in ("target", "models"):
        old, new = (record.pop(key) for record in (stored, loaded))
        for old_item, new_item in zip(*([[old], [new]] if key == "target" else [old, new]), strict=True):
            assert old_item.items() <= new_item.items()
    assert stored.items() <= loaded.items()


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"target": 1, "models": []}', '{"warnings": 1}'])
def test_other_json_is_rejected(content):
    with pytest.raises(InputError, match="not a result that Foldline wrote"):
        PredictionResult.from_json(content)


def test_separate_commands_add_to_one_summary(tmp_path):
    assert not update_summary(tmp_path, [add_result(tmp_path, "b")], is_required=False)
    assert update_summary(tmp_path, [(Target("a", S), "out of memory")], is_required=False)
    add_result(tmp_path, "copied")
    assert update_summary(tmp_path, [add_result(tmp_path, "c")], is_required=False)
    expected = [("b", "done", ""), ("a", "failed", "out of memory"), ("c", "done", ""), ("copied", "done", "")]
    assert read_statuses(tmp_path) == expected
    update_summary(tmp_path, [add_result(tmp_path, "a")], is_required=False)
    assert read_statuses(tmp_path)[1] == ("a", "done", "")


def test_failure_of_another_sequence_does_not_hide_a_result(tmp_path):
    add_result(tmp_path, "a")
    update_summary(tmp_path, [(Target("a", "MK?"), "invalid")], is_required=True)
    assert read_statuses(tmp_path) == [("a", "done", ""), ("a", "failed", "invalid")]


def test_users_summary_file_is_kept(tmp_path):
    (tmp_path / "summary.tsv").write_text("mine")
    assert not update_summary(tmp_path, [add_result(tmp_path, name) for name in "ab"], is_required=False)
    assert (tmp_path / "summary.tsv").read_text() == "mine"
