"""A job's files read back, and its pages in a real browser."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from urllib.parse import unquote

import gemmi
import modelcif.reader
import numpy as np
import pytest
from biotite.structure.io import load_structure, pdbx
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foldline.core.artifacts import DirectoryStore
from foldline.core.target import Target
from foldline.formats.confidence import BANDS
from foldline.results.prediction import PredictionResult
from foldline.results.summary import COLUMNS, SummaryRow, render_summary
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import compute_virtual_cb
from tests.reports import create_synthetic_job, launch_chromium, open_page, wait_for_render, write_synthetic_job

LENGTH = 90
MARKUP = "</script></title><img/src=x/onerror=alert(1)>\"'&amp;{{7*7}}<!--β蛋白"
NO_WEBGL = """for (const { prototype } of [HTMLCanvasElement, OffscreenCanvas]) {
    const real = prototype.getContext;
    prototype.getContext = function (kind, ...rest) { return kind === "2d" ? real.call(this, kind, ...rest) : null; };
}"""


def write_files(output_directory, files):
    output_directory.mkdir(exist_ok=True)
    for name, content in files.items():
        (output_directory / name).write_bytes(content)
    return output_directory


def create_summary_row(name, directory_name, result, error=""):
    return SummaryRow(Target(name, ""), directory_name, result and PredictionResult.model_validate(result), error)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return DirectoryStore(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, store):
    """Markup stands wherever a user's text can."""
    draft, fields = create_synthetic_job(store, LENGTH, MARKUP, templates=7)
    draft |= {"warnings": [MARKUP], "notes": [MARKUP], "databases": [MARKUP]}
    draft["stage_seconds"]["unheard of"] = 3
    draft["msas"][0]["source"] = draft["templates"][1]["name"] = MARKUP
    split = {"first": 1, "last": 90, "stretches": [(1, 9), (77, 90)], "refined": True, "reason": ""}
    draft["refinement"] = {"domains": [split, {"first": 10, "last": 76, "refined": False, "reason": MARKUP}]}
    return write_files(tmp_path_factory.mktemp("batch") / "a #1?%", write_synthetic_job(store, draft, fields))


@pytest.fixture(scope="module")
def result(output_directory):
    return json.loads((output_directory / "result.json").read_text())


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium (make programs)")
    with launch_chromium() as browser:
        yield browser


def read_hsv_pixels(element):
    return np.array(Image.open(io.BytesIO(element.screenshot())).convert("HSV"), int).reshape(-1, 3)


def find_visible_bands(element):
    """By hue, which shading keeps."""
    hue, saturation, _ = read_hsv_pixels(element).T
    hues = {band.letter: Image.new("RGB", (1, 1), band.colour).convert("HSV").getpixel((0, 0))[0] for band in BANDS}
    return {letter for letter, own in hues.items() if np.sum((abs(hue - own) <= 1) & (saturation > 100)) > 30}


def hover_at_fraction(element, x, y=0.5):
    box = element.bounding_box()
    element.hover(position={"x": x * box["width"], "y": y * box["height"]})


def has_horizontal_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_model_files_agree_on_plddt_and_unit(output_directory, result):
    """Users of other predictors found B-factors that were constant, or on another scale than the metrics."""
    for model in result["models"]:
        pdb, plddt = output_directory / model["file"], np.array(model["plddt"])
        cif, confidence = pdb.with_suffix(".cif"), json.loads(pdb.with_suffix(".confidence.json").read_text())
        assert np.ptp(plddt) > 30
        assert confidence["confidenceScore"] == model["plddt"]

        from_pdb, from_cif = (load_structure(path, extra_fields=["b_factor"]) for path in (pdb, cif))
        np.testing.assert_array_equal(from_pdb.coord, from_cif.coord)
        for path, atoms in ((pdb, from_pdb), (cif, from_cif)):
            np.testing.assert_array_equal(atoms.b_factor, plddt[atoms.res_id - 1])
            (chain,) = gemmi.read_structure(str(path))[0]
            np.testing.assert_allclose([atom.b_iso for residue in chain for atom in residue], atoms.b_factor, 1e-6)

        (system,) = modelcif.reader.read(io.StringIO(cif.read_text()))
        whole, *local = system.model_groups[0][0].qa_metrics
        assert "".join(one.code for one in system.entities[0].sequence) == result["target"]["sequence"]
        assert whole.value == model["mean_plddt"] == pytest.approx(plddt.mean(), abs=0.005)
        assert [(one.residue.seq_id, one.value) for one in local] == list(enumerate(model["plddt"], 1))
        column = gemmi.cif.read(str(cif))[0].find_values("_ma_qa_metric_local.metric_value")
        assert list(map(float, column)) == model["plddt"]
        metrics = pdbx.CIFFile.read(cif).block["ma_qa_metric"]
        assert metrics["type"].as_array().tolist() == ["pLDDT", "pLDDT"]

        units = [
            *metrics["description"].as_array(),
            pdb.read_text().partition("\nATOM")[0].lower(),
            confidence["confidenceUnit"],
        ]
        assert all("from 0 to 100" in unit for unit in [*units, result["plddt_unit"]])


def test_report_shows_file_values_and_escapes_user_text(browser, output_directory, result):
    with open_page(browser, output_directory / "report.html") as page:
        assert page.title() == f"{MARKUP} · Foldline"
        assert page.inner_text("main").count(MARKUP) == 7
        assert not page.locator("img").count()
        assert f"{result['models'][0]['mean_plddt']:.2f}" in page.inner_text("#verdict")
        domains = page.inner_text("#refinement").replace("\N{EN DASH}", "-")
        assert "Residues 1-9 and 77-90, refined\nResidues 10-76, not refined: " in domains
        assert page.inner_text("#stages tr:last-child").split() == ["unheard", "of", "3.0", "s"]
        assert page.locator(".strip").count() == 7 + len(result["models"])  # templates, and secondary structures
        assert page.text_content("#letters") == result["target"]["sequence"]
        assert find_visible_bands(page.locator("#viewer")) == {"H", "M", "L", "D"}

        cb = compute_virtual_cb(extract_backbone(load_structure(output_directory / "model_1.pdb")))
        hover_at_fraction(page.locator("#distances"), 2.5 / LENGTH, 14.5 / LENGTH)
        assert page.inner_text("#distances-pair") == f"L15 and I3: {np.linalg.norm(cb[14] - cb[2]):.1f} Å"
        assert all(len(np.unique(read_hsv_pixels(page.locator(name))[:, 2])) > 5 for name in ("#distances", "#errors"))

        page.click("#models tbody tr:last-child")
        wait_for_render(page)
        assert find_visible_bands(page.locator("#viewer")) == {"M", "L", "D"}
        hover_at_fraction(page.locator(".tall"), 79.5 / LENGTH)
        disorder = (output_directory / "disorder.tsv").read_text().splitlines()[80].split("\t")[3]
        depth = sum(row[79] != "-" for row in (output_directory / "msa.a3m").read_text().splitlines()[1::2])
        plddt = result["models"][4]["plddt"][79]
        assert (
            page.inner_text("#residue")
            == f"F80: pLDDT {plddt:.2f} (confident) · disorder {disorder} · MSA depth {depth}"
        )
        with page.expect_download() as download:
            page.click("[name=pdb]")
        assert download.value.path().read_bytes() == (output_directory / "model_5.pdb").read_bytes()


def test_overlay_preserves_chirality_in_mobile_viewport(browser, output_directory):
    with open_page(browser, output_directory / "report.html", width=320) as page:
        assert not has_horizontal_overflow(page)
        page.check("[name=overlay]")
        page.locator("#letters i").nth(43).click()
        wait_for_render(page)
        assert page.inner_text("#caption").startswith("I44")
        atoms = "[...viewer.parsedModels.values()].map(m => m.selectedAtoms({atom: 'CA'}).map(a => [a.x, a.y, a.z]))"
        traces = np.array(page.evaluate(atoms))
    assert traces.shape == (5, LENGTH, 3)
    assert np.abs(traces - traces[0]).max() < 0.2  # they differ by a rotation and a little noise
    stored = extract_backbone(load_structure(output_directory / "model_1.pdb"))[:, 1]
    shown_volume, true_volume = (np.linalg.det(np.diff(trace[23:27], axis=0)) for trace in (traces[0], stored))
    assert shown_volume == pytest.approx(true_volume, rel=0.01)


def test_fold_report_opens_without_webgl(browser, store, tmp_path):
    draft, fields = create_synthetic_job(store, 16, models=1, templates=0, estograms=False)
    draft["models"][0]["faults"] = ["the chain is knotted"]
    draft |= {"settings": {"task": "fold", "backbones": 1}, "msas": []}
    del draft["disorder"]
    files = write_synthetic_job(store, draft, fields | {"files": {}})
    with open_page(browser, write_files(tmp_path, files) / "report.html", script=NO_WEBGL) as page:
        text = page.inner_text("main")
        assert page.is_enabled("[name=pdb]")
    assert all(words in text for words in ("needs WebGL", "not estimated", "whatever its score", "Distance map"))
    assert not any(words in text for words in ("MSA", "Disorder"))


def test_index_sorts_rows_and_links_reports(browser, output_directory, result):
    released = {key: value for key, value in result.items() if key not in ("report", "disorder")}
    rows = [
        create_summary_row(
            "t10", "javascript:alert(1)", released | {"models": [result["models"][0] | {"mean_plddt": 9.5}]}
        ),
        create_summary_row("t9", "t9", None, MARKUP),
        create_summary_row(MARKUP, output_directory.name, result),
    ]
    with open_page(
        browser, write_files(output_directory.parent, render_summary(rows)) / "index.html", width=320
    ) as page:
        assert not has_horizontal_overflow(page)
        assert page.inner_text("main").count(MARKUP) == 2
        for heading, order in [("pLDDT", [2, 0, 1]), ("pLDDT", [0, 2, 1]), ("Target", [2, 1, 0])]:
            page.get_by_role("button", name=heading).click()
            assert page.locator("tbody th").all_inner_texts() == [rows[number].target.name for number in order]
        link = page.get_by_role("link", name="t10").evaluate("link => link.href")
        assert (
            unquote(link) == f"file://{output_directory.parent}/javascript:alert(1)/model_1.pdb#batch=Target,ascending"
        )
        page.click("tbody a")
        assert page.inner_text("h1") == MARKUP


@given(text=st.text("=+-@\"'\t\r\n ,;aβ", max_size=6) | st.text())
def test_summary_has_one_row_per_target_and_no_formula(result, text):
    rows = [
        create_summary_row(text, "a", result | {"notices": [{"kind": "other", "message": text}]}),
        create_summary_row("b", text, None, f"{text}!"),
    ]
    table = render_summary(rows)["summary.tsv"].decode()
    done, failed = records = list(csv.DictReader(io.StringIO(table), dialect="excel-tab"))
    assert all(tuple(record) == COLUMNS for record in records)
    assert not any(cell.startswith(("=", "+", "-", "@", " ")) for record in records for cell in record.values())
    assert (done["status"], float(done["mean_plddt"])) == ("done", result["models"][0]["mean_plddt"])
    assert (failed["status"], failed["mean_plddt"], failed["error"][-1]) == ("failed", "", "!")


def test_index_imports_no_heavy_library():
    code = "import sys, foldline.results.summary; print({'torch', 'scipy', 'biotite', 'numba'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
