"""A finished job of any length without its cost, and a browser to open its pages in."""

import json
import shutil
from contextlib import contextmanager

import numpy as np
from biotite.structure import concatenate
from biotite.structure.io.pdb import PDBFile
from playwright.sync_api import sync_playwright

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, ESTOGRAM_CENTRE_BIN, AccuracyEstimate
from foldline.core.bins import AXES, compute_pair_labels
from foldline.core.geometry import Geometry
from foldline.core.target import Target
from foldline.disorder.calls import Calls
from foldline.formats.disorder import FORMATS
from foldline.formats.restraints import write_restraints
from foldline.formats.templates import write_templates
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import encode_estimate, encode_model
from foldline.pipeline.result_writer import write_result
from foldline.results.prediction import PredictionResult
from foldline.structure.atoms import extract_backbone
from tests.helpers import DATA, UBIQUITIN, Protein, build_template


def build_polyubiquitin(length):
    """Its sequence and heavy atoms. The copies stand on a grid."""
    unit, copies = PDBFile.read(DATA / "ubiquitin_model.pdb").get_structure(model=1), []
    for number in range(length // len(UBIQUITIN) + 1):
        copies.append(copy := unit.copy())
        copy.res_id += number * len(UBIQUITIN)
        copy.coord += 27 * np.array(np.unravel_index(number, (7, 2, 2)))
    atoms = concatenate(copies)
    return (UBIQUITIN * len(copies))[:length], atoms[atoms.res_id <= length]


def create_synthetic_job(store, length, name="polyubiquitin", models=5, templates=3, depth=50, estograms=True):
    """Return a draft result.json and the other fields of a WriteResultRequest, with noisy maps."""
    rng, (sequence, atoms) = np.random.default_rng(0), build_polyubiquitin(length)
    draft = {
        "job": "invented",
        "target": {"name": name, "sequence": sequence},
        "seed": 0,
        "settings": {"task": "predict", "preset": "standard", "backbones": models},
        "stage_seconds": {stage: n**3 for n, stage in enumerate(["search", "geometry", "folding"], 4)},
        "versions": {"foldline": "0"},
        **{key: [] for key in ("warnings", "notes", "databases", "templates", "template_regions", "models")},
    }
    fields, backbone = {"files": {}, "models": []}, extract_backbone(atoms)
    _add_search(draft, fields, store, Protein(sequence, backbone, None), templates, depth, rng)
    scores = np.linspace(0, 1, length) ** 6
    calls = Calls(scores, scores > 0.5, scores)
    draft["disorder"] = {"method": "learned", "threshold": 0.5, "regions": calls.list_regions()}
    fields["files"]["disorder.tsv"] = store.write_artifact(
        FORMATS["tsv"].format_records([(Target(name, sequence), calls)])
    )

    labels = compute_pair_labels(backbone)["dist"].clip(0)
    labels = np.where(labels, (labels + rng.integers(-2, 3, labels.shape)).clip(1, AXES["dist"].count), 0)
    arrays = {name: np.zeros((length, length, axis.count + 1), np.float16) for name, axis in AXES.items()}
    np.put_along_axis(arrays["dist"], labels[..., None], 1, -1)
    fields["files"]["restraints.npz"] = store.write_artifact(write_restraints(Geometry(**arrays)))

    for number in range(models):
        moved, estogram = atoms.copy(), None
        moved.coord = np.roll(atoms.coord, number, 1) + rng.normal(0, 0.02, atoms.coord.shape).astype(np.float32)
        lddt = 0.76 - 0.03 * number + 0.2 * np.sin(np.arange(length) / 9) + rng.uniform(0, 0.03, length)
        lddt[-length // 10 :] /= 2
        if estograms and not number:
            spread = rng.uniform(1, 1.5, (length, length, 1)) * np.where(labels, 1, 2)[..., None]
            estogram = np.exp(
                -np.square(
                    (np.arange(ESTOGRAM_BIN_COUNT, dtype=np.float32) - ESTOGRAM_CENTRE_BIN) / spread.astype(np.float32)
                )
            )
            estogram = (estogram / estogram.sum(-1, keepdims=True)).astype(np.float16)
        estimate = store.write_artifact(encode_estimate(AccuracyEstimate(lddt=lddt, estogram=estogram)))
        fields["models"].append({"model": store.write_artifact(encode_model(sequence, moved)), "estimate": estimate})
        origin = {"stage": "folding", "prediction": "trrefine", "backbone": number, "cluster": None}
        draft["models"].append({"rank": number + 1, "origin": origin, "folding_energy": 0, "all_atom_energy": None})
    return draft, fields


def write_synthetic_job(store, draft, fields):
    """Return the content of each of the job's files."""
    draft_json = json.dumps(PredictionResult.model_validate(draft).to_dict())
    files = write_result(ops.WriteResultRequest(draft_json=draft_json, **fields), store).files
    return {name: store.read_artifact(artifact) for name, artifact in files.items()}


def _add_search(draft, fields, store, protein, count, depth, rng):
    sequence, length = protein.sequence, len(protein.sequence)
    spans = [(0, length), *np.sort(rng.integers(0, length, (depth - 1, 2)))]
    a3m = "".join(f">row\n{sequence[start:stop].rjust(stop, '-').ljust(length, '-')}\n" for start, stop in spans)
    draft["msas"] = [{"source": "invented", "depth": depth}]
    fields["files"]["msa.a3m"] = store.write_artifact(a3m.encode())
    templates = [build_template(protein, f"{n + 1}abc_A", slice(n, n + length // 2)) for n in range(count)]
    for item in templates:
        draft["templates"].append(
            {"name": item.name, "pvalue": item.pvalue, "identity": 1, "coverage": item.matched.mean()}
        )
    if templates:
        fields["templates"] = store.write_artifact(write_templates(templates))
        draft["template_regions"].append({"first": 1, "last": length // 4, "shares": {"1abc_A": 0.8}})


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def open_page(browser, path, width=1200, script=""):
    """The page, once drawn. It must ask the network for nothing, and raise no error."""
    with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
        page, errors = context.new_page(), []
        page.on("request", lambda one: one.url.startswith(("file:", "data:", "blob:")) or errors.append(one.url))
        page.on("pageerror", errors.append)
        # A request that the page's policy blocks is reported here alone.
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.add_init_script(script)
        page.goto(path.as_uri())
        if page.locator("#viewer").count():
            wait_for_render(page)
        yield page
        assert not errors


def wait_for_render(page):
    page.wait_for_selector("body[aria-busy=false]")
