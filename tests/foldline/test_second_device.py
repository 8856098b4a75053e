"""Every network, on a device that is not the CPU. See tests/accelerator.py."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from biotite.structure.io.pdb import PDBFile

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.features import CandidateModel
from foldline.core.alignment import Alignment
from foldline.core.msa import Msa
from foldline.disorder.predictors import FastPredictor, LearnedPredictor
from foldline.refinement.corrector import Corrector
from foldline.structure.atoms import extract_backbone
from foldline.trrefine.network import FirstRound
from foldline.trrefine.refiner import GeometryRefiner
from foldline.weights import ACCURACY, ACCURACY_COARSE
from tests.helpers import DATA, UBIQUITIN, Protein, build_geometry, build_template, displace_segment, generate_family

_ELSEWHERE = """
import sys, numpy
from foldline.nn import device
from tests import accelerator

device.select_device, device.has_fast_bfloat16 = lambda: accelerator.DEVICE, lambda _: False
from foldline.nn.esm_files import locate_esm
from foldline.geometry.predictor import GeometryPredictor
from tests.foldline.test_second_device import compute_outputs

with accelerator.Constructors(), accelerator.Operations():
    predictor = GeometryPredictor(locate_esm())
    assert isinstance(predictor.network.projection, accelerator.Remote)
    numpy.savez(sys.argv[1], **compute_outputs(predictor))
"""


def compute_outputs(predictor):
    sequence, backbone = (
        UBIQUITIN[:18],
        extract_backbone(PDBFile.read(DATA / "ubiquitin_model.pdb").get_structure(1))[:18],
    )
    protein, rng = Protein(sequence, backbone, build_geometry(backbone)), np.random.default_rng(0)
    msas = [
        Msa.from_alignment(Alignment(["row"] * (n + 1), [sequence, *generate_family(sequence, n, rng)]))
        for n in (30, 10)
    ]
    predictions = predictor.predict_branches(sequence, msas, [build_template(protein)], [protein.geometry])
    branches = [item.geometry for item in predictions]
    results = {"geometry": branches[0].dist, "templates": branches[1].dist}
    models = [CandidateModel(item) for item in (backbone, displace_segment(backbone, slice(4, 12)))]
    for weights in (ACCURACY, ACCURACY_COARSE):
        estimates = list(
            AccuracyEstimator(weights).estimate_accuracy(sequence, branches[1], models, with_estograms=True)
        )
        results[weights.stem] = estimates[1].lddt
    results["trrefine"] = GeometryRefiner().refine_geometry(FirstRound(sequence, branches, models, estimates)).dist
    results["corrector"] = Corrector().correct_backbone(sequence, branches[1], models[1], [backbone])
    for item in (FastPredictor(), LearnedPredictor(predictor.language_model.compute_hidden_states)):
        results[item.weights.stem] = next(item.predict_disorder([sequence])).scores
    return results


def test_every_network_runs_there_and_agrees_with_the_cpu(predictor, tmp_path):
    subprocess.run([sys.executable, "-c", _ELSEWHERE, tmp_path / "out.npz"], cwd=Path(__file__).parents[2], check=True)
    with np.load(tmp_path / "out.npz") as elsewhere:
        for name, values in compute_outputs(predictor).items():
            np.testing.assert_allclose(elsewhere[name], values, atol=0.08, err_msg=name)  # the CPU rounds ESM-2
